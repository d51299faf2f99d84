// Reading a tensor of any layout as dense chunks.
#pragma once

#include <backplane/tensor.hpp>

#include "kernels/strided_blocks.hpp"

namespace backplane::kernels {

/// Small enough for every operand's chunk to stay in the first-level cache.
inline constexpr int64_t chunk_length = 1024;

/// Sets `count` elements of `to` to the one at `from`.
void repeat_element(DType dtype, void* to, const void* from, int64_t count);

/// Reads a tensor, broadcast to a shape that is not empty, forwards in row-major order. It hands out the tensor's own
/// memory where that is dense, and else gathers. Each thread needs its own.
class ChunkReader {
 public:
  ChunkReader(const Tensor& tensor, Dims shape);

  /// The most elements that the next read may take. Call it before each one.
  int64_t max_count_at(int64_t begin);
  /// Valid until the next call.
  const void* read(int64_t begin, int64_t count);

 private:
  /// A broadcast layout that repeats after at most this many elements is gathered only once.
  static constexpr int64_t max_period = 256;

  enum class Method { dense, periodic, run_by_run, gathered };

  ChunkReader(const Tensor& tensor, Dims shape, Dims strides);

  void gather(int64_t begin, int64_t count);
  void enter_run(int64_t position);
  const std::byte* transposed_run(int64_t row, const std::byte* start);

  const std::byte* data_;
  DType dtype_;
  int64_t element_size_;
  StridedBlocks blocks_;
  int64_t period_;
  Method method_ = Method::gathered;

  // The current run, for run_by_run.
  const std::byte* run_ = nullptr;
  int64_t run_step_ = 0;
  int64_t run_begin_ = 0;
  int64_t run_end_ = 0;

  // In a transposed tensor, neighbouring runs share cache lines. Such runs are copied here together, as dense rows.
  Tensor transposed_;
  int64_t transposed_begin_ = 0;
  int64_t transposed_end_ = 0;

  alignas(64) std::array<std::byte, (chunk_length + max_period) * sizeof(double)> buffer_;
};

}  // namespace backplane::kernels
