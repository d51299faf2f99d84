#pragma once

#include "operators/implementation.hpp"
#include "tensor/tensor.hpp"

namespace backplane::core {

/// A running hash, which shows whether two runs of a function saw the same values.
class Digest {
 public:
  void add(const Implementation& op);
  /// Its dtype, shape and elements, whatever its strides. It may be null.
  void add(const bp_tensor* handle);
  uint64_t value() const { return value_; }

 private:
  void add_bytes(const void* bytes, std::size_t count);

  uint64_t value_ = 0;
};

}  // namespace backplane::core
