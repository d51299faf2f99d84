// An allocator that shows what operators do wrong with memory. Every buffer starts full of one signalling NaN and
// lies between zones of the same. Copying keeps that NaN as it is, and arithmetic makes it quiet but keeps its
// payload: so a result tells whether it was never written, or was computed from something never written.
#pragma once

#include <backplane/tensor.hpp>
#include <optional>

namespace backplane::gradcheck {

/// Tensors that are made while one of these lives are guarded.
class GuardedMemory {
 public:
  GuardedMemory();
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();
};

struct Overrun {
  const void* buffer;
  int64_t elements;
  /// How many elements beyond the end the damage reaches; negative if it is before the start.
  int64_t reach;
};

enum class Buffers : bool { freed, freed_and_live };

/// The first write outside a buffer since the last call.
std::optional<Overrun> take_overrun(Buffers inspect);
int64_t live_buffers();

enum class Origin { written, never_written, from_unwritten };

/// Where an element of a dense tensor came from.
Origin origin_of(const Tensor& dense, int64_t element);

}  // namespace backplane::gradcheck
