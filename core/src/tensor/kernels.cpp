#include "tensor/kernels.hpp"

#include <backplane/extensions/strided_loops.h>

#include <backplane/parallel.hpp>
#include <backplane/strided.hpp>
#include <cstring>
#include <functional>
#include <numeric>

#include "extensions.hpp"

namespace backplane::core {
namespace {

template <class To, class From>
To convert(From value) {
  if constexpr (ComplexNumber<To> && !ComplexNumber<From>) {
    return static_cast<typename To::value_type>(value);
  } else if constexpr (ComplexNumber<From> && !ComplexNumber<To>) {
    return std::is_same_v<To, bool> ? static_cast<To>(value != From()) : convert<To>(value.real());
  } else if constexpr (std::is_same_v<To, int64_t> && std::is_floating_point_v<From>) {
    // C++ leaves NaN and numbers out of range undefined. INT64_MIN is what x86, and so NumPy, gives.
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

/// Null if no plugin provides them, or if the tensor is too small to repay asking.
const bp_strided_loops_extension* tuned_loops_for(const TensorImpl& tensor) {
  constexpr int64_t min_elements = 128;
  if (tensor.numel < min_elements) return nullptr;
  return static_cast<const bp_strided_loops_extension*>(find_extension(BP_STRIDED_LOOPS_EXTENSION));
}

/// Calls visit(offsets, steps, count) on the host's threads, for runs that cover the shape.
template <std::size_t N, class Visit>
void for_each_run(Dims shape, const std::array<Dims, N>& strides, const Visit& visit) {
  const StridedRuns<N> runs(shape, strides);
  parallel_for(runs.count(), default_grain, [&](int64_t begin, int64_t end) {
    runs.for_each(begin, end, [&](const auto& at, int64_t count) { visit(at, runs.steps(), count); });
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

void copy_elements(const TensorImpl& target, const TensorImpl& source) {
  const auto* tuned = target.is_contiguous() && source.is_contiguous() ? nullptr : tuned_loops_for(target);
  if (tuned != nullptr && tuned->copy(&target, &source) != 0) return;
  dispatch_any(target.type(), [&]<class To> {
    dispatch_any(source.type(), [&]<class From> {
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
  if (steps[0] == 1 && steps[1] == 1 && steps[2] == 1) {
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

/// Keeps eight partial sums, so that it vectorises. Results depend on this order, so sums have no tuned version.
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
  using Sum = std::conditional_t<ComplexNumber<T>, std::complex<double>,
                                 std::conditional_t<std::is_floating_point_v<T>, double, int64_t>>;
  const Shape sum_strides = broadcast_strides(target.dims(), target.steps(), source.rank);
  const StridedRuns<2> runs(source.dims(), {sum_strides, source.steps()});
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

void require_convertible(DType from, DType to) {
  require(!is_complex(from) || !numeric_dtypes.contains(to), "converting ", from, " to ", to,
          " would drop the imaginary parts: take real(), imag() or abs() first");
}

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
  dispatch_any(out.type(), [&]<class T> {
    auto* sums = static_cast<T*>(out.data);
    const auto* left = static_cast<const T*>(a.data);
    const auto* right = static_cast<const T*>(b.data);
    if (out.numel <= default_grain && (out.flags & a.flags & b.flags & BP_TENSOR_CONTIGUOUS) != 0) {
      return add_run(sums, left, right, {1, 1, 1}, out.numel);
    }
    if (const auto* tuned = tuned_loops_for(out); tuned != nullptr && tuned->add(&out, &a, &b) != 0) return;
    for_each_run<3>(out.dims(), {out.steps(), a.steps(), b.steps()},
                    [&](const auto& at, const auto& steps, int64_t count) {
                      add_run(sums + at[0], left + at[1], right + at[2], steps, count);
                    });
  });
}

TensorRef sum_elements_to(const TensorImpl& source, Dims shape) {
  require(broadcasts_to(shape, source.dims()), "shape ", source.dims(), " cannot be summed to ", shape);
  TensorRef sums = allocate(source.type(), shape);
  const auto sum = [&]<class T> { sum_elements<T>(*sums, source); };
  if (is_complex(source.type())) {
    dispatch_complex(source.type(), sum);
  } else {
    dispatch_numeric(source.type(), sum);
  }
  return sums;
}

void write(TensorImpl& target, TensorImpl& source, Write how) {
  require_convertible(source.type(), target.type());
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
