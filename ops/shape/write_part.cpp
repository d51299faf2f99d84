// A tensor with the part that slice or select reads replaced. Both are a set_subscript that does not broadcast.
#include <backplane/ops/shape.hpp>
#include <string>

#include "kernels/family.hpp"
#include "shape/layout.hpp"

namespace backplane::kernels {
namespace {

/// `item` is the subscript of `dim`, and gives a part of that shape.
Tensor replace_part(const Tensor& x, const Tensor& src, int64_t dim, const std::string& item, Dims part) {
  require(src.shape() == part, "src must have the shape of the part that it replaces, ", part, ", but is ",
          src.shape());
  std::string items;
  for (int64_t before = 0; before < dim; ++before) items += ":,";
  return set_subscript(x, src, items + item, TensorList());
}

struct SliceScatter : Function<SliceScatter> {
  static constexpr auto signature =
      "slice_scatter(Tensor x, Tensor src, int dim=0, int? start=None, int? end=None, int step=1) -> Tensor";
  static constexpr auto description = "x with src in place of start:end:step along dim";
  static constexpr Traits traits = any_tensor;

  static Tensor compose(const Tensor& x, const Tensor& src, int64_t dim, std::optional<int64_t> start,
                        std::optional<int64_t> end, int64_t step) {
    dim = existing_dim(dim, x.rank());
    Layout part = Layout::of(x);
    part.slice(dim, start, end, step);
    const auto text = [](std::optional<int64_t> bound) { return bound ? message(*bound) : std::string(); };
    return replace_part(x, src, dim, message(text(start), ':', text(end), ':', step), part.shape);
  }
};

struct SelectScatter : Function<SelectScatter> {
  static constexpr auto signature = "select_scatter(Tensor x, Tensor src, int dim, int index) -> Tensor";
  static constexpr auto description = "x with src in place of one entry along dim";
  static constexpr Traits traits = any_tensor;

  static Tensor compose(const Tensor& x, const Tensor& src, int64_t dim, int64_t index) {
    dim = existing_dim(dim, x.rank());
    Shape part = x.shape();
    part.erase(dim);
    return replace_part(x, src, dim, message(normalize_index(index, dim, x.size(dim))), part);
  }
};

const Registered<SliceScatter, SelectScatter> part_writing;

}  // namespace
}  // namespace backplane::kernels
