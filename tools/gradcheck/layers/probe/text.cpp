#include "probe/text.hpp"

#include <array>
#include <charconv>

namespace backplane::gradcheck {
namespace {

constexpr int64_t max_elements_shown = 24;
constexpr int64_t leading_elements_shown = 4;

std::string exact_text(const Tensor& dense, int64_t element) {
  return visit_reals(dense, [&](auto reals) {
    if (!is_complex(dense.dtype())) return message(reals[element]);
    const std::string imaginary = message(reals[2 * element + 1]);
    return message(reals[2 * element], imaginary.starts_with('-') ? "" : "+", imaginary, 'j');
  });
}

std::string nested_text(const Tensor& dense, int64_t dim, int64_t& next) {
  if (dim == dense.rank()) return exact_text(dense, next++);
  std::vector<std::string> items;
  items.reserve(dense.size(dim));
  for (int64_t i = 0; i < dense.size(dim); ++i) items.push_back(nested_text(dense, dim + 1, next));
  return message(items);
}

/// On one line: every element, exactly, if there are few; else the shape and the first few.
std::string tensor_text(const Tensor& tensor) {
  const Tensor dense = tensor.detach().contiguous();
  if (dense.numel() == 0) return message("(empty, of shape ", dense.shape(), ')');
  int64_t next = 0;
  if (dense.numel() <= max_elements_shown) return nested_text(dense, 0, next);
  std::string text = message("(shape ", dense.shape(), ": ");
  while (next < leading_elements_shown) text += exact_text(dense, next++) + ", ";
  return text + "...)";
}

}  // namespace

std::string number_text(double value, int digits) {
  if (std::isnan(value)) return "nan";
  std::array<char, 40> buffer{};
  return {buffer.data(),
          std::to_chars(buffer.begin(), buffer.end(), value + 0.0, std::chars_format::general, digits).ptr};
}

int digits_to_differ(double a, double b) {
  const double digits = 2 - std::log10(std::abs(a - b) / std::max(std::abs(a), std::abs(b)));
  return std::isfinite(digits) ? static_cast<int>(std::clamp(std::ceil(digits), 6.0, 17.0)) : 6;
}

std::string element_text(const std::string& name, Dims shape, int64_t element) {
  Shape index = shape;
  for (int64_t dim = shape.rank() - 1; dim >= 0; --dim) {
    index[dim] = element % shape[dim];
    element /= shape[dim];
  }
  return shape.empty() ? name : message(name, index);
}

std::string real_text(const std::string& name, Dims shape, DType dtype, int64_t index) {
  if (!is_complex(dtype)) return element_text(name, shape, index);
  return message(index % 2 == 0 ? "real(" : "imag(", element_text(name, shape, index / 2), ')');
}

std::string inputs_text(const Problem& problem) {
  std::string text;
  for (const Input& input : problem.inputs)
    text += message(text.empty() ? "" : ", ", input.name, " = ", tensor_text(input.value));
  return text;
}

}  // namespace backplane::gradcheck
