#include "kernels/chunk_reader.hpp"

#include <backplane/create.hpp>

#include "kernels/gather.hpp"
#include "kernels/round_up.hpp"
#include "kernels/transposed_copy.hpp"

namespace backplane::kernels {
namespace {

constexpr int64_t cache_line = 64;
/// Shorter runs are gathered, since a call of the loop for each would cost more than the copy.
constexpr int64_t min_direct_run = 128;

/// Runs `body.template operator()<T>()` with a T that can move the elements of a dtype.
template <class Body>
void dispatch_storage(DType dtype, const Body& body) {
  if (dtype == boolean) return body.template operator()<uint8_t>();
  dispatch_numeric(dtype, body);
}

void copy_strided(DType dtype, void* to, const void* from, int64_t step, int64_t count) {
  dispatch_storage(dtype, [&]<class T> { gather_run(static_cast<T*>(to), static_cast<const T*>(from), step, count); });
}

/// The number of elements after which a broadcast layout repeats itself.
int64_t period_of(Dims shape, Dims strides) {
  int64_t dim = 0;
  while (dim < shape.rank() && strides[dim] == 0) ++dim;
  return shape.from(dim).product();
}

}  // namespace

void repeat_element(DType dtype, void* to, const void* from, int64_t count) { copy_strided(dtype, to, from, 0, count); }

ChunkReader::ChunkReader(const Tensor& tensor, Dims shape)
    : ChunkReader(tensor, shape, broadcast_strides(tensor.shape(), tensor.strides(), shape.rank())) {}

ChunkReader::ChunkReader(const Tensor& tensor, Dims shape, Dims strides)
    : data_(static_cast<const std::byte*>(tensor.raw_data())),
      dtype_(tensor.dtype()),
      element_size_(static_cast<int64_t>(element_size(dtype_))),
      blocks_(shape, strides),
      period_(period_of(shape, strides)) {
  const int64_t count = shape.product();
  if (blocks_.step() == 1 && blocks_.run_length() == count) {
    method_ = Method::dense;
  } else if (period_ <= max_period) {
    method_ = Method::periodic;
    gather(0, std::min(chunk_length + period_ - 1, count));
  } else if (blocks_.run_length() >= min_direct_run) {
    method_ = Method::run_by_run;
  }
}

int64_t ChunkReader::max_count_at(int64_t begin) {
  if (method_ != Method::run_by_run) return chunk_length;
  if (begin >= run_end_) enter_run(begin);
  return std::min(chunk_length, run_end_ - begin);
}

const void* ChunkReader::read(int64_t begin, int64_t count) {
  if (method_ == Method::dense) return data_ + begin * element_size_;
  if (method_ == Method::periodic) return buffer_.data() + (period_ == 1 ? 0 : begin % period_ * element_size_);
  if (method_ == Method::gathered) {
    gather(begin, count);
  } else if (run_step_ != 0) {
    const std::byte* from = run_ + (begin - run_begin_) * run_step_ * element_size_;
    if (run_step_ == 1) return from;
    copy_strided(dtype_, buffer_.data(), from, run_step_, count);
  }
  return buffer_.data();
}

void ChunkReader::gather(int64_t begin, int64_t count) {
  dispatch_storage(dtype_, [&]<class T> {
    kernels::gather(reinterpret_cast<T*>(buffer_.data()), reinterpret_cast<const T*>(data_), blocks_, begin,
                    begin + count);
  });
}

void ChunkReader::enter_run(int64_t position) {
  const int64_t row = position / blocks_.run_length();
  run_begin_ = row * blocks_.run_length();
  run_end_ = run_begin_ + blocks_.run_length();
  run_step_ = blocks_.step();
  blocks_.for_each(run_begin_, run_begin_ + 1,
                   [&](int64_t offset, auto... /*sizes*/) { run_ = data_ + offset * element_size_; });
  if (run_step_ == 0) {
    repeat_element(dtype_, buffer_.data(), run_, std::min(chunk_length, blocks_.run_length()));
  } else if (blocks_.row_step() == 1 && blocks_.block_rows() > 1 &&
             std::abs(run_step_) * element_size_ >= cache_line / 2) {
    run_ = transposed_run(row, run_);
    run_step_ = 1;
  }
}

const std::byte* ChunkReader::transposed_run(int64_t row, const std::byte* start) {
  const int64_t per_line = cache_line / element_size_;
  // The CPU fetches cache lines in pairs.
  const int64_t max_rows = 2 * per_line;
  // An odd number of cache lines, so that the rows map to different sets of the cache.
  const int64_t pitch = (divide_up(blocks_.run_length(), per_line) | 1) * per_line;
  if (!transposed_.defined()) transposed_ = empty({std::min(max_rows, blocks_.block_rows()), pitch}, dtype_);
  auto* transposed = static_cast<std::byte*>(transposed_.raw_mutable_data());
  if (row >= transposed_end_) {
    const int64_t rows = std::min(max_rows, blocks_.block_rows() - row % blocks_.block_rows());
    transposed_begin_ = row;
    transposed_end_ = row + rows;
    dispatch_storage(dtype_, [&]<class T> {
      copy_transposed(reinterpret_cast<T*>(transposed), pitch, reinterpret_cast<const T*>(start), blocks_.step(),
                      blocks_.run_length(), rows);
    });
  }
  return transposed + (row - transposed_begin_) * pitch * element_size_;
}

}  // namespace backplane::kernels
