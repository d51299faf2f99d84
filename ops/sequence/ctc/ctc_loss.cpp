#include <backplane/function.hpp>
#include <backplane/ops.hpp>
#include <backplane/parallel.hpp>
#include <backplane/shapes.hpp>

#include "kernels/family.hpp"
#include "nn/loss/kernels/loss_reduction.hpp"
#include "sequence/ctc/lattice.hpp"
#include "sequence/ctc/recorded_shares.hpp"

namespace backplane::kernels {
namespace {

template <class Visit>
void for_each_ctc_sequence(const CtcProblem& problem, const Visit& visit) {
  constexpr int64_t work_per_state = 32;
  const int64_t states = std::min(problem.steps, default_grain) * std::min(problem.max_states, default_grain);
  parallel_for(problem.batch, grain_for(states * work_per_state), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) visit(i);
  });
}

template <class T>
CtcLattice<T> lattice_of(const CtcProblem& problem, const T* log_probs, int64_t i, bool keeps_rows) {
  return {problem.sequences[i], log_probs + i * problem.classes, problem.batch * problem.classes, keeps_rows};
}

/// What each sequence's loss is multiplied by, in float64. A mean is also one over each target's labels.
Tensor ctc_weights(const CtcProblem& problem, LossReduction reduction) {
  return detail::generate({problem.batch}, [&](int64_t i) {
    return loss_term_weight(reduction, problem.batch) *
           loss_term_weight(reduction, std::max<int64_t>(problem.sequences[i].labels(), 1));
  });
}

struct CtcLoss : Function<CtcLoss> {
  static constexpr auto signature =
      "ctc_loss(Tensor log_probs, Tensor<int64> targets, Tensor<int64> input_lengths, Tensor<int64> target_lengths, "
      "int blank=0, str reduction=\"mean\", bool zero_infinity=False) -> Tensor";
  static constexpr auto description =
      "Connectionist temporal classification: minus the log probability of all the alignments of each target with "
      "log_probs [steps, batch, classes]";

  static Tensor forward(Context& ctx, const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                        const Tensor& target_lengths, int64_t blank, std::string_view reduction, bool zero_infinity) {
    const LossReduction kind = loss_reduction_named(reduction);
    const CtcProblem problem(log_probs.shape(), targets, input_lengths, target_lengths, blank);
    Tensor losses = empty({problem.batch}, float64);
    dispatch_floating(log_probs.dtype(), [&]<class T> {
      for_each_ctc_sequence(problem, [&, from = log_probs.data<T>(), to = losses.mutable_data<double>()](int64_t i) {
        to[i] = lattice_of(problem, from, i, false).loss();
      });
    });
    const Tensor is_infinite = losses == simd::infinity<double>;
    ctx.save(log_probs, targets, input_lengths, target_lengths);
    ctx.save_constant(is_infinite);
    if (zero_infinity) losses = where(is_infinite, 0, losses);
    const bool is_scalar = kind != LossReduction::none || log_probs.rank() == 2;
    return (is_scalar ? sum(losses * ctc_weights(problem, kind)) : losses).to(log_probs.dtype());
  }

  // A trial run cannot make up lengths that fit the targets.
  static TensorType shapes(const Tensor& log_probs, const Tensor& /*targets*/, const Tensor& /*input_lengths*/,
                           const Tensor& /*target_lengths*/, int64_t /*blank*/, std::string_view reduction,
                           bool /*zero_infinity*/) {
    const bool is_scalar = loss_reduction_named(reduction) != LossReduction::none || log_probs.rank() != 3;
    return {is_scalar ? Shape() : Shape{log_probs.size(1)}, log_probs.dtype()};
  }
  static const void* extension(const char* name) { return offer_shapes<CtcLoss>(name); }

  static CtcProblem saved_problem(const Context& ctx, int64_t blank) {
    return {ctx.input_shape(0), ctx.saved(1), ctx.saved(2), ctx.saved(3), blank};
  }

  // It runs the forward's recursion again, which spares keeping a lattice for every sequence.
  template <class T>
  static Tensors<4> backward(const Context& ctx, const Tensor& grad, int64_t blank, std::string_view reduction,
                             bool zero_infinity) {
    const CtcProblem problem = saved_problem(ctx, blank);
    const std::vector<double> factors = (grad * ctc_weights(problem, loss_reduction_named(reduction))).to_vector();
    const bool* is_infinite = ctx.saved(4).data<bool>();
    const Tensor result = zeros(ctx.input_shape(0), dtype_of<T>);
    for_each_ctc_sequence(problem, [&, from = ctx.saved(0).data<T>(), to = result.mutable_data<T>()](int64_t i) {
      if (!is_infinite[i]) {
        lattice_of(problem, from, i, true).write_gradient(factors[i], problem.classes, to + i * problem.classes);
      } else if (!zero_infinity) {
        for (int64_t step = 0; step < problem.sequences[i].steps; ++step)
          std::fill_n(to + (step * problem.batch + i) * problem.classes, problem.classes, simd::not_a_number<T>);
      }
    });
    return {result};
  }

  static Tensors<4> differentiable_backward(const Context& ctx, const Tensor& grad, int64_t blank,
                                            std::string_view reduction, bool zero_infinity) {
    const CtcProblem problem = saved_problem(ctx, blank);
    const Tensor log_probs = reshape(ctx.saved(0), {problem.steps, problem.batch, problem.classes});
    Tensor factors = grad * ctc_weights(problem, loss_reduction_named(reduction)).to(grad.dtype());
    const Tensor& is_infinite = ctx.saved(4);
    factors = zero_infinity ? where(is_infinite, 0, factors)
                            : factors * where(is_infinite, simd::not_a_number<double>, ones_like(factors));
    const Tensor exists = unsqueeze(arange(problem.steps), 1) < reshape(ctx.saved(2), {-1});
    const Tensor by_step = unsqueeze(where(exists, -factors, 0), 2);
    return {reshape(by_step * recorded_path_shares(problem, log_probs), ctx.input_shape(0))};
  }
};

const Registered<CtcLoss> connectionist_loss;

}  // namespace
}  // namespace backplane::kernels
