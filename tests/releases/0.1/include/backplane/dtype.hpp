#pragma once

#include <backplane/abi.h>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>
#include <type_traits>

namespace backplane {

/// In order of promotion.
enum class DType : bp_dtype { boolean = BP_BOOL, int64 = BP_INT64, float32 = BP_FLOAT32, float64 = BP_FLOAT64 };

inline constexpr DType boolean = DType::boolean;
inline constexpr DType int64 = DType::int64;
inline constexpr DType float32 = DType::float32;
inline constexpr DType float64 = DType::float64;

/// A set of dtypes, written `float32 | float64`.
struct DTypes {
  bp_dtype bits = 0;

  constexpr DTypes() = default;
  constexpr DTypes(DType dtype) : bits(static_cast<bp_dtype>(dtype)) {}
  constexpr explicit DTypes(bp_dtype set) : bits(set) {}
  constexpr bool contains(DType dtype) const { return (bits & static_cast<bp_dtype>(dtype)) != 0; }
};

constexpr DTypes operator|(DTypes a, DTypes b) { return DTypes(a.bits | b.bits); }
constexpr DTypes operator|(DType a, DType b) { return DTypes(a) | DTypes(b); }

inline constexpr DTypes floating_dtypes = float32 | float64;
inline constexpr DTypes numeric_dtypes = int64 | floating_dtypes;
inline constexpr DTypes all_dtypes = boolean | numeric_dtypes;

constexpr bool is_floating(DType dtype) { return floating_dtypes.contains(dtype); }

constexpr std::size_t element_size(DType dtype) {
  if (dtype == boolean) return 1;
  return dtype == float32 ? 4 : 8;
}

constexpr std::string_view dtype_name(DType dtype) {
  if (dtype == boolean) return "bool";
  if (dtype == int64) return "int64";
  return dtype == float32 ? "float32" : "float64";
}

template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, DType dtype) {
  return out << dtype_name(dtype);
}

constexpr std::optional<DType> dtype_named(std::string_view name) {
  for (const DType dtype : {boolean, int64, float32, float64}) {
    if (dtype_name(dtype) == name) return dtype;
  }
  return std::nullopt;
}

template <class T>
concept Number = std::is_arithmetic_v<T>;

/// The C++ types that tensors store.
template <class T>
concept Element =
    std::is_same_v<T, bool> || std::is_same_v<T, int64_t> || std::is_same_v<T, float> || std::is_same_v<T, double>;

/// The dtype that holds a C++ number: every integer type is int64.
template <Number T>
inline constexpr DType dtype_of = std::is_same_v<T, bool>    ? boolean
                                  : std::is_integral_v<T>    ? int64
                                  : std::is_same_v<T, float> ? float32
                                                             : float64;

/// Runs `body.template operator()<T>()` with T float or double: `dispatch_floating(dtype, [&]<class T> { ... })`.
template <class Body>
decltype(auto) dispatch_floating(DType dtype, Body&& body) {
  if (dtype == float32) return body.template operator()<float>();
  return body.template operator()<double>();
}

/// The same, for int64_t as well.
template <class Body>
decltype(auto) dispatch_numeric(DType dtype, Body&& body) {
  if (dtype == int64) return body.template operator()<int64_t>();
  return dispatch_floating(dtype, body);
}

/// The same, for every element type.
template <class Body>
decltype(auto) dispatch(DType dtype, Body&& body) {
  if (dtype == boolean) return body.template operator()<bool>();
  return dispatch_numeric(dtype, body);
}

}  // namespace backplane
