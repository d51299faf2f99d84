// The cross entropy of each row of a dense matrix of logits, with its gradient.
#pragma once

#include <numeric>

#include "nn/kernels/buffers.hpp"
#include "nn/kernels/columns.hpp"
#include "nn/kernels/parallel_sum.hpp"
#include "nn/kernels/softmax_steps.hpp"

namespace backplane::kernels {

template <class T>
struct CrossEntropyRows {
  int64_t classes;
  double smoothing;
  /// The derivative of the result by one row's loss.
  double weight;

  /// One row's loss. `gradient` is working memory, and ends as the row's gradient if that is wanted.
  double loss(const T* x, int64_t label, T* gradient, bool wants_gradient) const {
    const Segments<T> row{0, classes};
    const simd::Pack<T> row_max = row.max_of(x);
    const double total = first_lane(sum_of_exponentials(row, x, row_max, gradient));
    const double gap = static_cast<double>(first_lane(row_max)) - x[label];
    const double target_term = std::exchange(gradient[label], 0);
    // Where the target dominates, the loss is about the other classes' total, which a subtraction would cancel.
    const double others = 2 * target_term > total ? sum_of_elements(gradient, classes) : total - target_term;
    const double log_total = gap == 0 ? std::log1p(others) : std::log(total);

    const double smoothing_per_class = smoothing / static_cast<double>(classes);
    if (wants_gradient) {
      scale_and_shift<T>(row, gradient, weight / total, -weight * smoothing_per_class, gradient);
      gradient[label] = static_cast<T>(weight * (smoothing - smoothing_per_class - others / total));
    }
    if (smoothing == 0) return log_total + gap;
    const double all_gaps = first_lane(row.sum([&](PackPosition<T> at) { return row_max - at.load(x); }));
    // With a smoothing of 1, an infinite gap must not be multiplied by 0.
    return log_total + (smoothing < 1 ? (1 - smoothing) * gap : 0) + smoothing_per_class * all_gaps;
  }

  /// The same for a pack of transposed rows, whose logits lie `pitch` apart and become their gradients.
  HWY_NOINLINE HWY_FLATTEN simd::Pack<T> losses_of_transposed_rows(T* x, int64_t pitch, int64_t count,
                                                                   simd::Pack<T> label) const {
    using Pack = simd::Pack<T>;
    const auto each_class = [&](const auto& visit) {
      Pack index = 0;
      for (int64_t c = 0; c < classes; ++c, index += 1)
        visit(x + c * pitch, Pack::load(x + c * pitch, count, 0), index == label);
    };
    Pack row_max = -simd::infinity<T>;
    each_class([&](T* /*slot*/, Pack logit, auto /*is_target*/) { row_max = fast_max(logit, row_max); });
    Pack gap = 0;
    Pack all_gaps = 0;
    Pack target_term = 0;
    Pack others = 0;
    each_class([&](T* slot, Pack logit, auto is_target) {
      const Pack term = exp(logit - row_max);
      term.store(slot);
      gap = where(is_target, row_max - logit, gap);
      all_gaps += row_max - logit;
      target_term = where(is_target, term, target_term);
      others += where(is_target, 0, term);
    });
    const Pack total = target_term + others;
    const Pack log_total = log1p(where(gap == 0, others, total - 1));

    const double smoothing_per_class = smoothing / static_cast<double>(classes);
    const auto ignored = label < 0;
    const Pack factor = weight / total;
    const Pack of_target = weight * (smoothing - smoothing_per_class - others / total);
    each_class([&](T* slot, Pack term, auto is_target) {
      where(ignored, 0, where(is_target, of_target, mul_add(term, factor, -weight * smoothing_per_class))).store(slot);
    });
    if (smoothing == 0) return where(ignored, 0, log_total + gap);
    return where(ignored, 0,
                 log_total + ((smoothing < 1 ? (1 - smoothing) * gap : 0) + smoothing_per_class * all_gaps));
  }

  /// Up to TransposedRows::max_rows short rows. `gradients` may be null.
  void short_rows(const T* x, std::span<const int64_t> labels, int64_t ignore_index, T* losses, T* gradients) const {
    const int64_t rows = std::ssize(labels);
    TransposedRows<T> transposed(x, rows, classes);
    std::ranges::transform(labels, losses,
                           [=](int64_t label) { return static_cast<T>(label == ignore_index ? -1 : label); });
    for_each_pack<T>(rows, [&](int64_t i, int64_t count) {
      const auto label = simd::Pack<T>::load(losses + i, count, 0);
      losses_of_transposed_rows(transposed.data() + i, transposed.columns().stride, count, label)
          .store(losses + i, count);
    });
    if (gradients != nullptr) transposed.transpose_back(gradients);
  }

