#pragma once

#include <backplane/abi.h>

#include <array>
#include <backplane/exception.hpp>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>
#include <type_traits>

namespace backplane {

enum class DType : bp_dtype {
  boolean = BP_BOOL,
  int64 = BP_INT64,
  float32 = BP_FLOAT32,
  float64 = BP_FLOAT64,
  complex64 = BP_COMPLEX64,
  complex128 = BP_COMPLEX128
};

inline constexpr DType boolean = DType::boolean;
inline constexpr DType int64 = DType::int64;
inline constexpr DType float32 = DType::float32;
inline constexpr DType float64 = DType::float64;
inline constexpr DType complex64 = DType::complex64;
inline constexpr DType complex128 = DType::complex128;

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
/// All but the complex ones, which an operator must ask for. `known_dtypes` has them too.
inline constexpr DTypes all_dtypes = boolean | numeric_dtypes;
inline constexpr DTypes complex_dtypes = complex64 | complex128;

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  /// Of one element, in bytes.
  std::size_t size;
  bool has_gradient;
  /// The dtypes that it may be promoted to, itself among them.
  DTypes promotes_to;
  /// Of a complex dtype's real and imaginary parts. Any other has itself here.
  DType part;
};

/// All that is known of each dtype. A dtype comes before those that it is promoted to.
inline constexpr std::array<DTypeInfo, 6> dtype_table{{
    {boolean, "bool", 1, false, all_dtypes | complex_dtypes, boolean},
    {int64, "int64", 8, false, numeric_dtypes | complex_dtypes, int64},
    {float32, "float32", 4, true, floating_dtypes | complex_dtypes, float32},
    {float64, "float64", 8, true, float64 | complex128, float64},
    {complex64, "complex64", 8, true, complex_dtypes, float32},
    {complex128, "complex128", 16, true, complex128, float64},
}};

namespace detail {

/// The dtypes whose row of the table passes a test.
template <class Test>
constexpr DTypes dtypes_where(Test test) {
  DTypes set;
  for (const DTypeInfo& each : dtype_table) set = test(each) ? set | each.dtype : set;
  return set;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_dtype(DType dtype) {
  for (const DTypeInfo& each : dtype_table) {
    if (each.dtype == dtype) throw Error(std::string("there is no kernel for ").append(each.name));
  }
  throw Error(std::to_string(static_cast<bp_dtype>(dtype)).append(" is not a dtype"));
}

// It starts at float32's row and wraps around, so that the commonest dtypes are found first. The compiler makes a few
// comparisons of it.
template <std::size_t Tried = 0>
[[gnu::always_inline]] constexpr const DTypeInfo& find_dtype(DType dtype) {
  if constexpr (Tried == dtype_table.size()) {
    refuse_dtype(dtype);
  } else {
    constexpr std::size_t row = (Tried + 2) % dtype_table.size();
    return dtype_table[row].dtype == dtype ? dtype_table[row] : find_dtype<Tried + 1>(dtype);
  }
}

}  // namespace detail

inline constexpr DTypes known_dtypes = detail::dtypes_where([](const DTypeInfo& /*each*/) { return true; });
inline constexpr DTypes gradient_dtypes = detail::dtypes_where([](const DTypeInfo& each) { return each.has_gradient; });

/// Refuses a value that is no dtype.
constexpr const DTypeInfo& dtype_info(DType dtype) { return detail::find_dtype(dtype); }
constexpr std::size_t element_size(DType dtype) { return dtype_info(dtype).size; }
constexpr std::string_view dtype_name(DType dtype) { return dtype_info(dtype).name; }
constexpr bool is_floating(DType dtype) { return floating_dtypes.contains(dtype); }
constexpr bool is_complex(DType dtype) { return complex_dtypes.contains(dtype); }
/// float32 for complex64, float64 for complex128, and any other dtype itself.
constexpr DType real_dtype(DType dtype) { return dtype_info(dtype).part; }
constexpr bool can_have_gradient(DType dtype) { return gradient_dtypes.contains(dtype); }

/// The first dtype of `allowed` that all of `given` may be promoted to, if there is one.
constexpr std::optional<DType> common_dtype(DTypes given, DTypes allowed = known_dtypes) {
  for (const DTypeInfo& each : dtype_table) {
    if (given.contains(each.dtype)) allowed.bits &= each.promotes_to.bits;
    // No later row is promoted to this one, so it is decided as soon as none of `given` is left.
    given.bits &= ~static_cast<bp_dtype>(each.dtype);
    if (given.bits == 0 && allowed.contains(each.dtype)) return each.dtype;
  }
  return std::nullopt;
}

/// The dtype in which tensors of these two are combined.
constexpr DType promote(DType a, DType b) { return common_dtype(dtype_info(a).dtype | dtype_info(b).dtype).value(); }

template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, DType dtype) {
  return out << dtype_name(dtype);
}

