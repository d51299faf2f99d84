#include "tensor/kernels.hpp"

#include <backplane/parallel.hpp>
#include <backplane/strided.hpp>
#include <cstring>
#include <functional>
#include <numeric>
#include <vector>

#include "tensor/transposed_copy.hpp"

namespace backplane::core {
namespace {

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, int64_t> && std::is_floating_point_v<From>) {
    // C++ leaves the rest undefined; this is what x86 and so NumPy give.
    return value >= From(-0x1p63) && value < From(0x1p63) ? static_cast<int64_t>(value) : INT64_MIN;
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
T plus(T a, T b) {
  if constexpr (std::is_same_v<T, int64_t>) {
    return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  } else {
    return static_cast<T>(a + b);
  }
}

/// Calls visit(offsets, steps, count) on the host's threads, for runs that cover the shape.
template <std::size_t N, class Visit>
void for_each_run(Dims shape, const std::array<Dims, N>& strides, const Visit& visit) {
  constexpr int64_t short_run = 12;
  constexpr int64_t rows_together = 128;
  const StridedRuns<N> runs(shape, strides);
  const int64_t length = runs.run_length();
  if (length >= short_run || runs.count() < rows_together * short_run) {
    return parallel_for(runs.count(), default_grain, [&](int64_t begin, int64_t end) {
      runs.for_each(begin, end, [&](const auto& at, int64_t count) { visit(at, runs.steps(), count); });
    });
  }
  // Short runs are walked down their columns, where the loop is long.
  int64_t rank = shape.rank();
  for (int64_t inside = 1; inside < length;) inside *= shape[--rank];
  const StridedRuns<N> starts(shape.first(rank), strides);
  parallel_for(starts.count(), grain_for(length), [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += rows_together) {
      starts.for_each(begin, std::min(begin + rows_together, end), [&](auto at, int64_t rows) {
        for (int64_t column = 0; column < length; ++column) {
          visit(at, starts.steps(), rows);
          for (std::size_t k = 0; k < N; ++k) at[k] += runs.steps()[k];
        }
      });
    }
  });
}

template <class To, class From>
void copy_run(To* out, int64_t out_step, const From* in, int64_t in_step, int64_t count) {
  if (out_step == 1 && in_step == 1) {
    for (int64_t i = 0; i < count; ++i) out[i] = convert<To>(in[i]);
  } else if (out_step == 1 && in_step == 0) {
    std::fill_n(out, count, convert<To>(*in));
  } else {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) out[i * out_step] = convert<To>(in[i * in_step]);
  }
}

/// Fills short dense rows with one number each, as the gradient of their sums does. Whole vectors are stored, and what
/// they spill is overwritten by the rows that follow.
template <class T>
void fill_short_rows(T* out, int64_t length, const T* in, int64_t in_step, int64_t rows) {
  constexpr int64_t vector = 16 / sizeof(T);
  int64_t row = 0;
  for (; (rows - row - 1) * length >= vector; ++row) {
    std::array<T, vector> values;
    values.fill(in[row * in_step]);
    for (int64_t i = 0; i < length; i += vector) std::memcpy(out + row * length + i, values.data(), sizeof values);
  }
  for (; row < rows; ++row) std::fill_n(out + row * length, length, in[row * in_step]);
}

/// Fills dense rows with copies of one, as the gradient of the columns' sums does: ever more of them at a time.
template <class T>
void repeat_short_row(T* out, int64_t length, const T* in, int64_t in_step, int64_t rows) {
  constexpr int64_t most_rows = 256;
  copy_run(out, 1, in, in_step, length);
  for (int64_t done = 1, more = 0; done < rows; done += more) {
    more = std::min({done, most_rows, rows - done});
    std::copy_n(out, more * length, out + done * length);
  }
}

