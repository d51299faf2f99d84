#include "sequence/recurrent/recurrence.hpp"

#include <backplane/function.hpp>

#include "kernels/tensor_reuse.hpp"
#include "sequence/recurrent/fused_backward.hpp"
#include "sequence/recurrent/fused_forward.hpp"
#include "sequence/recurrent/recorded_backward.hpp"

namespace backplane::kernels {
namespace {

template <class Derived, class Cell>
struct Recurrence : Function<Derived> {
  static RecurrentResults of(const RecurrentTensors& in, Dims counts) {
    const auto [y, h, memory] = Derived::apply(in.x, in.weight_ih, in.weight_hh, in.bias_ih, in.bias_hh, in.h0,
                                               in.memory0, in.weight_hr, counts);
    return {y, h, memory};
  }

  static Tensors<3> forward(Context& ctx, const Tensor& x, const Tensor& weight_ih, const Tensor& weight_hh,
                            const Tensor& bias_ih, const Tensor& bias_hh, const Tensor& h0, const Tensor& memory0,
                            const Tensor& weight_hr, Dims counts) {
    const RecurrentTensors in{x, weight_ih, weight_hh, bias_ih, bias_hh, h0, memory0, weight_hr};
    const RecurrentResults results{empty({x.size(0), h0.size(1)}, x.dtype()), h0.clone(), memory0.clone()};
    Tensor records;
    if (ctx.needs_any_grad()) records = empty({x.size(0), record_blocks * memory0.size(1)}, x.dtype());
    dispatch_floating(x.dtype(),
                      [&]<class T> { RecurrentForward<T>(loops_of<Cell, T>, in, counts, results, records).run(); });
    for (const Tensor& input : in.in_order()) ctx.save(input);
    ctx.save(results.y, records);
    return {results.y, results.h, results.memory};
  }

  static RecurrentTensors saved_inputs(const Context& ctx) {
    return RecurrentTensors::made_by([&](std::size_t input) { return ctx.saved(input); });
  }
  static const Tensor& saved_y(const Context& ctx) { return ctx.saved(RecurrentTensors::count); }
  static const Tensor& saved_records(const Context& ctx) { return ctx.saved(RecurrentTensors::count + 1); }

  static Tensors<RecurrentTensors::count> backward(const Context& ctx, TensorList upstream, Dims counts) {
    const RecurrentTensors in = saved_inputs(ctx);
    if (in.x.numel() == 0) return zero_gradients<RecurrentTensors::count>(ctx);
    auto grads = RecurrentTensors::made_by([&](std::size_t input) { return empty_gradient(ctx, input); });
    grads.h0 = upstream[1].defined() ? recycle_or_clone(ctx, upstream[1]) : zeros_like(in.h0);
    grads.memory0 = upstream[2].defined() ? recycle_or_clone(ctx, upstream[2]) : zeros_like(in.memory0);
    dispatch_floating(in.x.dtype(), [&]<class T> {
      RecurrentBackward<T>(loops_of<Cell, T>, in, counts, saved_y(ctx), saved_records(ctx), upstream[0], grads).run();
    });
    return grads.in_order();
  }

  static Tensors<RecurrentTensors::count> differentiable_backward(const Context& ctx, TensorList upstream,
                                                                  Dims counts) {
    const RecurrentTensors in = saved_inputs(ctx);
    const auto or_zeros = [&](std::size_t result, const Tensor& model) {
      return upstream[result].defined() ? upstream[result] : zeros(model.shape(), model.dtype());
    };
    const RecurrentResults all{or_zeros(0, saved_y(ctx)), or_zeros(1, in.h0), or_zeros(2, in.memory0)};
    return RecordedRecurrence<Cell>(in, counts).gradients(all).in_order();
  }
};

struct PackedLstm : Recurrence<PackedLstm, LstmCell> {
  static constexpr auto signature =
      "packed_lstm(Tensor x, Tensor weight_ih, Tensor weight_hh, Tensor? bias_ih, Tensor? bias_hh, Tensor h0, "
      "Tensor c0, Tensor? weight_hr, int[] counts) -> (Tensor y, Tensor h, Tensor c)";
};

struct PackedGru : Recurrence<PackedGru, GruCell> {
  static constexpr auto signature =
      "packed_gru(Tensor x, Tensor weight_ih, Tensor weight_hh, Tensor? bias_ih, Tensor? bias_hh, Tensor h0, "
      "Tensor memory0, Tensor? weight_hr, int[] counts) -> (Tensor y, Tensor h, Tensor memory)";
};

}  // namespace

RecurrentResults packed_lstm(const RecurrentTensors& in, Dims counts) { return PackedLstm::of(in, counts); }
RecurrentResults packed_gru(const RecurrentTensors& in, Dims counts) { return PackedGru::of(in, counts); }

}  // namespace backplane::kernels
