// Gives an operator complex dtypes, without touching the code that its real calls run.
#pragma once

#include <backplane/function.hpp>

namespace backplane::kernels {

/// Register this in place of the Function `Real`. Complex calls go to `Complex`, which has a forward with the same
/// parameters. Its `backward`, which is made of operators, and its `jvp` may be left out where the differentiable
/// backward and the forward rule of `Real` hold for complex numbers too, as those of a sum do.
template <class Real, class Complex = typename Real::Complex>
class WithComplex {
 public:
  static Operator as_operator() {
    static constinit OperatorCache cache;
    return cache.get(define);
  }

 private:
  using RecordedReal = std::conditional_t<detail::Has<Real, detail::DifferentiableBackward>,
                                          detail::DifferentiableBackward, detail::Backward>;

  static bool has_complex_argument(const bp_call* call) {
    constexpr auto kinds = detail::PrototypeOf<Real>::kinds;
    bp_dtype dtypes = 0;
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      if (kinds[i] == BP_KIND_TENSOR && call->args[i].kind == BP_KIND_TENSOR) dtypes |= call->args[i].as.tensor->dtype;
    }
    return (dtypes & complex_dtypes.bits) != 0;
  }

  static bp_status forward(void* user, const bp_call* call, bp_tensor** outputs) noexcept {
    if (has_complex_argument(call)) [[unlikely]]
      return detail::run_forward<Complex>(user, call, outputs);
    return detail::run_forward<Real>(user, call, outputs);
  }

  template <class RealMember>
  static bp_status backward(void* user, const bp_call* call, bp_tensor** grads) noexcept {
    bp_dtype dtypes = 0;
    for (uint32_t i = 0; i < call->input_count; ++i) dtypes |= call->inputs[i].dtype;
    if ((dtypes & complex_dtypes.bits) == 0) [[likely]]
      return detail::run_backward<Real, RealMember>(user, call, grads);
    if constexpr (detail::Has<Complex, detail::Backward>) {
      return detail::run_backward<Complex, detail::Backward>(user, call, grads);
    } else {
      return detail::run_backward<Real, RecordedReal>(user, call, grads);
    }
  }

  static bp_status jvp(void* user, const bp_call* call, bp_tensor* const* outputs, bp_tensor* const* tangents,
                       bp_tensor** results) noexcept {
    const auto run = has_complex_argument(call) ? detail::run_jvp<Complex> : detail::run_jvp<Real>;
    return run(user, call, outputs, tangents, results);
  }

  static const void* extension(void* user, const char* name) noexcept {
    if constexpr (detail::HasJvp<Complex>) {
      static constexpr bp_jvp_extension rule{sizeof rule, BP_JVP_DIFFERENTIABLE, nullptr, jvp};
      if (std::string_view(name) == BP_JVP_EXTENSION) return &rule;
    }
    if constexpr (detail::HasExtensions<Complex>) {
      if (const void* own = Complex::extension(name)) return own;
    }
    return detail::find_extension<Real>(user, name);
  }

  [[gnu::noinline]] static Operator define() {
    Traits traits = detail::traits_of<Real>();
    traits.dtypes = traits.dtypes | complex_dtypes;
    bp_operator_def def = detail::declare_operator(Real::signature, traits);
    def.description = Real::description;
    def.forward = forward;
    def.backward = backward<detail::Backward>;
    def.differentiable_backward = backward<RecordedReal>;
    def.extension = extension;
    const Operator op(detail::check(api<2>().define_operator(&def)));
    using Prototype = detail::PrototypeOf<Real>;
    static_assert(std::is_same_v<Prototype, detail::PrototypeOf<Complex>>, "the two forwards have the same prototype");
    detail::check_prototype(op, Prototype::kinds, Prototype::takes_none, Prototype::takes_string,
                            Prototype::result_count);
    return op;
  }
};

}  // namespace backplane::kernels
