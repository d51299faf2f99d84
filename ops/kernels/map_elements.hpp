// The elementwise loop for complex tensors, whose elements do not fit in the packs of <backplane/kernels.hpp>.
#pragma once

#include <backplane/create.hpp>
#include <backplane/parallel.hpp>
#include <backplane/strided.hpp>
#include <tuple>

namespace backplane::kernels {

/// formula(elements...) over broadcast inputs, whose element types are `In`.
template <class... In, class Formula, std::same_as<Tensor>... Inputs>
Tensor map_elements(const Formula& formula, const Inputs&... inputs) {
  using Out = std::invoke_result_t<Formula, In...>;
  Shape shape;
  ((shape = broadcast_shapes(shape, inputs.shape())), ...);
  Tensor result = empty(shape, dtype_of<Out>);
  if (result.numel() == 0) return result;
  const std::array strides{broadcast_strides(inputs.shape(), inputs.strides(), shape.rank())...};
  const std::tuple data{inputs.template data<In>()...};
  Out* const first = result.mutable_data<Out>();

  [&]<std::size_t... I>(std::index_sequence<I...>) {
    const StridedRuns<sizeof...(In)> runs(shape, {Dims(strides[I])...});
    parallel_for(runs.count(), default_grain / 4, [&](int64_t begin, int64_t end) {
      const auto steps = runs.steps();
      Out* next = first + begin;
      runs.for_each(begin, end, [&](const auto& at, int64_t count) {
        Out* const out = std::exchange(next, next + count);
        const std::tuple in{(std::get<I>(data) + at[I])...};
        if (((steps[I] == 1) && ...)) {
#pragma omp simd
          for (int64_t i = 0; i < count; ++i) out[i] = formula(std::get<I>(in)[i]...);
        } else {
          for (int64_t i = 0; i < count; ++i) out[i] = formula(std::get<I>(in)[i * steps[I]]...);
        }
      });
    });
  }(std::index_sequence_for<In...>{});
  return result;
}

/// The same over complex inputs of one dtype.
template <class Formula, class... More>
Tensor map_complex(const Formula& formula, const Tensor& first, const More&... more) {
  return dispatch_complex(first.dtype(), [&]<class T> {
    return map_elements<T, std::conditional_t<true, T, More>...>(formula, first, more...);
  });
}

/// The schoolbook product. The standard library's tries to recover infinities from NaNs, so it cannot be vectorised.
template <class T>
std::complex<T> complex_product(std::complex<T> a, std::complex<T> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

}  // namespace backplane::kernels
