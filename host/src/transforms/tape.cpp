#include <backplane/detail/tape.hpp>
#include <backplane/ops.hpp>

#include "transforms/nesting.hpp"

namespace backplane::detail {
namespace {

/// The identity. It gives an argument a node of its own, so that where the function has also captured that tensor, only
/// its uses as the argument are differentiated.
struct AsArgument : Function<AsArgument> {
  static constexpr auto signature = "argument(Tensor x) -> Tensor";
  static constexpr Traits traits{.strided = true};

  static Tensor forward(Context& /*ctx*/, const Tensor& x) { return x; }
  static Tensor backward(const Context& /*ctx*/, const Tensor& grad) { return grad; }
};

/// One root above several tensors, to walk their graphs at once.
struct CommonRoot : Function<CommonRoot> {
  static constexpr auto signature = "common_root(Tensor<float32|float64>[] tensors) -> Tensor";
  static constexpr Traits traits{.strided = true};

  static Tensor forward(Context& /*ctx*/, TensorList /*tensors*/) { return scalar(0.0); }
};

bool any_requires_grad(const Leaves& tensors) {
  return std::ranges::any_of(tensors, [](const Tensor& tensor) { return tensor.requires_grad(); });
}

bool reaches_other_leaves(const Leaves& outputs, const Leaves& own_leaves) {
  if (!any_requires_grad(outputs)) return false;
  Leaves all = outputs;
  all.insert(all.end(), own_leaves.begin(), own_leaves.end());
  std::size_t leaves_found = 0;
  const auto count_leaf = [](void* count, const bp_graph_node* node) noexcept -> bp_status {
    *static_cast<std::size_t*>(count) += node->op == nullptr ? 1 : 0;
    return BP_OK;
  };
  check(api().walk_graph(CommonRoot::apply(all).handle(), count_leaf, &leaves_found));
  return leaves_found > own_leaves.size();
}

Leaves zeros_like(const Leaves& models) {
  Leaves result;
  for (const Tensor& model : models) result.push_back(zeros(model.shape(), model.dtype()));
  return result;
}

}  // namespace

Tape::Tape(const char* who, const Leaves& inputs, const FlatFunction& function) : who_(who) {
  const bool caller_records = is_recording();
  const GradMode recording(true);
  host::RunningTransform running;
  for (const Tensor& input : inputs) {
    inputs_.push_back(caller_records && input.requires_grad() ? AsArgument::apply(input) : running.make_leaf(input));
  }
  outputs_ = function(inputs_);
  is_connected_ = caller_records && (any_requires_grad(inputs) || reaches_other_leaves(outputs_, running.own_leaves()));
}

Leaves Tape::values() const {
  if (is_connected_) return outputs_;
  Leaves constants;
  for (const Tensor& output : outputs_) constants.push_back(output.detach());
  return constants;
}

bool Tape::is_recorded(const Leaves& seeds) const {
  return is_recording() && (is_connected_ || any_requires_grad(seeds));
}

Leaves Tape::pass(const Leaves& seeds, BackwardOptions options) const {
  Leaves roots;
  Leaves upstream;
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    if (!seeds[i].defined() || !outputs_[i].requires_grad()) continue;
    roots.push_back(outputs_[i]);
    upstream.push_back(seeds[i]);
  }
  if (roots.empty() || inputs_.empty()) return zeros_like(inputs_);
  options.allow_unused = true;
  try {
    return grad(roots, inputs_, upstream, options);
  } catch (const Error& error) {
    fail(error.kind(), who_, ": ", error.what());
  }
}

Leaves Tape::gradient() {
  require(!outputs_.empty(), who_, ": the function must return a floating scalar");
  const Tensor& output = outputs_.front();
  require(output.numel() == 1, who_, ": the function must return a scalar, but its result is ", output.shape(),
          "; take its sum, or use jacobian");
  return pass({ones(output.shape(), output.dtype())}, {.create_graph = is_recorded()});
}

Leaves Tape::pull_back(const Leaves& cotangents) const {
  return pass(cotangents, {.retain_graph = true, .create_graph = is_recorded(cotangents)});
}

Tape Tape::transposed() const {
  // The new graph also reaches this tape's own leaves, which the new tape would take for captured parameters. NoGrad
  // turns that test off, and this tape's answer is copied instead.
  const NoGrad unconnected;
  Tape tape(who_, zeros_like(outputs_), [&](const Leaves& cotangents) { return pull_back(cotangents); });
  tape.is_connected_ = is_connected_;
  return tape;
}

Leaves Tape::push_forward(const Leaves& tangents) const { return transposed().pull_back(tangents); }

Tensor Tape::jacobian_by_rows() const {
  Leaves rows;
  for (std::size_t output = 0; output < outputs_.size(); ++output) {
    Leaves seeds(outputs_.size());
    for (int64_t i = 0; i < outputs_[output].numel(); ++i) {
      const Tensor& unit = seeds[output] = zeros(outputs_[output].shape(), outputs_[output].dtype());
      dispatch_floating(unit.dtype(), [&]<class T> { unit.mutable_data<T>()[i] = 1; });
      rows.push_back(join_leaves(pass(seeds, {.retain_graph = true, .create_graph = is_recorded()})));
    }
  }
  if (!rows.empty()) return stack(rows);
  const Tensor columns = join_leaves(inputs_);
  return empty({0, columns.numel()}, columns.dtype());
}

Tensor Tape::jacobian_by_columns() const { return transposed().jacobian_by_rows().T().contiguous(); }

}  // namespace backplane::detail
