#include "fuzz/tensor_spec.hpp"

#include <cstring>
#include <numeric>

namespace backplane::fuzz {
namespace {

constexpr double max_stored = 70000;

std::vector<int64_t> stored_shape(const TensorSpec& spec) {
  std::vector<int64_t> shape = spec.shape;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if ((spec.broadcast_dims >> dim % 32 & 1U) != 0) shape[dim] = std::min<int64_t>(shape[dim], 1);
  }
  while (std::accumulate(shape.begin(), shape.end(), 1.0, [](double so_far, int64_t size) { return so_far * size; }) >
         max_stored) {
    *std::ranges::max_element(shape) = 1;
  }
  return shape;
}

Tensor values_of(const TensorSpec& spec, Dims shape) {
  const auto [low, high] = std::ranges::minmax(spec.model);
  const bool draws = can_have_gradient(spec.dtype) && std::isfinite(high - low);
  const int64_t columns = shape.empty() ? 1 : shape.back();
  const int64_t rows = shape.rank() < 2 ? 1 : shape[shape.rank() - 2];
  Generator random(spec.model.size());
  const auto element = [&, low = low, high = high](int64_t i) {
    const auto at = static_cast<std::size_t>(i);
    const double value =
        draws && at >= spec.model.size() ? std::lerp(low, high, random.uniform()) : spec.model[at % spec.model.size()];
    switch (spec.filling) {
      case Filling::heavy_diagonal:
        return i % columns == i / columns % rows ? 4.0 * static_cast<double>(columns) : value;
      case Filling::constant:
        return spec.special;
      case Filling::sprinkled:
        return i % 7 == 1 ? spec.special : value;
      case Filling::scaled:
        return value * spec.special;
      default:
        return value;
    }
  };
  if (!is_complex(spec.dtype)) return detail::generate(shape, element).to(spec.dtype);
  return detail::generate(shape,
                          [&](int64_t i) {
                            return std::complex{element(i), element(i + 1) / 4};
                          })
      .to(spec.dtype);
}

Tensor arranged(const Tensor& dense, Arrangement arrangement) {
  if (arrangement == Arrangement::dense || dense.numel() == 0) return dense;
  std::vector<int64_t> fastest_first(dense.shape().size());
  std::iota(fastest_first.rbegin(), fastest_first.rend(), 0);
  if (arrangement == Arrangement::column_major) std::ranges::reverse(fastest_first);
  if (arrangement == Arrangement::last_two_swapped && dense.rank() > 1) std::swap(fastest_first[0], fastest_first[1]);
  const bool reversed = arrangement == Arrangement::reversed;
  const int64_t gap = arrangement == Arrangement::spaced ? 1 : 0;
  Shape strides = dense.shape();
  int64_t stride = 1 + gap;
  int64_t last = 0;
  for (const int64_t dim : fastest_first) {
    strides[dim] = reversed ? -stride : stride;
    last += stride * (dense.size(dim) - 1);
    if (dense.size(dim) > 1) stride = stride * dense.size(dim) + gap;
  }
  Tensor view = empty({gap + last + 1}, dense.dtype()).as_strided(dense.shape(), strides, reversed ? last : gap);
  view.copy_from(dense);
  return view;
}

}  // namespace

TensorSpec TensorSpec::like(const Tensor& tensor) {
  TensorSpec spec{{tensor.shape().begin(), tensor.shape().end()}, tensor.dtype()};
  if (tensor.numel() > 0) spec.model = reals_of(tensor);
  return spec;
}

TensorSpec TensorSpec::chosen(Choices& choices) {
  TensorSpec spec{choices.shape(), choices.dtype()};
  if (!can_have_gradient(spec.dtype)) spec.model = {0, 1, 0};
  if (choices.one_in(2)) spec.choose_layout(choices);
  if (choices.one_in(4)) spec.choose_filling(choices);
  return spec;
}

void TensorSpec::choose_layout(Choices& choices) {
  arrangement = static_cast<Arrangement>(choices.below(static_cast<std::size_t>(Arrangement::count)));
  if (choices.one_in(3)) broadcast_dims = choices.byte();
}

void TensorSpec::choose_filling(Choices& choices) {
  filling = static_cast<Filling>(choices.below(static_cast<std::size_t>(Filling::count)));
  special = choices.real();
}

Tensor TensorSpec::make() const {
  const std::vector<int64_t> stored = stored_shape(*this);
  const Tensor tensor = arranged(values_of(*this, stored), arrangement);
  return stored == shape ? tensor : tensor.broadcast_to(shape);
}

std::string TensorSpec::text() const {
  constexpr std::array arrangements{"", " column-major", " reversed", " spaced", " with its last two dims swapped"};
  constexpr std::array fillings{"", " with a heavy diagonal", " full of ", " sprinkled with ", " times "};
  const std::vector<int64_t> stored = stored_shape(*this);
  return message(dtype, shape, stored != shape ? message(" stored as ", stored) : "",
                 arrangements.at(static_cast<std::size_t>(arrangement)), fillings.at(static_cast<std::size_t>(filling)),
                 filling >= Filling::constant ? message(special) : "", needs_gradient ? "" : " (constant)");
}

bool are_identical(const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape() || a.dtype() != b.dtype()) return false;
  if (a.numel() == 0) return true;
  Shape distinct = a.shape();
  for (int64_t dim = 0; dim < a.rank(); ++dim) {
    if (a.stride(dim) == 0 && b.stride(dim) == 0) distinct[dim] = 1;
  }
  const Tensor left = a.detach().as_strided(distinct, a.strides()).contiguous();
  const Tensor right = b.detach().as_strided(distinct, b.strides()).contiguous();
  if (std::memcmp(left.raw_data(), right.raw_data(), left.numel() * element_size(a.dtype())) == 0) return true;
  return can_have_gradient(a.dtype()) && std::ranges::equal(reals_of(left), reals_of(right), [](double x, double y) {
           return x == y || (std::isnan(x) && std::isnan(y));
         });
}

}  // namespace backplane::fuzz
