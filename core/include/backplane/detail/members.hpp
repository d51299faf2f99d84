// Finds the static members of a Function, each of which may be a template on the element type.
#pragma once

#include <backplane/operator.hpp>
#include <backplane/traits.hpp>

namespace backplane::detail {

constexpr bool is_tensor_kind(bp_kind kind) { return kind == BP_KIND_TENSOR || kind == BP_KIND_TENSOR_LIST; }

template <class F>
constexpr Traits traits_of() {
  if constexpr (requires { F::traits; }) {
    return F::traits;
  } else {
    return {};
  }
}

/// The dtype in which a call's plain Tensor inputs arrived; the lowest declared one if there are none.
inline DType promoted_dtype(Operator op, const bp_call* call) {
  uint32_t input = 0;
  for (uint32_t i = 0; i < call->arg_count; ++i) {
    const bp_parameter& parameter = *op.parameters()[i];
    if (!is_tensor_kind(parameter.kind)) continue;
    const bp_value& value = call->args[i];
    const bool is_list = parameter.kind == BP_KIND_TENSOR_LIST;
    const uint32_t count = is_list ? value.count : 1;
    if (parameter.dtypes == 0 && count > 0) {
      if (call->inputs != nullptr) {
        if (call->inputs[input].dtype != 0) return static_cast<DType>(call->inputs[input].dtype);
      } else if (value.kind != BP_KIND_NONE) {
        return static_cast<DType>((is_list ? value.as.tensors[0] : value.as.tensor)->dtype);
      }
    }
    input += count;
  }
  return common_dtype({}, DTypes(op.info().dtypes)).value();
}

/// A member that F may have: `plain<F>()` is its address, or `typed<F, T>()` if it is a template.
struct Forward {
  template <class F>
  static constexpr auto plain() -> decltype(&F::forward) {
    return &F::forward;
  }
  template <class F, class T>
  static constexpr auto typed() -> decltype(&F::template forward<T>) {
    return &F::template forward<T>;
  }
};
struct Backward {
  template <class F>
  static constexpr auto plain() -> decltype(&F::backward) {
    return &F::backward;
  }
  template <class F, class T>
  static constexpr auto typed() -> decltype(&F::template backward<T>) {
    return &F::template backward<T>;
  }
};
struct DifferentiableBackward {
  template <class F>
  static constexpr auto plain() -> decltype(&F::differentiable_backward) {
    return &F::differentiable_backward;
  }
  template <class F, class T>
  static constexpr auto typed() -> decltype(&F::template differentiable_backward<T>) {
    return &F::template differentiable_backward<T>;
  }
};

template <class F, class Member>
concept HasPlain = requires { Member::template plain<F>(); };

template <class F, class T>
inline constexpr bool declares = traits_of<F>().dtypes.contains(dtype_of<T>);

template <class F, class First, class... Others>
constexpr auto first_declared() {
  if constexpr (declares<F, First> || sizeof...(Others) == 0) {
    return First{};
  } else {
    return first_declared<F, Others...>();
  }
}

/// T if F declares it, and else another type that it does. A template member need not compile for any other.
template <class F, class T = double>
using Declared =
    decltype(first_declared<F, T, double, float, int64_t, std::complex<double>, std::complex<float>, bool>());

template <class F, class Member>
concept Has = HasPlain<F, Member> || requires { Member::template typed<F, Declared<F>>(); };

/// The function to run. Of a template it is the instance for the call's dtype.
template <class F, class Member>
auto member_for([[maybe_unused]] const bp_call* call) {
  if constexpr (HasPlain<F, Member>) {
    return Member::template plain<F>();
  } else {
    return dispatch_any(promoted_dtype(F::as_operator(), call),
                        []<class T> { return Member::template typed<F, Declared<F, T>>(); });
  }
}

}  // namespace backplane::detail
