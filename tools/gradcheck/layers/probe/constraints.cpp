#include "probe/constraints.hpp"

#include <algorithm>

#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

/// The dependent element of the simplex that begins at `first`.
std::size_t largest_in_simplex(const Input& input, std::span<const double> base, std::size_t first) {
  const std::span<const double> simplex = base.subspan(first, input.simplex_size);
  return first + static_cast<std::size_t>(std::ranges::max_element(simplex) - simplex.begin());
}

}  // namespace

void impose_constraints(const Input& input, std::span<const double> base, std::span<double> values) {
  for (std::size_t i = 0; i < input.copies.size(); ++i) values[i] = values[input.copies[i]];
  for (std::size_t first = 0; input.simplex_size > 0 && first < values.size(); first += input.simplex_size) {
    const std::size_t dependent = largest_in_simplex(input, base, first);
    double moved = 0;
    for (std::size_t i = first; i < first + input.simplex_size; ++i) moved += i != dependent ? values[i] - base[i] : 0;
    values[dependent] = rounded(base[dependent] - moved, input.value.dtype());
  }
}

void restrict_gradient(const Input& input, std::span<const double> base, std::span<double> gradient) {
  for (std::size_t i = 0; i < input.copies.size(); ++i) {
    if (input.copies[i] != i) gradient[input.copies[i]] += std::exchange(gradient[i], 0);
  }
  for (std::size_t first = 0; input.simplex_size > 0 && first < gradient.size(); first += input.simplex_size) {
    const double dependent = gradient[largest_in_simplex(input, base, first)];
    for (double& each : gradient.subspan(first, input.simplex_size)) each -= dependent;
  }
}

std::string note_on_steps(const Input& input, int64_t element) {
  const auto at = static_cast<std::size_t>(element);
  const auto name = [&](std::size_t i) {
    return element_text(input.name, input.value.shape(), static_cast<int64_t>(i));
  };
  for (std::size_t i = 0; i < input.copies.size(); ++i) {
    if (i != at && input.copies[i] == at)
      return message(name(i), " moves with ", name(at), ", so this is the sum of their derivatives.");
  }
  if (input.simplex_size == 0) return "";
  const std::size_t dependent = largest_in_simplex(input, input.value.to_vector(), at - at % input.simplex_size);
  return message(name(dependent), " moves against ", name(at), ", so this is the difference of their derivatives.");
}

}  // namespace backplane::gradcheck