bool try_filling_short_rows(const TensorImpl& target, const TensorImpl& source) {
  constexpr int64_t longest = 32;
  const int64_t last = target.rank - 1;
  if (last < 1 || target.numel < longest * longest || target.dtype != source.dtype || !target.is_contiguous())
    return false;
  const int64_t length = target.shape[last];
  if (length < 2 || length > longest || (source.strides[last] == 0) == (source.strides[last - 1] == 0)) return false;
  const StridedRuns<2> rows(target.dims().first(last), {target.steps(), source.steps()});
  const bool repeats_row = source.strides[last] != 0;
  if (repeats_row && (rows.steps()[1] != 0 || rows.run_length() < longest)) return false;
  const int64_t in_step = repeats_row ? source.strides[last] : rows.steps()[1];
  dispatch(target.type(), [&]<class T> {
    const auto fill = repeats_row ? repeat_short_row<T> : fill_short_rows<T>;
    parallel_for(rows.count(), grain_for(length), [&](int64_t begin, int64_t end) {
      rows.for_each(begin, end, [&](const auto& at, int64_t count) {
        fill(static_cast<T*>(target.data) + at[0], length, static_cast<const T*>(source.data) + at[1], in_step, count);
      });
    });
  });
  return true;
}

void copy_elements(const TensorImpl& target, const TensorImpl& source) {
  if (try_transposed_copy(target, source) || try_filling_short_rows(target, source)) return;
  dispatch(target.type(), [&]<class To> {
    dispatch(source.type(), [&]<class From> {
      auto* out = static_cast<To*>(target.data);
      const auto* in = static_cast<const From*>(source.data);
      for_each_run<2>(target.dims(), {target.steps(), source.steps()},
                      [&](const auto& at, const auto& steps, int64_t count) {
                        copy_run(out + at[0], steps[0], in + at[1], steps[1], count);
                      });
    });
  });
}

template <class T>
void add_run(T* out, const T* a, const T* b, const std::array<int64_t, 3>& steps, int64_t count) {
  if (steps == std::array<int64_t, 3>{1, 1, 1}) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) out[i] = plus(a[i], b[i]);
  } else if (steps[0] == 1 && steps[1] + steps[2] == 1 && steps[1] * steps[2] == 0) {
    // The gradient of a sum or a mean is one number.
    const T* dense = steps[1] == 1 ? a : b;
    const T number = steps[1] == 1 ? *b : *a;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) out[i] = plus(dense[i], number);
  } else {
    for (int64_t i = 0; i < count; ++i) out[i * steps[0]] = plus(a[i * steps[1]], b[i * steps[2]]);
  }
}

/// A dense copy of `source`, if it is transposed against `target` and there is memory for one.
TensorRef untransposed(const TensorImpl& target, const TensorImpl& source) noexcept {
  try {
    return is_transposed(target, source) ? dense_copy(source, source.type()) : nullptr;
  } catch (const std::exception&) {
    return nullptr;
  }
}

template <class Sum, class T>
Sum sum_run(const T* in, int64_t step, int64_t count) {
  constexpr int64_t width = 8;
  std::array<Sum, width> partial{};
  int64_t i = 0;
  for (; step == 1 && i + width <= count; i += width) {
    for (int64_t lane = 0; lane < width; ++lane) partial[lane] = plus<Sum>(partial[lane], in[i + lane]);
  }
  for (; i < count; ++i) partial[i % width] = plus<Sum>(partial[i % width], in[i * step]);
  return std::accumulate(partial.begin(), partial.end(), Sum{}, plus<Sum>);
}

/// Floats add up in double, so that a long sum does not stall at 2^24.
template <class T>
void sum_elements(const TensorImpl& target, const TensorImpl& source) {
  using Sum = std::conditional_t<std::is_floating_point_v<T>, double, int64_t>;
  const Shape spread = broadcast_strides(target.dims(), target.steps(), source.rank);
  const StridedRuns<2> runs(source.dims(), {spread, source.steps()});
  const auto [sum_step, in_step] = runs.steps();

  // Each thread sums a part of the source into totals of its own.
  const int64_t parts = std::clamp<int64_t>(source.numel / std::max(default_grain, 8 * target.numel), 1, threads());
  const TensorRef scratch = allocate(dtype_of<Sum>, {parts, target.numel});
  auto* totals = static_cast<Sum*>(scratch->data);
  parallel_for(parts, 1, [&, sum_step = sum_step, in_step = in_step](int64_t first, int64_t last) {
    for (int64_t part = first; part < last; ++part) {
      Sum* own = totals + part * target.numel;
      std::fill_n(own, target.numel, Sum{});
      const auto add = [&](const auto& at, int64_t count) {
        Sum* sums = own + at[0];
        const T* in = static_cast<const T*>(source.data) + at[1];
        if (sum_step == 0) {
          *sums = plus(*sums, sum_run<Sum>(in, in_step, count));
        } else if (in_step == 1) {
          for (int64_t i = 0; i < count; ++i) sums[i] = plus<Sum>(sums[i], in[i]);
        } else {
          for (int64_t i = 0; i < count; ++i) sums[i] = plus<Sum>(sums[i], in[i * in_step]);
        }
      };
      runs.for_each(source.numel * part / parts, source.numel * (part + 1) / parts, add);
    }
  });
  for (int64_t part = 1; part < parts; ++part)
    add_run(totals, totals, totals + part * target.numel, {1, 1, 1}, target.numel);
  copy_run(static_cast<T*>(target.data), 1, totals, 1, target.numel);
}

