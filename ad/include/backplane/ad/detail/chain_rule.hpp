// Makes a function of active numbers from its value and its gradient formulas.
#pragma once

#include <backplane/ad/number.hpp>

namespace backplane::ad::detail {

template <class A, class B>
concept Absorbs = Active<A> && (std::same_as<A, B> || ConstantFor<B, typename A::Value>);

/// The arguments of a function: one is active, and the other is of the same type or a constant for it.
template <class A, class B>
concept Mixed = Absorbs<A, B> || Absorbs<B, A>;

/// The type of a function of A and B.
template <class A, class B>
using Joint = std::conditional_t<Absorbs<A, B>, A, std::conditional_t<Absorbs<B, A>, B, double>>;

template <class A, class B, class C>
concept MixedThree = Mixed<Joint<A, B>, C> && (Mixed<A, B> || (Plain<A> && Plain<B>));

/// `result` is the function's value at x, and gradient(1, x) its derivative.
template <Active T, class Gradient>
[[gnu::always_inline]] inline T unary(const T& x, const typename T::Value& result, const Gradient& gradient) {
  if (x.is_constant()) return result;
  return T::chain(result, Singular<typename T::Value>{gradient(1.0, x.value())}, x);
}

/// The same, where gradient(1, result) is the derivative.
template <Active T, class Gradient>
[[gnu::always_inline]] inline T unary_from_result(const T& x, const typename T::Value& result,
                                                  const Gradient& gradient) {
  return T::chain(result, Singular<typename T::Value>{gradient(1.0, result)}, x);
}

/// A partial derivative is computed only for an argument that is no constant: that of pow by its exponent takes a
/// logarithm, which is slow, and NaN for a negative base.
template <class A, class B, class Function, class GradientA, class GradientB>
[[gnu::always_inline]] inline Joint<A, B> binary(const A& first, const B& second, const Function& function,
                                                 const GradientA& gradient_a, const GradientB& gradient_b) {
  using T = Joint<A, B>;
  using V = typename T::Value;
  const T a = first;
  const T b = second;
  const V result = function(a.value(), b.value());
  const auto slope = [&](const auto& gradient) { return Singular<V>{gradient(1.0, a.value(), b.value())}; };
  if (b.is_constant()) return a.is_constant() ? T(result) : T::chain(result, slope(gradient_a), a);
  if (a.is_constant()) return T::chain(result, slope(gradient_b), b);
  return T::chain(result, slope(gradient_a), a, slope(gradient_b), b);
}

/// x with another value, and the same derivatives.
template <Differentiable T>
constexpr T with_value(const T& x, double plain) {
  if constexpr (Active<T>) {
    return T::chain(with_value(x.value(), plain), 1.0, x);
  } else {
    return plain;
  }
}

}  // namespace backplane::ad::detail
