// How the drivers take their arguments, and call the function.
#pragma once

#include <algorithm>
#include <backplane/ad/number.hpp>
#include <backplane/error.hpp>
#include <span>
#include <vector>

namespace backplane::ad::detail {

/// A span over a contiguous range, which keeps a size that is known at compile time.
template <class Range>
constexpr auto span_of(Range& range) {
  if constexpr (requires { std::span(range); }) {
    return std::span(range);
  } else {
    // Eigen's vectors have data(), but not all that std::span asks for.
    if constexpr (requires { range.innerStride(); }) {
      static_assert(Range::IsVectorAtCompileTime,
                    "ad: pass a matrix as std::span(m.data(), m.size()); it is row-major");
      require(range.innerStride() == 1, "ad: a vector must be contiguous, but has the stride ", range.innerStride());
    }
    return std::span(range.data(), static_cast<std::size_t>(range.size()));
  }
}

template <class Range>
using SpanOf = decltype(span_of(std::declval<Range&>()));
template <class Range>
using ElementOf = typename SpanOf<Range>::value_type;

/// Numbers in one block of memory: a vector, an array, a span, or a vector of Eigen.
template <class Range>
concept Numbers = (
                      requires(Range& range) { std::span(range); } ||
                      requires(Range& range) {
                        { range.data() } -> std::convertible_to<const void*>;
                        range.size();
                      }) &&
                  Differentiable<ElementOf<Range>>;

template <class Range, class Like>
concept NumbersLike = Numbers<Range> && std::same_as<ElementOf<Range>, ElementOf<Like>>;

/// Whether two ranges have the same values bit for bit, so that NaN equals itself.
bool have_same_bits(const auto& a, const auto& b) {
  const auto bits = [](const auto& number) { return std::bit_cast<uint64_t>(ad::value(number)); };
  return std::ranges::equal(a, b, {}, bits, bits);
}

inline void require_size(const char* driver, const char* argument, std::size_t size, std::size_t wanted) {
  require(size == wanted, "ad::", driver, ": ", argument, " has ", size, " elements, but needs ", wanted);
}

template <class T, class Function>
T scalar_result(Function& function, std::span<const T> x) {
  static_assert(std::is_invocable_v<Function&, std::span<const T>>,
                "ad: the function must take a std::span<const T> for any number type T, as `[](auto x) {...}` does");
  // It is made into a T here, while what an expression of Eigen refers to may still exist.
  return function(x);
}

template <class T, class Function>
void write_results(Function& function, std::span<const T> x, std::span<T> y) {
  static_assert(std::is_invocable_v<Function&, std::span<const T>, std::span<T>>,
                "ad: the function must take a std::span<const T> and a std::span<T> for any number type T, as "
                "`[](auto x, auto y) {...}` does");
  static_assert(!Active<std::remove_cvref_t<std::invoke_result_t<Function&, std::span<const T>, std::span<T>>>>,
                "ad: the function must write its results to its second argument, but returns a number");
  function(x, y);
}

}  // namespace backplane::ad::detail
