#pragma once

#include <cstdint>

namespace backplane::formulas {

/// By repeated squaring. Integers wrap around.
template <class T>
T integer_power(T base, uint64_t exponent) {
  T result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) result *= base;
  }
  return result;
}

}  // namespace backplane::formulas
