#pragma once

#include <backplane/api.hpp>
#include <optional>
#include <tuple>
#include <utility>

namespace backplane {

/// Returns function(args...), but keeps nothing that its operators saved: a backward that needs that runs the function
/// again. This trades a second forward for the memory of a long graph.
///
/// Gradients reach every tensor that the function uses, captured ones too, and to any order. The function and the
/// arguments are copied; whatever it captures by reference must last until the backward. It must make the same calls
/// each time. It gets the same numbers from the default random stream, but a Generator is its own to copy.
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
      Result value = std::apply(closure.function, std::as_const(closure.args));
      if (destination != nullptr) destination->emplace(std::move(value));
    });
  };
  std::optional<Result> result;
  detail::check(api().checkpoint(body, new Closure{std::move(function), {std::move(args)...}, &result},
                                 [](void* user) { delete static_cast<Closure*>(user); }));
  return std::move(*result);
}

}  // namespace backplane
