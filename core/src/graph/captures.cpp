#include "graph/captures.hpp"

#include <backplane/function.hpp>

namespace backplane::core {
namespace {

struct CaptureGuard : Function<CaptureGuard> {
  static constexpr auto signature =
      "captures(Tensor<float32|float64|complex64|complex128> output, "
      "Tensor<float32|float64|complex64|complex128>[] captured, str op) -> Tensor";
  static constexpr Traits traits{.strided = true};

  static Tensor forward(Context& /*ctx*/, const Tensor& output, TensorList /*captured*/, std::string_view /*op*/) {
    return output;
  }
  static std::vector<Tensor> backward(const Context& ctx, const Tensor& grad, std::string_view op) {
    for (std::size_t i = 1; i < ctx.input_count(); ++i) {
      require(!ctx.needs_grad(i), ErrorKind::broken_contract, "the forward of ", op, " used a tensor of shape ",
              ctx.input_shape(i), " that needs gradients but is not among its arguments, so it can get none; pass it ",
              "as an argument, or detach() it if it is meant as a constant");
    }
    std::vector<Tensor> grads(ctx.input_count());
    grads[0] = grad;
    return grads;
  }
};

Tensor as_tensor(TensorRef tensor) { return Tensor::adopt(tensor.detach()); }

}  // namespace

void CaptureWatch::note(const TensorImpl& tensor) noexcept {
  // By its place in the graph, since a backward inside the forward sees a leaf's stand-in.
  const auto is_this = [&](const bp_tensor* input) {
    return input != nullptr && impl(input)->node == tensor.node && impl(input)->output == tensor.output;
  };
  if (tensor.node->watch_depth >= depth_ || std::ranges::any_of(inputs_, is_this)) return;
  const std::scoped_lock lock(mutex_);
  try {
    captured_.emplace(const_cast<TensorImpl*>(&tensor));
  } catch (const std::bad_alloc&) {
    ran_out_of_memory_ = true;
  }
}

void CaptureWatch::note_all(std::span<bp_tensor* const> tensors) noexcept {
  for (const bp_tensor* tensor : tensors) {
    if (tensor != nullptr && impl(tensor)->requires_grad()) note(*impl(tensor));
  }
}

void CaptureWatch::guard(const Implementation& op, std::span<TensorRef> outputs) {
  if (ran_out_of_memory_) throw std::bad_alloc();
  std::vector<Tensor> captured;
  std::ranges::transform(captured_, std::back_inserter(captured), as_tensor);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (op.result(i).differentiable == 0 || !can_have_gradient(outputs[i]->type())) continue;
    outputs[i] = adopt(impl(CaptureGuard::apply(as_tensor(outputs[i]), captured, op.name()).release()));
  }
}

}  // namespace backplane::core
