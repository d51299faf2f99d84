// How a struct of your own becomes a structure: see structure.hpp.
#pragma once

#include <string_view>
#include <tuple>

namespace backplane {

/// Names the fields of a struct. BACKPLANE_FIELDS does that from inside; for a struct that you cannot change:
///
///     template <> struct backplane::Fields<Spring> {
///       static constexpr std::string_view names = "stiffness, length";
///       static auto of(auto& spring) { return std::tie(spring.stiffness, spring.length); }
///     };
template <class Struct>
struct Fields {};

template <class Struct>
  requires requires { Struct::backplane_field_names; }
struct Fields<Struct> {
  static constexpr std::string_view names = Struct::backplane_field_names;
  static auto of(auto& value) { return value.backplane_fields(); }
};

/// Any value, carried through a structure as it is and given no gradient.
template <class T>
struct Constant {
  T value;
};

}  // namespace backplane

/// Inside a struct, after its fields. It lists them all, in order:
///
///     struct Spring { Tensor stiffness, length; BACKPLANE_FIELDS(stiffness, length) };
#define BACKPLANE_FIELDS(...)                                             \
  static constexpr std::string_view backplane_field_names = #__VA_ARGS__; \
  auto backplane_fields() { return std::tie(__VA_ARGS__); }               \
  auto backplane_fields() const { return std::tie(__VA_ARGS__); }