bool may_overlap(const Storage& a, const Storage& b) {
  return std::less<>()(a.begin, b.begin + b.bytes) && std::less<>()(b.begin, a.begin + a.bytes);
}

}  // namespace

TensorRef dense_copy(const TensorImpl& source, DType dtype) {
  TensorRef copy = allocate(dtype, source.dims());
  if (dtype == source.type() && source.is_contiguous() && source.numel <= default_grain) {
    if (source.numel > 0)
      std::memcpy(copy->data, source.data, static_cast<std::size_t>(source.numel) * element_size(dtype));
  } else {
    copy_elements(*copy, source);
  }
  return copy;
}

void add_elements(const TensorImpl& out, const TensorImpl& a, const TensorImpl& b) {
  dispatch(out.type(), [&]<class T> {
    auto* sums = static_cast<T*>(out.data);
    const auto* left = static_cast<const T*>(a.data);
    const auto* right = static_cast<const T*>(b.data);
    if (out.numel <= default_grain && (out.flags & a.flags & b.flags & BP_TENSOR_CONTIGUOUS) != 0) {
      return add_run(sums, left, right, {1, 1, 1}, out.numel);
    }
    // Two more passes in tiles cost less than a cache line for each element.
    if (out.numel > default_grain && out.is_contiguous()) {
      if (const TensorRef dense = untransposed(out, a)) return add_elements(out, *dense, b);
      if (const TensorRef dense = untransposed(out, b)) return add_elements(out, a, *dense);
    }
    for_each_run<3>(out.dims(), {out.steps(), a.steps(), b.steps()},
                    [&](const auto& at, const auto& steps, int64_t count) {
                      add_run(sums + at[0], left + at[1], right + at[2], steps, count);
                    });
  });
}

TensorRef sum_elements_to(const TensorImpl& source, Dims shape) {
  require(broadcasts_to(shape, source.dims()), "shape ", source.dims(), " cannot be summed to ", shape);
  TensorRef sums = allocate(source.type(), shape);
  dispatch_numeric(source.type(), [&]<class T> { sum_elements<T>(*sums, source); });
  return sums;
}

void write(TensorImpl& target, TensorImpl& source, Write how) {
  const bool needs_gradients = target.requires_grad() || source.requires_grad();
  require(!needs_gradients || note_unrecorded_use() || !this_thread.mode.recording,
          "cannot write in place to or from a tensor that needs gradients while recording: use NoGrad or detach()");
  require((target.flags & BP_TENSOR_READ_ONLY) == 0, "this tensor wraps const memory and cannot be written");
  for (int64_t dim = 0; dim < target.rank && target.numel > 0; ++dim) {
    require(target.strides[dim] != 0, "cannot write to a broadcast view, whose elements share memory: clone() it");
  }
  TensorRef from(&source);
  if (may_overlap(*target.storage, *source.storage) || (how == Write::add && source.dtype != target.dtype)) {
    from = dense_copy(source, target.type());
  }
  if (from->dims() != target.dims()) from = broadcast_view(*from, target.dims());
  if (how == Write::add) {
    add_elements(target, target, *from);
  } else {
    copy_elements(target, *from);
  }
  ++target.storage->version;
}

}  // namespace backplane::core
