#include "linalg/einsum_equation.hpp"

#include <optional>

namespace backplane::linalg {
namespace {

constexpr std::string_view index_letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// The text for one operand or for the result.
struct Subscripts {
  Shape letters;
  /// How many letters come before the ellipsis, if there is one.
  std::optional<int64_t> ellipsis;

  Shape indices(int64_t ellipsis_rank) const {
    Shape all = letters;
    for (int64_t dim = 0; dim < ellipsis_rank; ++dim) all.insert(*ellipsis, letter_count + dim);
    return all;
  }
};

Subscripts parse_subscripts(std::string_view text, std::string_view equation) {
  Subscripts parsed;
  while (!text.empty()) {
    if (text.starts_with("...")) {
      require(!parsed.ellipsis, '"', equation, "\" has two ellipses for one tensor");
      parsed.ellipsis = parsed.letters.rank();
      text.remove_prefix(3);
      continue;
    }
    if (text.front() != ' ') {
      const std::size_t index = index_letters.find(text.front());
      require(index != std::string_view::npos, "expected a letter or \"...\" at position ",
              text.data() - equation.data(), " of \"", equation, '"');
      parsed.letters.push_back(static_cast<int64_t>(index));
    }
    text.remove_prefix(1);
  }
  return parsed;
}

using IndexUses = std::array<int64_t, index_count>;

/// The ellipsis, and then the letters that occur once, in order.
Subscripts implicit_result(const IndexUses& uses) {
  Subscripts result{{}, 0};
  for (int64_t index = 0; index < letter_count; ++index) {
    if (uses[index] == 1) result.letters.push_back(index);
  }
  return result;
}

Subscripts explicit_result(std::string_view text, std::string_view equation, const IndexUses& uses) {
  Subscripts result = parse_subscripts(text, equation);
  for (const int64_t index : result.letters) {
    const char letter = index_letters[static_cast<std::size_t>(index)];
    require(uses[index] > 0, "the result's index '", letter, "' is in no operand of \"", equation, '"');
    require(std::count(result.letters.begin(), result.letters.end(), index) == 1, "the result repeats index '", letter,
            "' in \"", equation, '"');
  }
  return result;
}

}  // namespace

Equation parse_equation(std::string_view text, TensorList operands) {
  const std::size_t arrow = text.find("->");
  std::string_view inputs = text.substr(0, arrow);
  const auto named = static_cast<std::size_t>(std::count(inputs.begin(), inputs.end(), ',')) + 1;
  require(named == operands.size(), '"', text, "\" is for ", named, named == 1 ? " operand" : " operands", ", but got ",
          operands.size());

  Equation equation;
  IndexUses uses{};
  int64_t ellipsis_rank = 0;
  for (const Tensor& operand : operands) {
    const std::string_view own = inputs.substr(0, inputs.find(','));
    inputs.remove_prefix(std::min(own.size() + 1, inputs.size()));
    const Subscripts subscripts = parse_subscripts(own, text);
    const int64_t unnamed = operand.rank() - subscripts.letters.rank();
    require(subscripts.ellipsis ? unnamed >= 0 : unnamed == 0, "operand ", equation.operands.size(), " is ",
            operand.shape(), ", but \"", own, "\" needs rank ", subscripts.letters.rank(),
            subscripts.ellipsis ? " or more" : "");
    for (const int64_t index : subscripts.letters) ++uses[index];
    ellipsis_rank = std::max(ellipsis_rank, unnamed);
    equation.operands.push_back(subscripts.indices(unnamed));
  }

  const Subscripts result =
      arrow == std::string_view::npos ? implicit_result(uses) : explicit_result(text.substr(arrow + 2), text, uses);
  equation.result = result.indices(result.ellipsis ? ellipsis_rank : 0);
  return equation;
}

std::string index_name(int64_t index) {
  return index < letter_count ? message("index '", index_letters[static_cast<std::size_t>(index)], '\'')
                              : "the ellipsis";
}

}  // namespace backplane::linalg
