#pragma once

#include <backplane/shape.hpp>

namespace backplane::kernels {

/// Some of a tensor's dims.
class DimSet {
 public:
  static DimSet every() { return DimSet(~uint64_t{0}); }
  /// Refuses a dim that is out of range or listed twice.
  static DimSet of(Dims dims, int64_t rank) {
    DimSet set(0);
    for (const int64_t given : dims) {
      const int64_t dim = normalize_dim(given, rank);
      require(!set.contains(dim), "dim ", dim, " appears more than once in ", dims);
      set.bits_ |= uint64_t{1} << dim;
    }
    return set;
  }

  bool contains(int64_t dim) const { return (bits_ >> dim & 1) != 0; }

 private:
  explicit DimSet(uint64_t bits) : bits_(bits) {}

  uint64_t bits_;
};

}  // namespace backplane::kernels
