#include "sequence/ctc/recorded_shares.hpp"

#include <backplane/ops.hpp>

namespace backplane::kernels {
namespace {

constexpr double no_path = -std::numeric_limits<double>::infinity();

/// [batch, max_states], from element(sequence, state).
template <class Element>
Tensor state_table(const CtcProblem& problem, const Element& element) {
  return detail::generate({problem.batch, problem.max_states}, [&](int64_t i) {
    return element(problem.sequences[i / problem.max_states], i % problem.max_states);
  });
}

/// Sums the paths that lead to each state from those before it, or with a `direction` of -1 from those after it.
Tensor paths_moved(const Tensor& paths, const Tensor& may_skip, int64_t direction) {
  const Tensor padded = pad(paths, {2, 2}, no_path);
  const auto moved_by = [&](int64_t states) { return slice(padded, 1, 2 - states, 2 - states + paths.size(1)); };
  const Tensor ways = stack({paths, moved_by(direction), where(may_skip, moved_by(2 * direction), no_path)});
  // The derivatives of logsumexp are NaN where every term is minus infinity.
  const Tensor is_unreached = all(ways == no_path, 0);
  return where(is_unreached, no_path, logsumexp(where(is_unreached, 0, ways), 0));
}

}  // namespace

Tensor recorded_path_shares(const CtcProblem& problem, const Tensor& log_probs) {
  const auto table = [&](const auto& element) { return state_table(problem, element); };
  using Sequence = const CtcSequence&;
  const Tensor classes = table([](Sequence q, int64_t s) { return q.classes[s < q.states() ? s : 0]; });
  const Tensor steps = table([](Sequence q, int64_t s) { return s < q.states() ? q.steps : 0; });
  const Tensor may_skip_to = table([](Sequence q, int64_t s) { return q.may_skip_to(s); });
  const Tensor may_skip_from = table([](Sequence q, int64_t s) { return q.may_skip_to(s + 2); });
  const Tensor start = table([](Sequence /*q*/, int64_t s) { return s == 0 ? 0 : no_path; });
  const Tensor end = table([](Sequence q, int64_t s) { return s == q.states() - 1 ? 0 : no_path; });

  const Tensor index = classes.broadcast_to({problem.steps, problem.batch, problem.max_states});
  const Tensor exists = reshape(arange(problem.steps), {-1, 1, 1}) < steps;
  const Tensor emissions = where(exists, gather(log_probs, 2, index).to(float64), no_path);
  std::vector<Tensor> through(problem.steps);
  for (int64_t step = 0; step < problem.steps; ++step)
    through[step] = paths_moved(step == 0 ? start : through[step - 1], may_skip_to, 1) + emissions[step];
  Tensor later = end;
  for (int64_t step = problem.steps - 1; step >= 0; --step) {
    const Tensor after = paths_moved(where(steps == step + 1, end, later), may_skip_from, -1);
    through[step] = through[step] + after;
    later = after + emissions[step];
  }

  // Every path is in one state at each step.
  const Tensor paths = stack(through);
  const Tensor has_none = all(paths == no_path, 2, true);
  const Tensor shares = where(has_none, 0, softmax(where(has_none, 0, paths)));
  return scatter_add(zeros(log_probs.shape(), float64), 2, index, shares).to(log_probs.dtype());
}

}  // namespace backplane::kernels
