// An operator whose functions are chosen at run time, with a forward rule.
#pragma once

#include <backplane/extensions/jvp.h>

#include <backplane/closure.hpp>
#include <cstring>
#include <memory>

namespace backplane::ad::detail {

/// Each function returns all its tensors in order, and may be empty, except the first two.
struct OperatorParts {
  using Step = std::function<std::vector<Tensor>(const bp_call*)>;

  Step forward;
  Step backward;
  Step differentiable_backward{};
  /// Gets a tangent for each input, of which some may be undefined.
  std::function<std::vector<Tensor>(const bp_call*, TensorList outputs, TensorList tangents)> jvp{};
  bool jvp_is_differentiable = false;
};

class OperatorOfParts {
 public:
  template <uint32_t Level>
  static OwnedOperator create(const std::string& signature, const std::string& description, const Traits& traits,
                              OperatorParts parts) {
    auto made = std::make_unique<OperatorOfParts>(std::move(parts));
    bp_operator_def def = backplane::detail::declare_operator(signature.c_str(), traits);
    def.description = description.c_str();
    def.user = made.get();
    def.forward = run_forward;
    def.backward = run_backward<&OperatorParts::backward>;
    if (made->parts_.differentiable_backward)
      def.differentiable_backward = run_backward<&OperatorParts::differentiable_backward>;
    def.extension = [](void* user, const char* name) noexcept -> const void* {
      return of(user).parts_.jvp && std::strcmp(name, BP_JVP_EXTENSION) == 0 ? &of(user).rule_ : nullptr;
    };
    const OwnedOperator op(
        backplane::detail::check(api<Level>().create_operator(&def, [](void* user) { delete &of(user); })));
    made.release()->returns_list_ = op.results()[0]->kind == BP_KIND_TENSOR_LIST;
    return op;
  }

  explicit OperatorOfParts(OperatorParts parts) : parts_(std::move(parts)) {}

 private:
  static const OperatorOfParts& of(void* user) { return *static_cast<const OperatorOfParts*>(user); }

  static void hand_over(std::vector<Tensor> tensors, bp_tensor** places) {
    for (Tensor& each : tensors) *places++ = each.release();
  }

  static bp_status run_forward(void* user, const bp_call* call, bp_tensor** outputs) noexcept {
    return backplane::detail::guarded([&] {
      std::vector<Tensor> results = of(user).parts_.forward(call);
      if (of(user).returns_list_)
        outputs = backplane::detail::check(api().output_list(call, static_cast<uint32_t>(results.size())));
      hand_over(std::move(results), outputs);
    });
  }

  template <OperatorParts::Step OperatorParts::*Backward>
  static bp_status run_backward(void* user, const bp_call* call, bp_tensor** grads) noexcept {
    return backplane::detail::guarded([&] { hand_over((of(user).parts_.*Backward)(call), grads); });
  }

  static bp_status run_jvp(void* user, const bp_call* call, bp_tensor* const* outputs, bp_tensor* const* tangents,
                           bp_tensor** results) noexcept {
    using backplane::detail::as_tensors;
    return backplane::detail::guarded([&] {
      hand_over(of(user).parts_.jvp(call, TensorList(as_tensors(outputs), call->output_count),
                                    TensorList(as_tensors(tangents), call->input_count)),
                results);
    });
  }

  OperatorParts parts_;
  bp_jvp_extension rule_{sizeof rule_, parts_.jvp_is_differentiable ? uint32_t{BP_JVP_DIFFERENTIABLE} : 0, this,
                         run_jvp};
  bool returns_list_ = false;
};

}  // namespace backplane::ad::detail
