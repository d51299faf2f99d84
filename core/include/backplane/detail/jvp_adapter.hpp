// Turns the member `jvp` of a Function into the extension "jvp/1".
#pragma once

#include <backplane/extensions/jvp.h>

#include <backplane/detail/adapter.hpp>
#include <backplane/jvp_context.hpp>

namespace backplane::detail {

struct Jvp {
  template <class F>
  static constexpr auto plain() -> decltype(&F::jvp) {
    return &F::jvp;
  }
  template <class F, class T>
  static constexpr auto typed() -> decltype(&F::template jvp<T>) {
    return &F::template jvp<T>;
  }
};

template <class Result, class... Params>
std::tuple<std::remove_cvref_t<Params>...> parameters_of_jvp(Result (*)(const JvpContext&, Params...));

template <class F>
concept IsLinear = std::same_as<decltype(F::jvp), const LinearJvp>;

/// Any other member of that name is the operator's own business. A base may withhold its rule with `offers_jvp()`.
template <class F>
concept HasJvp = (!requires { F::offers_jvp(); } || F::offers_jvp()) &&
                 (
                     IsLinear<F> || requires { parameters_of_jvp(&F::jvp); } ||
                     requires { parameters_of_jvp(&F::template jvp<Declared<F>>); });

template <class F>
bp_status run_jvp(void* /*user*/, const bp_call* call, bp_tensor* const* outputs, bp_tensor* const* tangents,
                  bp_tensor** results) noexcept {
  using Proto = PrototypeOf<F>;
  static_assert(std::is_same_v<decltype(parameters_of_jvp(member_for<F, Jvp>(call))), decltype(parameters_of(Proto()))>,
                "after the JvpContext, jvp takes the forward's arguments, with the same types");
  return guarded([&] {
    const JvpContext context({as_tensors(outputs), call->output_count}, {as_tensors(tangents), call->input_count});
    auto result =
        Proto::with_arguments(call, [&](const auto&... args) { return member_for<F, Jvp>(call)(context, args...); });
    const std::span<Tensor> returned = tensors_in(result);
    require(returned.size() == call->output_count, ErrorKind::broken_contract, "returned ", returned.size(),
            " tangents for ", call->output_count, " results");
    for (Tensor& tangent : returned) *results++ = tangent.release();
  });
}

template <class F>
const bp_jvp_extension* jvp_table() {
  if constexpr (IsLinear<F>) {
    static constexpr bp_jvp_extension rule{sizeof rule, BP_JVP_LINEAR, nullptr, nullptr};
    return &rule;
  } else {
    static constexpr bp_jvp_extension rule{sizeof rule, HasPlain<F, Jvp> ? BP_JVP_DIFFERENTIABLE : 0, nullptr,
                                           run_jvp<F>};
    return &rule;
  }
}

/// bp_operator_def::extension for a Function.
template <class F>
const void* find_extension(void* /*user*/, [[maybe_unused]] const char* name) noexcept {
  if constexpr (HasJvp<F>) {
    if (std::string_view(name) == BP_JVP_EXTENSION) return jvp_table<F>();
  }
  if constexpr (HasExtensions<F>) {
    return F::extension(name);
  } else {
    return nullptr;
  }
}

}  // namespace backplane::detail
