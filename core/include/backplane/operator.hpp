// Finding operators and calling them.
#pragma once

#include <array>
#include <atomic>
#include <backplane/argument.hpp>
#include <string>
#include <vector>

namespace backplane {

/// Whether its type ends in `|str`. A host of ABI level 1 has no such types, and lacks the member.
inline bool also_takes_string(const bp_parameter& parameter) {
  return parameter.struct_size > offsetof(bp_parameter, or_string) && parameter.or_string != 0;
}
namespace detail {

// A first argument that can be an Operand is taken as one, which learns the caller's place and may be recycled.
template <class... Args>
inline constexpr bool starts_with_operand = false;
template <class First, class... Rest>
inline constexpr bool starts_with_operand<First, Rest...> = std::is_convertible_v<const First&, const Operand&>;
template <class... Args>
concept WithoutFirstOperand = !starts_with_operand<Args...>;

}  // namespace detail

/// A handle. One that was found by name stays valid for ever. Looking one up costs a lock and a search; calling it
/// costs neither.
class Operator {
 public:
  explicit Operator(const std::string& name) : handle_(detail::check(api().find_operator(name.c_str()))) {}
  explicit Operator(const bp_operator* handle) : handle_(handle) {}

  const bp_operator* handle() const { return handle_; }
  const bp_operator_info& info() const { return *api().operator_info(handle_); }
  std::string_view name() const { return info().name; }
  /// "backplane::exp" for a standard operator or its override: a name that finds it whichever plugins are loaded.
  /// For an operator that was registered in no scope, this is name().
  std::string_view qualified_name() const { return detail::has_level_2() ? info().qualified_name : info().name; }
  std::string_view signature() const { return info().signature; }
  std::string_view description() const { return info().description; }
  std::span<const bp_parameter* const> parameters() const { return {info().parameters, info().parameter_count}; }
  std::span<const bp_parameter* const> results() const { return {info().results, info().result_count}; }
  /// Whether any result can have a gradient with respect to any argument.
  bool has_gradient() const {
    const auto differentiable = [](const bp_parameter* each) { return each->differentiable != 0; };
    return std::ranges::any_of(results(), differentiable) && std::ranges::any_of(parameters(), differentiable);
  }
  /// For an override: what it took the place of, to which it can leave some cases.
  Operator replaced() const {
    require(info().replaced != nullptr, name(), ": has replaced no other operator");
    return Operator(info().replaced);
  }

  /// The table of an optional extension, such as "gemm/1", or null if the operator lacks it.
  const void* extension(const char* extension_name) const {
    return detail::has_level_2() ? api().operator_extension(handle_, extension_name) : nullptr;
  }

  /// Calls an operator that has one result.
  template <class... Args>
  Tensor operator()(const Operand& first, const Args&... args) const {
    return std::move(call<1>(first, args...)[0]);
  }
  template <class... Args>
    requires detail::WithoutFirstOperand<Args...>
  Tensor operator()(const Args&... args) const {
    return std::move(call<1>(args...)[0]);
  }

  /// Calls an operator that has N results.
  template <std::size_t N, class... Args>
  std::array<Tensor, N> call(const Args&... args) const {
    const auto values = arrange(args...);
    std::array<bp_tensor*, N> handles;
    detail::check(api().call(handle_, values.data(), static_cast<uint32_t>(values.size()), handles.data(), N));
    (expire(args), ...);
    std::array<Tensor, N> outputs;
    for (std::size_t i = 0; i < N; ++i) outputs[i] = Tensor::adopt(handles[i]);
    return outputs;
  }

  /// Calls any operator.
  template <class... Args>
  std::vector<Tensor> call_list(const Args&... args) const {
    std::vector<Tensor> outputs = call_values(arrange(args...));
    (expire(args), ...);
    return outputs;
  }

  /// Calls any operator, with arguments that were put together at run time.
  std::vector<Tensor> call_values(std::span<const bp_value> values) const {
    std::vector<Tensor> outputs;
    const auto receive = [](void* user, bp_tensor* const* handles, uint32_t count) noexcept {
      const Tensor* first = detail::as_tensors(handles);
      return detail::guarded([&] { static_cast<std::vector<Tensor>*>(user)->assign(first, first + count); });
    };
    detail::check(api().call_list(handle_, values.data(), static_cast<uint32_t>(values.size()), receive, &outputs));
    return outputs;
  }

  /// The position of a parameter.
  std::size_t position_of(std::string_view parameter) const {
    for (std::size_t i = 0; i < parameters().size(); ++i) {
      if (parameters()[i]->name == parameter) return i;
    }
    fail(name(), ": has no argument \"", parameter, "\"; it is ", signature());
  }

 private:
  template <class Arg>
  static void expire(const Arg& arg) {
    if constexpr (std::is_same_v<Arg, Operand>) arg.expire();
  }

  template <class... Args>
  auto arrange(const Args&... args) const {
    // The last operand that knows its place: in `a += b`, that of `a` is in this library.
    CallSite site;
    [[maybe_unused]] const auto note = [&](const auto& arg) {
      if constexpr (requires { arg.site(); }) site = arg.site().file != nullptr ? arg.site() : site;
    };
    (note(args), ...);
    site.announce();
    if constexpr ((std::is_same_v<Args, NamedArgument> || ...)) {
      std::vector<bp_value> values;
      bool named = false;
      (place(values, named, args), ...);
      return values;
    } else {
      return std::array<bp_value, sizeof...(Args)>{Argument(args).value()...};
    }
  }

  void place(std::vector<bp_value>& values, bool& named, const Argument& argument) const {
    require(!named, name(), ": an argument by position follows one by name");
    values.push_back(argument.value());
  }

  void place(std::vector<bp_value>& values, bool& named, const NamedArgument& argument) const {
    named = true;
    const std::size_t position = position_of(argument.name);
    if (position >= values.size()) values.resize(position + 1, detail::make_value(BP_KIND_DEFAULT));
    require(values[position].kind == BP_KIND_DEFAULT, name(), ": ", argument.name, " is given twice");
    values[position] = argument.argument.value();
  }

  const bp_operator* handle_;
};

/// Keeps an operator that is looked up on first need. `static const Operator op(name)` does so under a lock, and a
/// child that is forked just then would wait for it for ever. Here several threads may look it up, and all get the
/// first answer.
class OperatorCache {
 public:
  template <class Find>
  Operator get(const Find& find) {
    const bp_operator* handle = handle_.load(std::memory_order_acquire);
    return Operator(handle != nullptr ? handle : keep(find()));
  }

 private:
  [[gnu::noinline, gnu::cold]] const bp_operator* keep(Operator found) {
    const bp_operator* earlier = nullptr;
    return handle_.compare_exchange_strong(earlier, found.handle()) ? found.handle() : earlier;
  }

  std::atomic<const bp_operator*> handle_ = nullptr;
};

/// An operator's name, and the place that asks for it.
struct OperatorName {
  template <std::convertible_to<std::string_view> Text>
  OperatorName(const Text& name, CallSite place = CallSite::here()) : text(std::string_view(name)), site(place) {}

  Operator find() const {
    const Operator op(text);
    site.announce();
    return op;
  }

  std::string text;
  CallSite site;
};

/// Calls an operator that has one result, by name. In a loop, keep an Operator instead.
template <class... Args>
Tensor call(const OperatorName& name, const Args&... args) {
  return std::move(name.find().call<1>(args...)[0]);
}

/// Calls any operator by name.
template <class... Args>
std::vector<Tensor> call_list(const OperatorName& name, const Args&... args) {
  return name.find().call_list(args...);
}

}  // namespace backplane