constexpr std::optional<DType> dtype_named(std::string_view name) {
  for (const DTypeInfo& each : dtype_table) {
    if (each.name == name) return each.dtype;
  }
  return std::nullopt;
}

template <class T>
concept Number = std::is_arithmetic_v<T>;

template <class T>
concept ComplexNumber = std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

template <class T>
concept AnyNumber = Number<T> || ComplexNumber<T>;

/// The C++ types that tensors store.
template <class T>
concept Element = std::is_same_v<T, bool> || std::is_same_v<T, int64_t> || std::is_same_v<T, float> ||
                  std::is_same_v<T, double> || ComplexNumber<T>;

/// The dtype that holds a C++ number: every integer type is int64.
template <AnyNumber T>
inline constexpr DType dtype_of = std::is_same_v<T, bool>                  ? boolean
                                  : std::is_integral_v<T>                  ? int64
                                  : std::is_same_v<T, float>               ? float32
                                  : std::is_same_v<T, std::complex<float>> ? complex64
                                  : ComplexNumber<T>                       ? complex128
                                                                           : float64;

/// Runs `body.template operator()<T>()` with T float or double: `dispatch_floating(dtype, [&]<class T> { ... })`.
/// Any other dtype is an error.
template <class Body>
decltype(auto) dispatch_floating(DType dtype, Body&& body) {
  if (dtype == float32) return body.template operator()<float>();
  if (dtype != float64) detail::refuse_dtype(dtype);
  return body.template operator()<double>();
}

/// The same, for int64_t as well.
template <class Body>
decltype(auto) dispatch_numeric(DType dtype, Body&& body) {
  if (dtype == int64) return body.template operator()<int64_t>();
  return dispatch_floating(dtype, body);
}

/// The same, for every real element type.
template <class Body>
decltype(auto) dispatch(DType dtype, Body&& body) {
  if (dtype == boolean) return body.template operator()<bool>();
  return dispatch_numeric(dtype, body);
}

/// The same, for std::complex<float> and std::complex<double> alone.
template <class Body>
decltype(auto) dispatch_complex(DType dtype, Body&& body) {
  if (dtype == complex64) return body.template operator()<std::complex<float>>();
  if (dtype != complex128) detail::refuse_dtype(dtype);
  return body.template operator()<std::complex<double>>();
}

/// The same, for the floating and the complex types.
template <class Body>
decltype(auto) dispatch_differentiable(DType dtype, Body&& body) {
  if (is_complex(dtype)) [[unlikely]]
    return dispatch_complex(dtype, body);
  return dispatch_floating(dtype, body);
}

/// The same, for every element type, real or complex.
template <class Body>
decltype(auto) dispatch_any(DType dtype, Body&& body) {
  if (is_complex(dtype)) [[unlikely]]
    return dispatch_complex(dtype, body);
  return dispatch(dtype, body);
}

}  // namespace backplane
