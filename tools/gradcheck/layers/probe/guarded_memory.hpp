// An allocator that exposes memory errors. It fills every buffer, and a guard zone on either side, with one signalling
// NaN: the poison. A copy keeps that NaN, and arithmetic makes it quiet but keeps its payload. So the bits of a result
// tell whether it was never written, or was computed from memory that was never written.
#pragma once

#include <backplane/tensor.hpp>
#include <optional>

namespace backplane::gradcheck {

/// Tensors that are made while one of these lives are guarded. It then puts back the allocator that was set before.
class GuardedMemory {
 public:
  GuardedMemory();
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

 private:
  /// None for the core's own.
  const bp_allocator* previous_;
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

enum class WriteState { written, never_written, from_unwritten };

/// Whether an element of a contiguous tensor holds poison.
/// `index` counts real numbers, of which a complex element has two.
WriteState write_state_of(const Tensor& dense, int64_t index);

}  // namespace backplane::gradcheck
