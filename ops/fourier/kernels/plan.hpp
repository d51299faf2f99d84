// Transforms of one length, in place, with their twiddle factors worked out beforehand.
#pragma once

#include <cstdint>
#include <memory>

namespace backplane::kernels {

/// Any number of threads may run one plan at once.
template <class T>
class FourierPlan {
 public:
  /// From a cache of the plans that were used last, if it is there.
  static std::shared_ptr<FourierPlan> of(int64_t length, bool is_real);

  virtual ~FourierPlan() = default;

  /// Transforms `lanes` lines, which is 1 or a whole SIMD pack. Number i of a line is at `data[i * lanes + lane]`, and
  /// `data` is aligned for that many. A complex element is two numbers. The spectrum of a real line has as many numbers
  /// as the line, because it leaves out the imaginary parts that are always 0: re₀, re₁, im₁, re₂, im₂...
  virtual void run(T* data, int64_t lanes, T scale, bool is_forward) = 0;
};

}  // namespace backplane::kernels
