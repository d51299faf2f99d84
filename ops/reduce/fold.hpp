// The loop of every reduction. A rule is compiled into two dense kernels for each dtype; dims, strides and threads are
// handled once, around them. Floats are widened as they are loaded, which costs less than fetching them does, so that
// float32 results neither drift nor overflow on the way.
#pragma once

#include "kernels/wide.hpp"
#include "reduce/reduction.hpp"

namespace backplane::kernels {

/// What a rule's term may depend on, besides the element.
struct FoldContext {
  /// One for each total.
  const double* anchors;
  double parameter;
};

/// `Total` is double for floating elements, else int64_t.
template <class Total>
struct FoldKernels {
  Total identity;
  Total (*combine)(Total, Total);
  /// The total of `count` adjacent elements.
  Total (*along)(const void* in, int64_t count, FoldContext context);
  /// Takes `rows` rows of `width` adjacent elements into as many totals, which have room for whole packs.
  void (*across)(Total* totals, const void* in, int64_t row_stride, int64_t rows, int64_t width, FoldContext context);
};

struct FoldOptions {
  /// The result's; by default that of x.
  std::optional<DType> dtype = {};
  /// Floating totals are divided by it.
  double divisor = 1;
  /// A dense float64 tensor with an element for each result, for a rule whose term takes one.
  Tensor anchors = {};
  double parameter = 0;
};

template <class Total>
Tensor run_fold(const FoldKernels<Total>& kernels, const Tensor& x, const Reduction& reduction,
                const FoldOptions& options);

namespace folding {

template <class T>
HWY_INLINE void prefetch_ahead(const T* from, std::size_t count) {
  constexpr std::size_t per_cache_line = 64 / sizeof(T);
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; i += per_cache_line) simd::prefetch_ahead(from + i);
}

template <class Rule>
concept Anchored = requires(Wide x) { Rule::term(x, x, 0.0); };

template <class Rule>
HWY_INLINE Wide term(Wide x, Wide anchor, double parameter) {
  if constexpr (Anchored<Rule>) {
    return Rule::term(x, anchor, parameter);
  } else {
    return Rule::term(x);
  }
}

template <class Rule, class T>
double floats_along(const void* elements, int64_t count, FoldContext context) {
  constexpr int64_t lanes = Wide::lanes;
  const auto* in = static_cast<const T*>(elements);
  const Wide anchor = Anchored<Rule> ? *context.anchors : 0;
  const Wide identity = Rule::template identity<double>;
  const auto term_at = [&](int64_t i) { return term<Rule>(load_wide(in + i), anchor, context.parameter); };
  Wide total = identity;
  int64_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    prefetch_ahead(in + i, 4 * lanes);
    total = Rule::combine(total, Rule::combine(Rule::combine(term_at(i), term_at(i + lanes)),
                                               Rule::combine(term_at(i + 2 * lanes), term_at(i + 3 * lanes))));
  }
  for (; i < count; i += lanes) {
    const Wide x = count - i >= lanes ? load_wide(in + i) : load_wide(in + i, count - i);
    total = Rule::combine(total, where(Wide::first(count - i), term<Rule>(x, anchor, context.parameter), identity));
  }
  return Rule::combine_lanes(total);
}

template <class Rule, class T>
void floats_across(double* totals, const void* elements, int64_t row_stride, int64_t rows, int64_t width,
                   FoldContext context) {
  constexpr int64_t lanes = Wide::lanes;
  const auto* in = static_cast<const T*>(elements);
  const auto anchor_at = [&](int64_t column) {
    return Anchored<Rule> ? Wide::load(context.anchors + column) : Wide(0);
  };
  // Four rows at a time while there are whole packs of them, and the ragged edges down each column.
  const int64_t whole_rows = rows / 4 * 4;
  const int64_t whole_width = width / lanes * lanes;
  for (int64_t row = 0; row < whole_rows && whole_width > 0; row += 4) {
    for (int64_t column = 0; column < whole_width; column += lanes) {
      const Wide anchor = anchor_at(column);
      const auto term_at = [&](int64_t i) {
        return term<Rule>(load_wide(in + (row + i) * row_stride + column), anchor, context.parameter);
      };
      const Wide block = Rule::combine(Rule::combine(term_at(0), term_at(1)), Rule::combine(term_at(2), term_at(3)));
      Rule::combine(Wide::load(totals + column), block).store(totals + column);
    }
  }
  for (int64_t column = whole_rows == rows ? whole_width : 0; column < width; column += lanes) {
    const Wide anchor = anchor_at(column);
    Wide total = Rule::template identity<double>;
    for (int64_t row = column < whole_width ? whole_rows : 0; row < rows; ++row) {
      const T* from = in + row * row_stride + column;
      const Wide x = column < whole_width ? load_wide(from) : load_wide(from, width - column);
      total = Rule::combine(total, term<Rule>(x, anchor, context.parameter));
    }
    Rule::combine(Wide::load(totals + column), total).store(totals + column);
  }
}

