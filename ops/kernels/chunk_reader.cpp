#include "kernels/chunk_reader.hpp"

#include <backplane/create.hpp>

namespace backplane::kernels {
namespace {

constexpr int64_t cache_line = 64;
/// Shorter runs are gathered, since a call of the loop for each would cost more than the copy.
constexpr int64_t long_run = 128;

/// Runs `body.template operator()<T>()` with a T that can move the elements of a dtype.
template <class Body>
void dispatch_storage(DType dtype, const Body& body) {
  if (dtype == boolean) return body.template operator()<uint8_t>();
  dispatch_numeric(dtype, body);
}

template <class T>
void copy_strided(T* to, const T* from, int64_t step, int64_t count) {
  if (step == 0) {
    const T value = *from;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) to[i] = value;
  } else if (step == 1 && count >= 8) {
    std::copy_n(from, count, to);
  } else {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) to[i] = from[i * step];
  }
}

void copy_strided(DType dtype, void* to, const void* from, int64_t step, int64_t count) {
  dispatch_storage(dtype,
                   [&]<class T> { copy_strided(static_cast<T*>(to), static_cast<const T*>(from), step, count); });
}

/// Turns `columns` stretches of `rows` elements, which lie `step` apart, into rows that lie `pitch` apart.
template <class T>
void transpose_band(T* to, int64_t pitch, const T* from, int64_t step, int64_t rows, int64_t columns) {
  // The CPU does not foresee jumps this long.
  constexpr int64_t ahead = 16;
  for (int64_t column = 0; column < columns; ++column) {
    const T* later = from + std::min(column + ahead, columns - 1) * step;
    __builtin_prefetch(later);
    __builtin_prefetch(later + rows - 1);
#pragma GCC unroll 8
    for (int64_t row = 0; row < rows; ++row) to[row * pitch + column] = from[column * step + row];
  }
}

/// The number of elements after which a broadcast layout repeats itself.
int64_t period_of(Dims shape, Dims strides) {
  int64_t dim = 0;
  while (dim < shape.rank() && strides[dim] == 0) ++dim;
  return shape.from(dim).product();
}

/// The size of the dim just outside the runs if its elements are neighbours in memory, else 0.
int64_t count_interleaved(Dims shape, Dims strides, int64_t run_length) {
  int64_t inside = 1;
  for (int64_t dim = shape.rank() - 1; dim >= 0; inside *= shape[dim--]) {
    if (inside == run_length && shape[dim] > 1) return strides[dim] == 1 ? shape[dim] : 0;
  }
  return 0;
}

Shape strides_in(Dims shape, const Tensor& tensor) {
  return broadcast_strides(tensor.shape(), tensor.strides(), shape.rank());
}

}  // namespace

void repeat_element(DType dtype, void* to, const void* from, int64_t count) { copy_strided(dtype, to, from, 0, count); }

ChunkReader::ChunkReader(const Tensor& tensor, Dims shape)
    : data_(static_cast<const std::byte*>(tensor.raw_data())),
      dtype_(tensor.dtype()),
      size_(static_cast<int64_t>(element_size(dtype_))),
      runs_(shape, {strides_in(shape, tensor)}) {
  const int64_t step = runs_.steps()[0];
  if (step == 1 && runs_.run_length() == runs_.count()) {
    method_ = Method::dense;
    return;
  }
  const Shape strides = strides_in(shape, tensor);
  period_ = period_of(shape, strides);
  if (period_ <= longest_period) {
    method_ = Method::periodic;
    gather(0, std::min(chunk_length + period_ - 1, runs_.count()));
  } else if (runs_.run_length() >= long_run) {
    method_ = Method::run_by_run;
    if (std::abs(step) * size_ >= cache_line / 2)
      interleaved_runs_ = count_interleaved(shape, strides, runs_.run_length());
  }
}

int64_t ChunkReader::room_at(int64_t begin) {
  if (method_ != Method::run_by_run) return chunk_length;
  if (begin >= run_end_) enter_run(begin);
  return std::min(chunk_length, run_end_ - begin);
}

const void* ChunkReader::read(int64_t begin, int64_t count) {
  if (method_ == Method::dense) return data_ + begin * size_;
  if (method_ == Method::periodic) return buffer_.data() + (period_ == 1 ? 0 : begin % period_ * size_);
  if (method_ == Method::gathered) {
    gather(begin, count);
  } else if (run_step_ != 0) {
    const std::byte* from = run_ + (begin - run_begin_) * run_step_ * size_;
    if (run_step_ == 1) return from;
    copy_strided(dtype_, buffer_.data(), from, run_step_, count);
  }
  return buffer_.data();
}

void ChunkReader::gather(int64_t begin, int64_t count) {
  dispatch_storage(dtype_, [&]<class T> {
    auto* next = reinterpret_cast<T*>(buffer_.data());
    runs_.for_each(begin, begin + count, [&](const auto& at, int64_t length) {
      copy_strided(next, reinterpret_cast<const T*>(data_) + at[0], runs_.steps()[0], length);
      next += length;
    });
  });
}

void ChunkReader::enter_run(int64_t position) {
  const int64_t row = position / runs_.run_length();
  run_begin_ = row * runs_.run_length();
  run_end_ = run_begin_ + runs_.run_length();
  run_step_ = runs_.steps()[0];
  runs_.for_each(run_begin_, run_begin_ + 1, [&](const auto& at, int64_t /*one*/) { run_ = data_ + at[0] * size_; });
  if (run_step_ == 0) {
    repeat_element(dtype_, buffer_.data(), run_, std::min(chunk_length, runs_.run_length()));
  } else if (interleaved_runs_ > 0) {
    run_ = row_of_band(row, run_);
    run_step_ = 1;
  }
}

const std::byte* ChunkReader::row_of_band(int64_t row, const std::byte* start) {
  const int64_t per_line = cache_line / size_;
  // An odd number of cache lines, so that the rows do not compete for the same place in the cache.
  const int64_t pitch = (((runs_.run_length() + per_line - 1) / per_line) | 1) * per_line;
  if (!band_.defined()) band_ = empty({std::min(per_line, interleaved_runs_), pitch}, dtype_);
  auto* band = static_cast<std::byte*>(band_.raw_mutable_data());
  if (row >= band_end_) {
    const int64_t rows = std::min(per_line, interleaved_runs_ - row % interleaved_runs_);
    band_begin_ = row;
    band_end_ = row + rows;
    dispatch_storage(dtype_, [&]<class T> {
      transpose_band(reinterpret_cast<T*>(band), pitch, reinterpret_cast<const T*>(start), runs_.steps()[0], rows,
                     runs_.run_length());
    });
  }
  return band + (row - band_begin_) * pitch * size_;
}

}  // namespace backplane::kernels
