#pragma once

#include <backplane/tensor.hpp>
#include <optional>
#include <tuple>
#include <utility>

namespace backplane {
namespace detail {

/// A graph must not hold a user's leaf, whose differentiable gradient may hold that graph. A view of it is safe.
template <class Arg>
Arg for_graph(Arg arg) {
  if constexpr (std::is_same_v<Arg, Tensor>) {
    if (arg.defined() && arg.requires_grad() && arg.is_leaf()) return arg.broadcast_to(arg.shape());
  }
  return arg;
}

}  // namespace detail

/// Whether a checkpointed function is running again on this thread. A side effect that must happen once asks this.
inline bool is_recomputing() { return (api().mode() & BP_MODE_RECOMPUTING) != 0; }

/// Returns function(args...), but keeps nothing that its operators saved: a backward that needs that runs the function
/// again. This trades a second forward for the memory of a long graph.
///
/// Gradients reach every tensor that the function uses, captured ones too, and to any order. The function and the
/// arguments are copied; whatever it captures by reference must last until the backward. A second run that makes other
/// calls or sees other values is an error. It gets the same numbers from the default random stream. If the caller is
/// not recording, it runs in InferenceMode.
///
/// The arguments of a checkpoint inside another are dropped too, so halving n steps again and again keeps log n states.
template <class Function, class... Args>
auto checkpoint(Function function, Args... args) {
  using Result = std::remove_cvref_t<std::invoke_result_t<Function&, const Args&...>>;
  struct Closure {
    Function function;
    std::tuple<Args...> args;
    /// Only the first run has anywhere to put its result.
    std::optional<Result>* result;
  };
  const auto body = [](void* user) noexcept {
    return detail::guarded([&] {
      Closure& closure = *static_cast<Closure*>(user);
      std::optional<Result>* destination = std::exchange(closure.result, nullptr);
      // A copy, so that a function with state of its own starts each run alike.
      Function fresh = closure.function;
      Result value = std::apply(fresh, std::as_const(closure.args));
      if (destination != nullptr) destination->emplace(std::move(value));
    });
  };
  std::optional<Result> result;
  detail::check(api().checkpoint(body,
                                 new Closure{std::move(function), {detail::for_graph(std::move(args))...}, &result},
                                 [](void* user) { delete static_cast<Closure*>(user); }));
  return std::move(*result);
}

}  // namespace backplane
