#pragma once

#include <backplane/create.hpp>
#include <backplane/tensor.hpp>

namespace backplane {

/// What a forward passes on to its backward, and what the engine tells both.
///
/// Inputs are the tensor arguments, numbered in order: a `Tensor[]` counts once for each item, and a `Tensor?` counts
/// even if it was left out.
class Context {
 public:
  explicit Context(const bp_call* call) : call_(call) {}

  std::size_t input_count() const { return call_->input_count; }
  bool needs_grad(std::size_t input) const { return call_->needs_grad[existing(input)] != 0; }
  /// False if no backward will follow, so that a forward can skip preparing for one.
  bool needs_any_grad() const {
    return std::any_of(call_->needs_grad, call_->needs_grad + call_->input_count, [](uint8_t need) { return need; });
  }

  // ---- Forward ----

  /// Keeps tensors for saved(); an undefined one keeps its place. A gradient made from one that is neither an input
  /// nor an output is first-order, because the engine cannot know how that tensor depends on the inputs.
  template <std::same_as<Tensor>... Tensors>
  void save(const Tensors&... tensors) {
    (detail::check(api().save(call_, tensors.handle(), 0)), ...);
  }
  /// Keeps a tensor that does not vary smoothly with the inputs, such as a mask.
  void save_constant(const Tensor& tensor) { detail::check(api().save(call_, tensor.handle(), 1)); }
  /// Keeps any one object for state(). A backward that reads it is first-order.
  template <class State>
  State& save_state(State state) {
    auto* kept = new Kept<State>{{&Kept<State>::tag}, std::move(state)};
    api().set_state(call_, static_cast<Tagged*>(kept),
                    [](void* object) { delete static_cast<Kept<State>*>(static_cast<Tagged*>(object)); });
    return kept->state;
  }

  // ---- Backward ----

  const Tensor& saved(std::size_t index) const {
    require(index < call_->saved_count, "saved(", index, ") is out of range: the forward saved ", call_->saved_count);
    return detail::as_tensors(call_->saved)[index];
  }
  template <class State>
  const State& state() const {
    using Wanted = Kept<std::remove_const_t<State>>;
    const auto* kept = static_cast<const Tagged*>(api().state(call_));
    require(kept != nullptr, "the forward saved no state");
    require(kept->type == &Wanted::tag, "state() asks for another type than the forward saved");
    return static_cast<const Wanted*>(kept)->state;
  }
  Dims input_shape(std::size_t input) const {
    return {described(input).shape, static_cast<std::size_t>(described(input).rank)};
  }
  DType input_dtype(std::size_t input) const { return static_cast<DType>(described(input).dtype); }

  // ---- Sparing memory traffic ----

  /// A new tensor over the memory of an input, an upstream gradient or a saved tensor, if that is dense and nobody
  /// will read it after this call; else undefined. A forward saves first: what is saved is not recycled.
  Tensor recycle(const Tensor& tensor) const { return Tensor::adopt(api().recycle(call_, tensor.handle())); }
  /// Somewhere to write a result like `tensor`, for a kernel that reads each element before it writes it.
  Tensor recycle_or_empty(const Tensor& tensor) const {
    Tensor recycled = recycle(tensor);
    return recycled.defined() ? std::move(recycled) : empty_like(tensor);
  }
  /// In a backward: the dense sum of the gradients that an input has received so far, or undefined.
  /// Add to it, and return it as that input's gradient.
  Tensor take_partial_gradient(std::size_t input) const {
    return Tensor::adopt(api().take_partial_gradient(call_, static_cast<uint32_t>(existing(input))));
  }
  /// The same, for a backward that always adds: it then costs only the elements that it touches.
  Tensor take_partial_gradient_or_zeros(std::size_t input) const {
    Tensor partial = take_partial_gradient(input);
    return partial.defined() ? std::move(partial) : zeros(input_shape(input), input_dtype(input));
  }

 private:
  /// An address stands for the type, since a plugin may be built without RTTI.
  struct Tagged {
    const char* type;
  };
  template <class State>
  struct Kept : Tagged {
    static inline char tag;
    State state;
  };

  std::size_t existing(std::size_t input) const {
    require(input < call_->input_count, "input ", input, " is out of range: there are ", call_->input_count);
    return input;
  }
  const bp_input& described(std::size_t input) const {
    require(call_->inputs != nullptr, "input_shape and input_dtype are for a backward");
    return call_->inputs[existing(input)];
  }

  const bp_call* call_;
};

}  // namespace backplane
