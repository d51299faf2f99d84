// Taking a tensor apart evenly. Both are one split, so the gradients of all the parts are joined at once.
#include <backplane/ops/shape.hpp>
#include <vector>

#include "kernels/family.hpp"
#include "shape/layout.hpp"

namespace backplane::kernels {
namespace {

/// `count` parts of this size, of which the last takes what is left.
std::vector<Tensor> split_evenly(const Tensor& x, int64_t dim, int64_t count, int64_t size) {
  if (count == 0) return {};
  // As a tensor, an absurd number of sizes is refused like any other allocation.
  const Tensor list = full({count}, size, int64);
  auto* sizes = list.mutable_data<int64_t>();
  sizes[count - 1] = x.size(dim) - (count - 1) * size;
  return split(x, Dims(sizes, static_cast<std::size_t>(count)), dim);
}

struct Chunk : Function<Chunk> {
  static constexpr auto signature = "chunk(Tensor x, int chunks, int dim=0) -> Tensor[]";
  static constexpr auto description = "Views of at most that many equal parts along dim; the last may be shorter";
  static constexpr Traits traits = any_tensor;

  static std::vector<Tensor> compose(const Tensor& x, int64_t chunks, int64_t dim) {
    require(chunks > 0, "chunks must be positive, but is ", chunks);
    const int64_t length = x.size(dim);
    if (length == 0) return split_evenly(x, dim, chunks, 0);
    const int64_t size = (length - 1) / chunks + 1;
    return split_evenly(x, dim, (length - 1) / size + 1, size);
  }
};

struct Unbind : Function<Unbind> {
  static constexpr auto signature = "unbind(Tensor x, int dim=0) -> Tensor[]";
  static constexpr auto description = "A view of each entry along dim, without that dim";
  static constexpr Traits traits = any_tensor;

  static std::vector<Tensor> compose(const Tensor& x, int64_t dim) {
    std::vector<Tensor> parts = split_evenly(x, dim, x.size(dim), 1);
    for (Tensor& part : parts) part = squeeze(part, dim);
    return parts;
  }
};

const Registered<Chunk, Unbind> even_parts;

}  // namespace
}  // namespace backplane::kernels
