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

void add_partner(Entry& entry, const Input& input) {
  const auto at = static_cast<std::size_t>(entry.input_element);
  for (std::size_t i = 0; i < input.copies.size(); ++i) {
    if (i == at || input.copies[i] != at) continue;
    entry.partner_element = static_cast<int64_t>(i);
    entry.partner_weight = 1;
  }
  if (input.simplex_size == 0) return;
  entry.partner_element =
      static_cast<int64_t>(largest_in_simplex(input, input.value.to_vector(), at - at % input.simplex_size));
  entry.partner_weight = -1;
}

std::string note_on_partner(const Entry& entry, const Input& input) {
  if (entry.partner_weight == 0) return "";
  const auto name = [&](int64_t element) { return element_text(input.name, input.value.shape(), element); };
  const bool adds = entry.partner_weight > 0;
  return message(name(entry.partner_element), adds ? " moves with " : " moves against ", name(entry.input_element),
                 ", so this is the ", adds ? "sum" : "difference", " of their derivatives.");
}

}  // namespace backplane::gradcheck
