// Elementwise loops. A formula is compiled into one dense loop for each dtype; broadcasting, strides, threads and
// recycling are handled once, around that loop.
#pragma once

#include <backplane/context.hpp>
#include <backplane/kernels/pack.hpp>
#include <backplane/tensor.hpp>
#include <utility>

namespace backplane::kernels {

inline constexpr std::size_t max_map_inputs = 5;
/// Smaller tensors take the direct path. For them, allocating is as cheap as asking whether memory can be recycled,
/// and planning strides and sums would cost more than it saves.
inline constexpr int64_t min_planned_numel = 256;

using MapInputs = List<const Tensor*>;

/// A loop over dense arrays. `out` may be one of `in`.
struct DenseLoop {
  void (*run)(const void* formula, void* out, const void* const* in, int64_t count);
  const void* formula;
  DType result;
};

/// Runs the loop over the broadcast inputs. Given a context, the result may recycle an input that nobody reads later.
Tensor run_map(const Context* ctx, const DenseLoop& loop, MapInputs inputs);

enum class Recycle : bool { no, yes };

/// Computes the gradient of an input, added to the gradients that it has received so far. Pass Recycle::yes only in the
/// last loop that reads these tensors. A large gradient is never expanded needlessly: if the input was broadcast, it is
/// summed as it is computed, and along a dim where all of `inputs` have stride 0, so has the result.
Tensor run_gradient_map(const Context& ctx, std::size_t input, Recycle recycle, const DenseLoop& loop,
                        MapInputs inputs);

struct GradientMap {
  std::size_t input;
  DenseLoop loop;
  MapInputs inputs;
};

/// The gradients of two inputs, in one pass over memory that may recycle what it reads. One that is not needed is
/// returned undefined, and its inputs may be undefined too.
std::array<Tensor, 2> run_gradient_maps(const Context& ctx, const GradientMap& a, const GradientMap& b);

Tensor sum_large_gradient(const Context& ctx, std::size_t input, const Tensor& grad);

/// `grad` itself as the gradient of an input, for an operator that broadcasts; undefined if that is not needed.
HWY_INLINE Tensor sum_gradient(const Context& ctx, std::size_t input, const Tensor& grad) {
  if (!ctx.needs_grad(input)) return {};
  return grad.numel() < min_planned_numel ? grad : sum_large_gradient(ctx, input, grad);
}

/// A formula of N packs, for a floating dtype.
template <std::size_t N, class Formula>
DenseLoop pack_loop(DType dtype, const Formula& formula) {
  static_assert(N <= max_map_inputs);
  return dispatch_floating(dtype, [&]<class T> {
    const auto run = [](const void* erased, void* out, const void* const* in, int64_t count) {
      [&]<std::size_t... I>(std::index_sequence<I...>) HWY_FLATTEN {
        using Pack = simd::Pack<T>;
        const Formula compute = *static_cast<const Formula*>(erased);
        const std::array<const T*, N> from{static_cast<const T*>(in[I])...};
        for (int64_t i = 0; i < count; i += Pack::lanes) {
          if (Pack::lanes > 1 && HWY_LIKELY(count - i >= Pack::lanes)) {
            (simd::prefetch_ahead(from[I] + i), ...);
            simd::prefetch_ahead(static_cast<T*>(out) + i);
          }
          const Pack value = compute(Pack::load_repeating(from[I] + i, count - i)...);
          value.store(static_cast<T*>(out) + i, count - i);
        }
      }(std::make_index_sequence<N>{});
    };
    return DenseLoop{run, &formula, dtype};
  });
}

/// A formula of plain numbers, for integers, bools and mixed types. The compiler vectorises it where it can.
template <class Out, class... In, class Formula>
DenseLoop scalar_loop(const Formula& formula) {
  const auto run = [](const void* erased, void* out, const void* const* in, int64_t count) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      const Formula compute = *static_cast<const Formula*>(erased);
      const std::array<const void*, sizeof...(In)> from{in[I]...};
      // Loops that load bools are not vectorised; those that load bytes are.
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) {
        static_cast<Out*>(out)[i] = static_cast<Out>(compute(static_cast<In>(
            static_cast<const std::conditional_t<std::is_same_v<In, bool>, uint8_t, In>*>(from[I])[i])...));
      }
    }(std::index_sequence_for<In...>{});
  };
  return {run, &formula, dtype_of<Out>};
}

/// formula(packs...) over floating tensors of one dtype. The result may recycle an input.
template <class Formula, class... More>
Tensor map(const Context& ctx, const Formula& formula, const Tensor& first, const More&... more) {
  return run_map(&ctx, pack_loop<1 + sizeof...(More)>(first.dtype(), formula), {&first, &more...});
}

/// The same, into new memory.
template <class Formula, class... More>
Tensor map_new(const Formula& formula, const Tensor& first, const More&... more) {
  return run_map(nullptr, pack_loop<1 + sizeof...(More)>(first.dtype(), formula), {&first, &more...});
}

/// The same, as the gradient of an input; undefined if that is not needed.
template <class Formula, class... More>
Tensor map_gradient(const Context& ctx, std::size_t input, Recycle recycle, const Formula& formula, const Tensor& first,
                    const More&... more) {
  if (!ctx.needs_grad(input)) return {};
  return run_gradient_map(ctx, input, recycle, pack_loop<1 + sizeof...(More)>(first.dtype(), formula),
                          {&first, &more...});
}

}  // namespace backplane::kernels
