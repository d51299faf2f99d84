// The backward of one recorded forward, with the guards on what it may touch.
#include "probe/inspect.hpp"
#include "probe/isolate.hpp"

namespace backplane::gradcheck {

std::vector<Tensor> Tape::run_backward(std::vector<Tensor> roots, std::vector<Tensor> seeds) const {
  std::vector<Tensor> wanted;
  for (std::size_t i = 0; i < leaves_.size(); ++i) {
    if (!leaves_[i].defined()) continue;
    wanted.push_back(leaves_[i]);
    if (variation_.partial == nullptr) continue;
    // The newest node runs first, so this gradient is waiting when the function's backward runs.
    const GradMode recorded(true);
    roots.push_back(Isolate::apply(leaves_[i]));
    seeds.push_back(probe_->inputs()[i].tensor_from(*variation_.partial));
  }
  try {
    const WatchedCall watched("backward");
    return grad(
        roots, wanted, seeds,
        {.retain_graph = !variation_.recyclable, .create_graph = variation_.create_graph, .allow_unused = true});
  } catch (const Error& error) {
    if (aborts_check(error)) throw;
    if (error.kind() == ErrorKind::first_order_only) throw FirstOrderOnly{error.what()};
    if (error.kind() == ErrorKind::stale_saved_tensor) {
      report_fault(FaultKind::mutation, "saved tensor",
                   "A saved tensor is written, or marked as written, while the graph needs it: ", error.what());
    }
    report_fault(FaultKind::error, "backward", "The backward fails on inputs that the forward took: ", error.what());
  }
}

Vector Tape::gradient(const Vector& upstream) const {
  const std::vector<Segment>& outputs = probe_->outputs();
  std::vector<Tensor> roots;
  std::vector<Tensor> seeds;
  std::vector<const Segment*> seeded;
  const bool all_zero = largest_of(upstream) == 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    // An output that is not used gets no gradient at all, as in a real graph.
    if (!outputs_[i].requires_grad() || (!all_zero && largest_of(outputs[i].of(upstream)) == 0)) continue;
    roots.push_back(outputs_[i]);
    seeds.push_back(laid_out(outputs[i].tensor_from(upstream), variation_.upstream));
    seeded.push_back(&outputs[i]);
  }
  Vector flat = variation_.partial != nullptr ? *variation_.partial : Vector(x_.size());
  if (roots.empty()) return probe_->restricted(std::move(flat));

  const Versions argument_versions = versions_of(arguments_);
  const Versions seed_versions = versions_of(seeds);
  const Versions root_versions = versions_of(roots);
  const std::vector<Tensor> grads = run_backward(roots, seeds);
  std::vector<NamedTensor> named;
  for (std::size_t i = 0; i < leaves_.size(); ++i) {
    if (leaves_[i].defined()) named.push_back({&grads[named.size()], "the gradient of " + probe_->inputs()[i].name});
  }
  require_no_overrun("backward", [&] { return named; });
  probe_->require_unchanged(arguments_, x_, argument_versions, "backward");
  for (std::size_t i = 0; i < seeds.size() && probe_->guards().mutation; ++i) {
    const std::span<const double> given = seeded[i]->of(upstream);
    Vector held(given.begin(), given.end());
    for (double& each : held) each = rounded(each, seeded[i]->dtype);
    require_same(seeds[i], held, "upstream", "backward");
    require_same(roots[i], seeded[i]->of(value_), seeded[i]->name, "backward");
    require_version(seeds[i], seed_versions[i], "upstream", "backward");
    require_version(roots[i], root_versions[i], seeded[i]->name, "backward");
  }
  auto next = named.begin();
  for (std::size_t i = 0; i < leaves_.size(); ++i) {
    if (!leaves_[i].defined()) continue;
    read_result(*next->tensor, next->name, "backward", flat.data() + probe_->inputs()[i].offset);
    ++next;
  }
  return probe_->restricted(std::move(flat));
}

Vector Tape::row(std::size_t output) const {
  Vector one_hot(value_.size());
  one_hot[output] = 1;
  return gradient(one_hot);
}

}  // namespace backplane::gradcheck
