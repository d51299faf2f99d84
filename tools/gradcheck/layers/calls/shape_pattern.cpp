#include "calls/shape_pattern.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>

namespace backplane::gradcheck {
namespace {

constexpr std::size_t max_pattern_dims = 16;

bool is_name(std::string_view text) {
  const auto in_name = [](char c) {
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  return !text.empty() && (text[0] < '0' || text[0] > '9') && std::ranges::all_of(text, in_name);
}

}  // namespace

SizeExpression SizeExpression::parse(std::string_view text) {
  SizeExpression expression;
  const bool negated = text.starts_with('-');
  expression.terms_.push_back({negated ? -1 : 1, {}});
  for (std::size_t at = negated ? 1 : 0; at <= text.size();) {
    const std::size_t end = std::min(text.find_first_of("+-*", at), text.size());
    const std::string_view word = text.substr(at, end - at);
    Term& term = expression.terms_.back();
    if (is_name(word)) {
      term.names.emplace_back(word);
    } else {
      int64_t number = 0;
      const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), number);
      require(error == std::errc() && stop == word.data() + word.size() &&
                  !__builtin_mul_overflow(term.factor, number, &term.factor),
              '"', text, R"(" is not a size: write a name, an integer, or sums and products such as "2*k+1")");
    }
    if (end < text.size() && text[end] != '*') expression.terms_.push_back({text[end] == '-' ? -1 : 1, {}});
    at = end + 1;
  }
  return expression;
}

SizeExpression SizeExpression::constant(int64_t value) {
  SizeExpression expression;
  expression.terms_.push_back({value, {}});
  return expression;
}

int64_t SizeExpression::evaluate(const Binding& binding) const {
  int64_t sum = 0;
  for (const Term& term : terms_) {
    int64_t product = term.factor;
    for (const std::string& name : term.names)
      require(!__builtin_mul_overflow(product, binding.sizes.at(name), &product), "a size is too large");
    require(!__builtin_add_overflow(sum, product, &sum), "a size is too large");
  }
  return sum;
}

std::vector<std::string> SizeExpression::names() const {
  std::vector<std::string> all;
  for (const Term& term : terms_) all.insert(all.end(), term.names.begin(), term.names.end());
  return all;
}

ShapePattern ShapePattern::parse(const std::string& text) {
  ShapePattern pattern;
  pattern.text_ = text;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    require(pattern.dims_.size() < max_pattern_dims, "a shape has at most ", max_pattern_dims, " dims");
    std::string_view rest = word;
    const auto accept = [&](char mark) { return rest.starts_with(mark) && (rest.remove_prefix(1), true); };
    Dim& dim = pattern.dims_.emplace_back();
    const bool variadic = accept('*');
    dim.broadcasts = accept('#');
    if (variadic) {
      require(is_name(rest), '"', word, R"(" needs a name, as in "*batch" or "*#batch")");
      dim.variadic = rest;
    } else {
      require(!rest.starts_with('-'), '"', word, "\" is a negative size");
      dim.size = SizeExpression::parse(rest);
    }
  }
  return pattern;
}

ShapePattern exact_shape(Dims shape) {
  std::string text;
  for (const int64_t size : shape) text += message(text.empty() ? "" : " ", size);
  return ShapePattern::parse(text);
}

std::vector<std::string> ShapePattern::names() const {
  std::vector<std::string> all;
  for (const Dim& dim : dims_) std::ranges::copy(dim.size.names(), std::back_inserter(all));
  return all;
}

std::vector<std::string> ShapePattern::variadic_names() const {
  std::vector<std::string> all;
  for (const Dim& dim : dims_) {
    if (!dim.variadic.empty()) all.push_back(dim.variadic);
  }
  return all;
}

std::optional<int64_t> ShapePattern::fixed_last_size() const {
  if (dims_.empty() || !dims_.back().variadic.empty() || !dims_.back().size.names().empty()) return std::nullopt;
  return dims_.back().size.evaluate({});
}

std::vector<ShapePattern::Sized> ShapePattern::expand(const Binding& binding) const {
  std::vector<Sized> sizes;
  for (const Dim& dim : dims_) {
    if (dim.variadic.empty()) sizes.push_back({dim.size.evaluate(binding), &dim});
    for (int64_t i = dim.variadic.empty() ? -1 : binding.ranks.at(dim.variadic) - 1; i >= 0; --i) {
      sizes.push_back({binding.sizes.at(Binding::variadic_dim(dim.variadic, i)), &dim});
    }
  }
  return sizes;
}

std::vector<int64_t> ShapePattern::broadcast_dims(const Binding& binding) const {
  const std::vector<Sized> sizes = expand(binding);
  std::vector<int64_t> positions;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i].dim->broadcasts) positions.push_back(static_cast<int64_t>(sizes.size() - 1 - i));
  }
  return positions;
}

Shape ShapePattern::instantiate(const Binding& binding, const std::string& input) const {
  const std::vector<Sized> sizes = expand(binding);
  Shape shape;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const Dim& dim = *sizes[i].dim;
    const bool collapsed =
        dim.broadcasts && binding.collapsed.contains({input, static_cast<int64_t>(sizes.size() - 1 - i)});
    if (collapsed && shape.empty() && !dim.variadic.empty() && binding.trimmed.contains(input)) continue;
    shape.push_back(collapsed ? 1 : sizes[i].size);
  }
  return shape;
}

}  // namespace backplane::gradcheck
