// Truncated Taylor series in up to three variables. A formula that runs on them gives its derivatives too: with
// a = 2 + d, the product a * a is 4 + 4 d + d^2, whose coefficients are the derivatives of a^2 over 0!, 1! and 2!.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "special/orders.hpp"

namespace backplane::kernels {

inline double factorial(int n) {
  double product = 1;
  for (int k = 2; k <= n; ++k) product *= k;
  return product;
}

/// (-1)^n.
inline double alternating(int n) { return n % 2 == 0 ? 1 : -1; }

/// `Size` is the number of coefficients. `std::dynamic_extent` serves any orders. 1, 2 and 4 serve a total order of 0,
/// 1 and 2 without allocating: they have a variable for each differentiation, whose square is dropped.
template <std::size_t Size>
class Taylor {
 public:
  /// A constant, in a series that keeps each variable's powers up to its order.
  Taylor(Orders orders, double value) {
    if constexpr (is_general) {
      orders_ = orders;
      terms_.resize(stride(orders, 3));
    }
    terms_[0] = value;
  }
  /// value + step * d, where d is the variable of this index.
  static Taylor variable(Orders orders, std::size_t index, double value, double step) {
    Taylor result(orders, value);
    if constexpr (is_general) {
      if (orders[index] > 0) result.terms_[stride(orders, index)] = step;
    } else {
      std::size_t slot = 1;
      for (std::size_t i = 0; i < index; ++i) slot += static_cast<std::size_t>(orders[i]);
      for (int k = 0; k < orders[index] && slot < Size; ++k) result.terms_[slot++] = step;
    }
    return result;
  }

  double value() const { return terms_[0]; }
  /// The derivative by the variables, of the orders that the series was made for.
  double derivative() const {
    if constexpr (is_general)
      return terms_.back() * factorial(orders_[0]) * factorial(orders_[1]) * factorial(orders_[2]);
    return terms_.back();
  }
  int degree() const {
    if constexpr (is_general) return orders_[0] + orders_[1] + orders_[2];
    return static_cast<int>(Size / 2);
  }
  Taylor constant(double value) const {
    if constexpr (is_general) return {orders_, value};
    return {{}, value};
  }
  Taylor with_value(double value) const {
    Taylor result = *this;
    result.terms_[0] = value;
    return result;
  }
  /// Whether adding this would change any coefficient of `sum`.
  bool matters_to(const Taylor& sum) const {
    for (std::size_t i = 0; i < terms_.size(); ++i) {
      if (std::abs(terms_[i]) > 0x1p-54 * std::abs(sum.terms_[i])) return true;
    }
    return false;
  }

  /// f of this series, where `coefficient(k)` is the k-th derivative of f at its value over k!, for k > 0.
  Taylor composed(double f_of_value, const auto& coefficient) const {
    const Taylor change = with_value(0);
    if (!change.matters_to(constant(0))) return change.with_value(f_of_value);
    Taylor sum = change * coefficient(degree());
    for (int k = degree() - 1; k > 0; --k) sum = change * sum.with_value(coefficient(k));
    return sum.with_value(f_of_value);
  }

  friend Taylor operator+(Taylor a, const Taylor& b) {
    for (std::size_t i = 0; i < a.terms_.size(); ++i) a.terms_[i] += b.terms_[i];
    return a;
  }
  friend Taylor operator*(Taylor a, double b) {
    for (double& term : a.terms_) term *= b;
    return a;
  }
  friend Taylor operator/(Taylor a, double b) {
    for (double& term : a.terms_) term /= b;
    return a;
  }
  friend Taylor operator*(const Taylor& a, const Taylor& b) {
    Taylor product = a * b.value();
    for (std::size_t i = 1; i < a.terms_.size(); ++i) product.terms_[i] += a.lower_products(b, i);
    return product;
  }
  friend Taylor operator/(Taylor a, const Taylor& b) {
    a.terms_[0] /= b.value();
    for (std::size_t i = 1; i < a.terms_.size(); ++i) a.terms_[i] = (a.terms_[i] - a.lower_products(b, i)) / b.value();
    return a;
  }