  /// The total of the rows' losses. `losses` and `gradients` are filled if they are defined.
  double run(const Tensor& x, const Tensor& target, int64_t ignore_index, const Tensor& losses,
             const Tensor& gradients) const {
    const T* logits = x.data<T>();
    const auto* labels = target.data<int64_t>();
    T* row_losses = mutable_data_or_null<T>(losses);
    T* row_gradients = mutable_data_or_null<T>(gradients);
    const bool wants_gradients = gradients.defined();
    double total = 0;
    const int64_t grain = grain_for(softmax_work * std::min(classes + 16, default_grain));
    const auto add_short_rows = [&](int64_t begin, int64_t end, double* partial) {
      std::array<T, TransposedRows<T>::max_rows> values;
      for (int64_t i = begin; i < end; i += std::ssize(values)) {
        const int64_t rows = std::min(std::ssize(values), end - i);
        short_rows(logits + i * classes, std::span(labels + i, rows), ignore_index, values.data(),
                   wants_gradients ? row_gradients + i * classes : nullptr);
        if (row_losses != nullptr) std::copy_n(values.data(), rows, row_losses + i);
        *partial = std::accumulate(values.data(), values.data() + rows, *partial);
      }
    };
    if (classes > 0 && TransposedRows<T>::is_worthwhile(target.numel(), classes)) {
      parallel_sum(target.numel(), grain, &total, 1, add_short_rows);
      return total;
    }
    parallel_sum(target.numel(), grain, &total, 1, [&](int64_t begin, int64_t end, double* partial) {
      const Workspace<T> scratch({wants_gradients ? 0 : classes});
      for (int64_t i = begin; i < end; ++i) {
        T* gradient = wants_gradients ? row_gradients + i * classes : scratch.data();
        const bool ignored = labels[i] == ignore_index;
        if (ignored) std::fill_n(gradient, classes, 0);
        const double value = ignored ? 0 : loss(logits + i * classes, labels[i], gradient, wants_gradients);
        if (row_losses != nullptr) row_losses[i] = static_cast<T>(value);
        *partial += value;
      }
    });
    return total;
  }
};

/// Multiplies each row by its factor. Loading part of a pack that was just stored stalls the CPU, so the factors are
/// first expanded to one for each element, and then whole packs are multiplied.
template <class T, class Factor>
HWY_FLATTEN void scale_short_rows(const T* from, Factor factor_of, int64_t begin, int64_t end, int64_t length, T* to) {
  using Pack = simd::Pack<T>;
  constexpr int64_t block_rows = TransposedRows<T>::max_rows;
  std::array<T, block_rows * TransposedRows<T>::max_length + Pack::lanes> factors;
  for (int64_t first = begin; first < end; first += block_rows) {
    const int64_t rows = std::min(block_rows, end - first);
    for (int64_t row = 0; row < rows; ++row) {
      const Pack factor = factor_of(first + row);
      for (int64_t i = 0; i < length; i += Pack::lanes) factor.store(&factors[row * length + i]);
    }
    Segments<T>{first * length, rows * length}.for_each([&](PackPosition<T> at) {
      at.store(to, mul_add(at.load(from), at.in_segment().load(factors.data()), Pack(0)));
    });
  }
}

/// Each row of `gradients` times its upstream gradient, which may be one for all. Ignored rows stay zero.
template <class T>
void scale_counted_rows(const Tensor& gradients, const Tensor& grad, const Tensor& target, int64_t ignore_index,
                        const Tensor& out) {
  const int64_t classes = gradients.size(-1);
  const int64_t step = grad.rank() == 0 ? 0 : 1;
  const T* from = gradients.data<T>();
  const T* factors = grad.data<T>();
  const auto* labels = target.data<int64_t>();
  T* to = out.mutable_data<T>();
  if (step == 0 && std::isfinite(*factors)) {
    if (*factors == 1 && to == from) return;
    return parallel_for(gradients.numel(), default_grain, [&](int64_t begin, int64_t end) {
      scale_and_shift<T>({begin, end - begin}, from, *factors, 0, to);
    });
  }
  const auto factor_of = [=](int64_t row) { return labels[row] == ignore_index ? 1 : factors[row * step]; };
  parallel_for(target.numel(), grain_for(classes), [&](int64_t begin, int64_t end) {
    if (classes <= TransposedRows<T>::max_length) return scale_short_rows(from, factor_of, begin, end, classes, to);
    for (int64_t i = begin; i < end; ++i) scale_and_shift<T>({i * classes, classes}, from, factor_of(i), 0, to);
  });
}

}  // namespace backplane::kernels
