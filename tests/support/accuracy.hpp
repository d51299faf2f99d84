// The accuracy of unary operators over the whole range of a dtype, in units in the last place.
#pragma once

#include <bit>
#include <cmath>
#include <iomanip>
#include <vector>

#include "support/expect.hpp"

namespace backplane::testing {

/// A function in more precision than float32, and in more than float64.
struct Exact {
  template <class Generic>
  Exact(Generic function) : for_float32(function), for_float64(function) {}

  double operator()(float x, double stretch = 1) const { return for_float32(x * stretch); }
  long double operator()(double x, long double stretch = 1) const { return for_float64(x * stretch); }

  double (*for_float32)(double);
  long double (*for_float64)(long double);
};

struct UnaryCase {
  std::string name;
  Exact value;
  Exact slope;
  /// By default, the operator of that name.
  std::function<Tensor(const Tensor&)> apply = [op = name](const Tensor& x) { return call(op, x); };
};

/// Every `step`-th bit pattern, and the values that those might miss.
template <class T, class Bits>
std::vector<T> every_bit_pattern(Bits step) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values;
  for (const T size :
       {T(0), T(0.5), T(1), T(2), Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity()}) {
    values.insert(values.end(), {size, -size});
  }
  for (Bits bits = step; bits >= step; bits += step) values.push_back(std::bit_cast<T>(bits));
  return values;
}

/// float64 has so many exponents that bit patterns alone would hardly visit ordinary numbers.
inline std::vector<double> float64_samples() {
  std::vector<double> values = every_bit_pattern<double>(uint64_t{0x0011'9e37'79b9'7f4b});
  for (int i = -2000; i <= 2000; ++i) values.push_back(std::sinh(i / 272.3));
  return values;
}

template <class T, class Wide>
Wide ulps_apart(T got, Wide want) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(got) || std::isnan(want)) return std::isnan(got) && std::isnan(want) ? 0 : Limits::infinity();
  if (got == static_cast<T>(want)) return 0;
  if (std::isinf(want)) return Limits::infinity();
  // Infinity is the number after the largest.
  const Wide finite = std::isinf(got) ? std::copysign(std::ldexp(Wide{1}, Limits::max_exponent), got) : got;
  const int exponent = std::max(std::ilogb(want), Limits::min_exponent - 1);
  return std::ldexp(std::abs(finite - want), Limits::digits - 1 - exponent);
}

/// |x f' / f|: how much f magnifies a rounding of its argument.
template <class T>
double condition_number(const Exact& f, T x) {
  constexpr decltype(f(x)) step = sizeof(T) == 4 ? 0x1p-30 : 0x1p-40;
  return static_cast<double>(std::abs((f(x, 1 + step) - f(x, 1 - step)) / f(x)) / (2 * step));
}

/// Every result errs by at most `ulps` max(1, |x f' / f|).
template <class T>
Verdict is_within_ulps(const std::vector<T>& inputs, const Tensor& results, const Exact& exact, double ulps) {
  const T* got = results.data<T>();
  for (const T x : inputs) {
    const auto error = ulps_apart(*got++, exact(x));
    if (error <= ulps || (std::isfinite(error) && error <= ulps * condition_number(exact, x))) continue;
    Verdict failure(false);
    failure.message() << std::setprecision(17) << "at " << dtype_name(dtype_of<T>) << ' ' << x << " it is " << got[-1]
                      << ", not " << exact(x) << ": " << error << " ulp";
    return failure;
  }
  return true;
}

/// Within 6 ulp on every 4099th float32 and on samples of float64, with zeros of the right sign.
inline void check_values(const UnaryCase& tested) {
  BOOST_TEST_INFO_SCOPE(tested.name);
  static const std::vector<float> singles = every_bit_pattern<float>(uint32_t{4099});
  static const Tensor single_tensor = tensor(singles);
  static const std::vector<double> doubles = float64_samples();
  BOOST_TEST(is_within_ulps(singles, tested.apply(single_tensor), tested.value, 6));
  BOOST_TEST(is_within_ulps(doubles, tested.apply(tensor(doubles)), tested.value, 6));
  for (const double zero : {0.0, -0.0}) {
    for (const DType dtype : {float32, float64}) {
      if (tested.value(zero) != 0) continue;
      BOOST_TEST(std::signbit(tested.apply(scalar(zero, dtype)).item()) == std::signbit(tested.value(zero)));
    }
  }
}

template <class T>
void check_slopes_at(const UnaryCase& tested, std::vector<T> inputs) {
  std::erase_if(inputs, [&](T x) { return !std::isfinite(x) || !std::isfinite(static_cast<T>(tested.value(x))); });
  for (const bool recorded : {false, true}) {
    BOOST_TEST_INFO_SCOPE(tested.name + (recorded ? ", differentiable backward" : ", fast backward"));
    const Tensor x = tensor(inputs).requires_grad(true);
    tested.apply(x).backward(ones_like(x), {.create_graph = recorded});
    BOOST_TEST(is_within_ulps(inputs, x.grad(), tested.slope, 12));
    x.clear_grad();
  }
}

/// Both backwards are within 12 ulp, wherever the value is finite: in the tails too.
inline void check_slopes(const UnaryCase& tested) {
  check_slopes_at(tested, every_bit_pattern<float>(uint32_t{131101}));
  check_slopes_at(tested, float64_samples());
}

}  // namespace backplane::testing
