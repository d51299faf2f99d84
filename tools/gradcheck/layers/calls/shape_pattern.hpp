// Shapes as hints write them: "*#batch m 2*k".
#pragma once

#include <backplane/shape.hpp>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace backplane::gradcheck {

/// A choice of sizes for the names of one hint.
struct Binding {
  /// A variadic name has one for each of its dims, counted from the last: "*b.0", "*b.1".
  std::map<std::string, int64_t> sizes;
  std::map<std::string, int64_t> ranks;
  /// The dims that are 1 in one input only, as pairs of that input's name and the dim's position from the last.
  std::set<std::pair<std::string, int64_t>> collapsed;
  /// The inputs that leave out their leading broadcast dims of size 1.
  std::set<std::string> trimmed;

  static std::string variadic_dim(const std::string& name, int64_t from_last) {
    return message('*', name, '.', from_last);
  }
};

/// A sum of products of names and integers.
class SizeExpression {
 public:
  static SizeExpression parse(std::string_view text);
  static SizeExpression constant(int64_t value);

  int64_t evaluate(const Binding& binding) const;
  std::vector<std::string> names() const;

 private:
  struct Term {
    int64_t factor = 1;
    std::vector<std::string> names;
  };
  std::vector<Term> terms_;
};

class ShapePattern {
 public:
  static ShapePattern parse(const std::string& text);

  const std::string& text() const { return text_; }
  std::vector<std::string> names() const;
  std::vector<std::string> variadic_names() const;
  /// The size of the last dim, if that is a number.
  std::optional<int64_t> fixed_last_size() const;
  /// The positions, from the last, of the dims that may be collapsed to 1.
  std::vector<int64_t> broadcast_dims(const Binding& binding) const;
  Shape instantiate(const Binding& binding, const std::string& input) const;

 private:
  struct Dim {
    /// Empty unless this stands for any number of dims.
    std::string variadic;
    SizeExpression size;
    bool broadcasts = false;
  };
  struct Sized {
    int64_t size;
    const Dim* dim;
  };

  std::vector<Sized> expand(const Binding& binding) const;

  std::string text_;
  std::vector<Dim> dims_;
};

/// The pattern that only this shape fits.
ShapePattern exact_shape(Dims shape);

}  // namespace backplane::gradcheck
