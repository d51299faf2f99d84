#include <backplane/ops/elementwise.hpp>
#include <backplane/ops/shape.hpp>
#include <vector>

#include "kernels/family.hpp"
#include "shape/layout.hpp"

namespace backplane::kernels {
namespace {

struct Diff : Function<Diff> {
  static constexpr auto signature =
      "diff(Tensor x, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None) -> Tensor";
  static constexpr auto description =
      "Each entry along dim minus the one before, n times over, after joining the ends to x; of bools, whether they "
      "differ";
  static constexpr Traits traits = any_tensor;

  static Tensor compose(const Tensor& x, int64_t n, int64_t dim, const Tensor& prepend, const Tensor& append) {
    dim = existing_dim(dim, x.rank());
    require(n >= 0, "n must not be negative, but is ", n);
    require_joinable("prepend", prepend, x, dim);
    require_joinable("append", append, x, dim);
    if (n == 0) return x.clone();

    std::vector<Tensor> parts{prepend, x, append};
    std::erase_if(parts, [](const Tensor& part) { return !part.defined(); });
    Tensor result = parts.size() > 1 ? cat(parts, dim) : x;
    if (n >= result.size(dim) || result.numel() == 0) return slice(result, dim, n);
    for (; n > 0; --n) {
      const Tensor later = slice(result, dim, 1);
      const Tensor earlier = slice(result, dim, 0, -1);
      result = x.dtype() == boolean ? ne(later, earlier) : sub(later, earlier);
    }
    return result;
  }

 private:
  static void require_joinable(const char* name, const Tensor& end, const Tensor& x, int64_t dim) {
    if (!end.defined()) return;
    Shape wanted = x.shape();
    if (end.rank() == x.rank()) wanted[dim] = end.size(dim);
    require(end.shape() == wanted, name, " may differ from x only in dim ", dim, ", but is ", end.shape(),
            " while x is ", x.shape());
  }
};

const Registered<Diff> differences;

}  // namespace
}  // namespace backplane::kernels
