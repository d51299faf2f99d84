// What can be expected of arithmetic in each floating format.
#pragma once

#include <backplane/dtype.hpp>
#include <backplane/gradcheck/settings.hpp>

namespace backplane::gradcheck {

struct Precision {
  double epsilon;
  /// A relative error below this is never a fault.
  double rtol;
  /// The smallest normal number, and the largest finite one.
  double smallest;
  double largest;
  /// The rounding error, in ulps, that a right computation may gather over a sum or a chain of operations.
  double accumulated_roundings;
  /// A backward is often computed from the output, as 1 - y^2 is for tanh, and then inherits this many of its ulps.
  double output_roundings;

  static Precision of(NumberFormat format);
  static Precision of(DType dtype);

  /// float16 and bfloat16 have too few digits for a ladder of steps: see regression.hpp.
  bool is_half() const { return epsilon > 1e-4; }
  /// The nearest number of the format.
  double round(double value) const {
    return is_half() ? round_to_half(value) : epsilon > 1e-10 ? static_cast<float>(value) : value;
  }

 private:
  double round_to_half(double value) const;
};

inline double rounded(double value, DType dtype) {
  return (float32 | complex64).contains(dtype) ? static_cast<float>(value) : value;
}

}  // namespace backplane::gradcheck
