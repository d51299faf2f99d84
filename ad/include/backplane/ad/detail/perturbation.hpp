// Finds a dual number of one run in the result of another, as when a function keeps one in a static variable.
#pragma once

#include <backplane/ad/detail/serial_number.hpp>
#include <backplane/ad/dual.hpp>
#include <backplane/error.hpp>

namespace backplane::ad::detail {

/// Marks the inputs of one run, in the upper half of the bits that every operation joins with `|` anyway. A mark is 16
/// bits of a serial number followed by their complement, so no mark is contained in another.
class Perturbation {
 public:
  Perturbation() {
    const uint64_t serial = new_serial_number() & 0xFFFF;
    mark_ = (serial << 16 | (serial ^ 0xFFFF)) << 32;
  }

  template <class T>
  [[gnu::always_inline]] T input(T x) const {
    if (!x.is_constant()) x.depends_ |= mark_;
    return x;
  }

  template <class T>
  [[gnu::always_inline]] void require_own(const T& result) const {
    require((marks_of(result) & ~mark_) == 0, ErrorKind::stale_saved_tensor,
            "ad: the result depends on a dual number from another call of the function, an earlier or an enclosing "
            "one. ad::value(x) makes it a constant");
  }

  /// For results that are put together from their tangents.
  template <class Range>
  static void pass_on(const Range& arguments, Range& results) {
    uint64_t marks = 0;
    for (const auto& argument : arguments) marks |= marks_of(argument);
    for (auto& result : results) result.depends_ |= marks;
  }

 private:
  template <class T>
  static uint64_t marks_of(const T& x) {
    return x.depends_ >> 32 << 32;
  }

  uint64_t mark_;
};

}  // namespace backplane::ad::detail
