// The forward-backward algorithm over one sequence's paths, with states in SIMD lanes. It works on logarithms, and in
// float64 for either dtype: they grow with the length, and the gradient comes from their differences.
#pragma once

#include <backplane/kernels/math.hpp>

#include "kernels/round_up.hpp"
#include "nn/kernels/buffers.hpp"
#include "sequence/ctc/problem.hpp"

namespace backplane::kernels {

/// A row has a number for each state, and then impossible ones to the end of a pack. It has two more on either side, so
/// that every state has neighbours.
template <class T>
class CtcLattice {
 public:
  /// The sequence's log_probs are rows that are `pitch` apart. Only with `keeps_rows` is there a gradient.
  CtcLattice(const CtcSequence& sequence, const T* log_probs, int64_t pitch, bool keeps_rows)
      : sequence_(sequence),
        log_probs_(log_probs),
        pitch_(pitch),
        width_(round_up(sequence.states(), Pack::lanes)),
        rows_(keeps_rows ? sequence.steps + 2 : 2),
        alphas_({rows_, margin + width_ + margin}),
        emissions_(width_, impossible),
        skips_(width_ + margin) {
    std::fill_n(alphas_.data(), rows_ * (margin + width_ + margin), impossible);
    for (int64_t s = 0; s < std::ssize(skips_); ++s) skips_[s] = sequence.may_skip_to(s) ? 0 : impossible;
    // Starting before the first step in the first state, and ending after the last step in the last state, is the same
    // as starting and ending in either of two.
    alpha(-1)[0] = 0;
    for (int64_t step = 0; step <= sequence.steps; ++step) advance(step);
    log_total_ = alpha(sequence.steps)[sequence.states() - 1];
  }

  double loss() const { return 0 - log_total_; }

  /// Writes `factor` times the loss's gradient to `grad`, which has the layout of log_probs and starts as zeros. That
  /// of one class at one step is minus the share of the paths that pass through it.
  void write_gradient(double factor, int64_t classes, T* grad) {
    std::vector<double> later(width_ + margin, impossible);
    std::vector<double> shares(width_);
    std::vector<double> by_class(classes);
    later[sequence_.states() - 1] = 0;
    for (int64_t step = sequence_.steps - 1; step >= 0; --step) {
      retreat(step, later.data(), shares.data());
      for (int64_t s = 0; s < sequence_.states(); ++s) by_class[sequence_.classes[s]] += shares[s];
      for (const int64_t each : sequence_.classes)
        grad[step * pitch_ + each] = static_cast<T>(-factor * by_class[each]);
      for (const int64_t each : sequence_.classes) by_class[each] = 0;
    }
  }

 private:
  using Pack = simd::Pack<double>;
  static constexpr double impossible = -simd::infinity<double>;
  static constexpr int64_t margin = 2;

  /// For each state, the log probability of the paths' beginnings that are there at this step.
  double* alpha(int64_t step) const {
    return alphas_.data() + (step + 1) % rows_ * (margin + width_ + margin) + margin;
  }

  /// log(exp(a) + exp(b) + exp(c)), where c counts only if `skip` is 0.
  static HWY_INLINE Pack log_of_sum(Pack a, Pack b, Pack c, Pack skip) {
    c = where(skip == 0, c, impossible);
    const Pack top = fast_max(fast_max(a, b), c);
    const Pack shift = where(top == impossible, 0, top);
    return log(exp(a - shift) + exp(b - shift) + exp(c - shift)) + shift;
  }

  /// The step after the last one emits nothing.
  void read_emissions(int64_t step) {
    for (int64_t s = 0; s < sequence_.states(); ++s)
      emissions_[s] = step < sequence_.steps ? log_probs_[step * pitch_ + sequence_.classes[s]] : 0;
  }

  HWY_FLATTEN void advance(int64_t step) {
    read_emissions(step);
    const double* from = alpha(step - 1);
    double* to = alpha(step);
    for (int64_t s = 0; s < width_; s += Pack::lanes) {
      const Pack arrived =
          log_of_sum(Pack::load(from + s), Pack::load(from + s - 1), Pack::load(from + s - 2), Pack::load(&skips_[s]));
      (arrived + Pack::load(&emissions_[s])).store(to + s);
    }
  }

  /// `later` has, for each state, the log probability of the paths' ends that are there at the next step. It is moved
  /// back to this step, and `shares` gets each state's share of all paths.
  HWY_FLATTEN void retreat(int64_t step, double* later, double* shares) {
    read_emissions(step);
    const double* before = alpha(step);
    for (int64_t s = 0; s < width_; s += Pack::lanes) {
      const Pack after = log_of_sum(Pack::load(later + s), Pack::load(later + s + 1), Pack::load(later + s + 2),
                                    Pack::load(&skips_[s + 2]));
      exp(Pack::load(before + s) + after - log_total_).store(shares + s);
      (after + Pack::load(&emissions_[s])).store(later + s);
    }
  }

  const CtcSequence& sequence_;
  const T* log_probs_;
  int64_t pitch_;
  int64_t width_;
  int64_t rows_;
  Workspace<double> alphas_;
  std::vector<double> emissions_;
  /// 0 at the states that a path may skip to.
  std::vector<double> skips_;
  double log_total_;
};

}  // namespace backplane::kernels
