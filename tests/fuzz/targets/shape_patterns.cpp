// The shapes of hints: each word is one dim, or as many as its variadic name has.
#include "calls/shape_pattern.hpp"
#include "fuzz/target.hpp"

namespace backplane::fuzz {
namespace {

std::vector<std::string> words_of(std::string_view text) {
  constexpr std::string_view spaces = " \t\n\v\f\r";
  std::vector<std::string> words;
  for (std::size_t at = 0; (at = text.find_first_not_of(spaces, at)) != std::string_view::npos;) {
    at += words.emplace_back(text.substr(at, text.find_first_of(spaces, at) - at)).size();
  }
  return words;
}

Shape shape_of(const gradcheck::ShapePattern& pattern) {
  gradcheck::Binding binding;
  for (const std::string& name : pattern.names()) binding.sizes[name] = std::ssize(name) * std::ssize(name) - 1;
  for (const std::string& name : pattern.variadic_names()) {
    binding.ranks[name] = std::ssize(name) % 4;
    for (int64_t i = 0; i < 3; ++i) binding.sizes[gradcheck::Binding::variadic_dim(name, i)] = 2 + i;
  }
  Shape shape = pattern.instantiate(binding, "x");
  for (const int64_t position : pattern.broadcast_dims(binding)) binding.collapsed.emplace("x", position);
  binding.trimmed.insert("x");
  expect(pattern.instantiate(binding, "y") == shape, "collapsing one input changes another");
  expect(broadcasts_to(pattern.instantiate(binding, "x"), shape), "the collapsed shape does not broadcast to ", shape);
  return shape;
}

bool run_shape_pattern(std::string_view input) {
  Shape whole;
  if (refusal_of([&] { whole = shape_of(gradcheck::ShapePattern::parse(std::string(input))); })) return false;
  Shape joined;
  for (const std::string& word : words_of(input)) {
    const Shape part = shape_of(gradcheck::ShapePattern::parse(word));
    expect(word.starts_with('*') || part.rank() == 1, word, " is ", part);
    joined.append(part);
  }
  expect(whole == joined, "the pattern is ", whole, ", but its words are ", joined);
  return true;
}

std::vector<std::string> shape_pattern_seeds() {
  return {"", "m n", "*#batch m 2*k+1", "#rows 3 *rest", "*b n*n-heads*2 #1 0"};
}

}  // namespace

const Target shape_patterns{"shape_patterns", run_shape_pattern, shape_pattern_seeds};

}  // namespace backplane::fuzz