template <class Rule, class T>
void integers_across(int64_t* totals, const void* elements, int64_t row_stride, int64_t rows, int64_t width,
                     FoldContext /*context*/) {
  for (int64_t row = 0; row < rows; ++row) {
    const T* in = static_cast<const T*>(elements) + row * row_stride;
#pragma omp simd
    for (int64_t i = 0; i < width; ++i) totals[i] = Rule::combine(totals[i], Rule::term(int64_t{in[i]}));
  }
}

/// A long run is folded as the rows of a narrow matrix, which vectorises.
template <class Rule, class T>
int64_t integers_along(const void* elements, int64_t count, FoldContext context) {
  constexpr int64_t width = 64;
  const auto* in = static_cast<const T*>(elements);
  int64_t total = Rule::template identity<int64_t>;
  if (count >= width) {
    std::array<int64_t, width> totals;
    totals.fill(total);
    integers_across<Rule, T>(totals.data(), in, width, count / width, width, context);
    for (const int64_t part : totals) total = Rule::combine(total, part);
  }
  for (int64_t i = count / width * width; i < count; ++i) total = Rule::combine(total, Rule::term(int64_t{in[i]}));
  return total;
}

}  // namespace folding

// A rule has `identity<Total>`, `combine` of two values and `combine_lanes` of a pack, from one of the bases below. Its
// `term(x)` or `term(x, anchor, parameter)` is what an element brings. Values are packs, or int64_t for integers.

struct SumRule {
  template <class Total>
  static constexpr Total identity = 0;
  static auto term(auto x) { return x; }
  static auto combine(auto a, auto b) { return a + b; }
  static double combine_lanes(Wide totals) { return sum_of_lanes(totals); }
};

template <bool Largest>
struct ExtremeRule {
  template <class Total>
  static constexpr Total identity =
      std::is_integral_v<Total> ? (Largest ? std::numeric_limits<Total>::lowest() : std::numeric_limits<Total>::max())
                                : (Largest ? -simd::infinity<Total> : simd::infinity<Total>);
  static auto term(auto x) { return x; }
  static int64_t combine(int64_t a, int64_t b) { return Largest ? std::max(a, b) : std::min(a, b); }
  static Wide combine(Wide a, Wide b) { return Largest ? maximum(a, b) : minimum(a, b); }
  static double combine_lanes(Wide totals) {
    if (any(isnan(totals))) return simd::not_a_number<double>;
    return Largest ? fast_max_of_lanes(totals) : fast_min_of_lanes(totals);
  }
};

struct CountNonzeroRule : SumRule {
  static int64_t term(int64_t x) { return x != 0 ? 1 : 0; }
  static Wide term(Wide x) { return where(x == 0, Wide(0), Wide(1)); }
};

/// Reduces a floating tensor.
template <class Rule>
Tensor fold_floats(const Tensor& x, const Reduction& reduction, const FoldOptions& options = {}) {
  const auto combine = [](double a, double b) { return simd::hn::GetLane(Rule::combine(Wide(a), Wide(b)).raw); };
  const bool single = x.dtype() == float32;
  const FoldKernels<double> kernels{
      Rule::template identity<double>, combine,
      single ? folding::floats_along<Rule, float> : folding::floats_along<Rule, double>,
      single ? folding::floats_across<Rule, float> : folding::floats_across<Rule, double>};
  return run_fold(kernels, x, reduction, options);
}

/// Reduces a tensor of any dtype.
template <class Rule>
Tensor fold(const Tensor& x, const Reduction& reduction, const FoldOptions& options = {}) {
  if (is_floating(x.dtype())) return fold_floats<Rule>(x, reduction, options);
  // Loops that load bools are not vectorised; those that load bytes are.
  const bool bytes = x.dtype() == boolean;
  const FoldKernels<int64_t> kernels{
      Rule::template identity<int64_t>, [](int64_t a, int64_t b) { return Rule::combine(a, b); },
      bytes ? folding::integers_along<Rule, uint8_t> : folding::integers_along<Rule, int64_t>,
      bytes ? folding::integers_across<Rule, uint8_t> : folding::integers_across<Rule, int64_t>};
  return run_fold(kernels, x, reduction, options);
}

}  // namespace backplane::kernels