  friend Taylor operator-(const Taylor& a) { return a * -1; }
  friend Taylor operator-(const Taylor& a, const Taylor& b) { return a + -b; }
  friend Taylor operator+(const Taylor& a, double b) { return a.with_value(a.value() + b); }
  friend Taylor operator+(double a, const Taylor& b) { return b + a; }
  friend Taylor operator-(const Taylor& a, double b) { return a + -b; }
  friend Taylor operator-(double a, const Taylor& b) { return -b + a; }
  friend Taylor operator*(double a, const Taylor& b) { return b * a; }
  friend Taylor operator/(double a, const Taylor& b) { return b.constant(a) / b; }

 private:
  static constexpr bool is_general = Size == std::dynamic_extent;
  struct Nothing {};

  /// How far apart the coefficients of one variable's powers lie.
  static std::size_t stride(Orders orders, std::size_t index) {
    std::size_t product = 1;
    for (std::size_t i = 0; i < index; ++i) product *= static_cast<std::size_t>(orders[i] + 1);
    return product;
  }

  /// Coefficient `at` of the product with `other`, without the part from the value of `other`.
  double lower_products(const Taylor& other, std::size_t at) const {
    if constexpr (is_general) {
      const std::size_t row = stride(orders_, 1);
      const std::size_t plane = stride(orders_, 2);
      double sum = 0;
      for (std::size_t k = 0; k <= at; k += plane) {
        for (std::size_t j = 0; j <= at % plane; j += row) {
          for (std::size_t i = k + j; i <= k + j + at % row; ++i) sum += i < at ? terms_[i] * other.terms_[at - i] : 0;
        }
      }
      return sum;
    }
    if (at < 3) return value() * other.terms_[at];
    return value() * other.terms_[at] + terms_[at - 2] * other.terms_[at - 1] + terms_[at - 1] * other.terms_[at - 2];
  }

  [[no_unique_address]] std::conditional_t<is_general, Orders, Nothing> orders_{};
  std::conditional_t<is_general, std::vector<double>, std::array<double, is_general ? 1 : Size>> terms_{};
};

using AnyTaylor = Taylor<std::dynamic_extent>;

/// Calls a generic lambda with the cheapest series that holds these orders.
double with_taylor(Orders orders, const auto& function) {
  const int total = orders[0] + orders[1] + orders[2];
  if (total == 0) return function.template operator()<Taylor<1>>();
  if (total == 1) return function.template operator()<Taylor<2>>();
  return total == 2 ? function.template operator()<Taylor<4>>() : function.template operator()<AnyTaylor>();
}

/// exp(x) over the exponential of its value, which may be out of range.
template <std::size_t Size>
Taylor<Size> exp_of_change(const Taylor<Size>& x) {
  return x.composed(1, [](int k) { return 1 / factorial(k); });
}

template <std::size_t Size>
Taylor<Size> log_of(const Taylor<Size>& x) {
  return (x / x.value()).composed(std::log(x.value()), [](int k) { return -alternating(k) / k; });
}

template <std::size_t Size>
Taylor<Size> log1p_of(const Taylor<Size>& x) {
  return (x / (1 + x.value())).composed(std::log1p(x.value()), [](int k) { return -alternating(k) / k; });
}

/// log(1 + x) - x.
inline double log1pmx(double x) {
  if (std::abs(x) > 0.25) return std::log1p(x) - x;
  // log(1 + x) is 2 atanh(s).
  const double s = x / (2 + x);
  double sum = 0;
#pragma GCC unroll 10
  for (int k = 21; k >= 3; k -= 2) sum = (sum + 2.0 / k) * (s * s);
  return s * (sum - x);
}

template <std::size_t Size>
Taylor<Size> log1pmx(const Taylor<Size>& x) {
  const auto coefficient = [&](int k) { return k == 1 ? -x.value() : -alternating(k) / k; };
  return (x / (1 + x.value())).composed(log1pmx(x.value()), coefficient);
}

}  // namespace backplane::kernels
