// What the forward rule of a Function is written with.
#pragma once

#include <backplane/tensor.hpp>

namespace backplane {

/// `static constexpr auto jvp = linear_jvp;` says that an operator is linear in all its floating inputs together, as a
/// reshape or a concatenation is, so that it is its own forward rule.
inline constexpr struct LinearJvp {
} linear_jvp;

/// What a forward rule gets beside the forward's arguments. Inputs are numbered as in Context.
class JvpContext {
 public:
  JvpContext(TensorList outputs, TensorList tangents) : outputs_(outputs), tangents_(tangents) {}

  /// It has the input's shape and dtype, or is undefined for zero. At least one is defined.
  const Tensor& tangent(std::size_t input) const {
    require(input < tangents_.size(), "tangent(", input, ") is out of range: there are ", tangents_.size(), " inputs");
    return tangents_[input];
  }
  /// What the forward returned.
  const Tensor& output(std::size_t index = 0) const {
    require(index < outputs_.size(), "output(", index, ") is out of range: there are ", outputs_.size());
    return outputs_[index];
  }

  /// Takes a callable for each input, and adds up what they make of the tangents that are defined. For a * b:
  ///
  ///     ctx.sum_of_terms([&](const Tensor& da) { return da * b; }, [&](const Tensor& db) { return a * db; })
  ///
  /// It needs <backplane/ops.hpp>.
  template <class... Terms>
  Tensor sum_of_terms(const Terms&... terms) const {
    Tensor total;
    std::size_t input = 0;
    const auto add_term = [&](const auto& term) {
      const Tensor& given = tangent(input++);
      if (given.defined()) total = total.defined() ? std::move(total) + term(given) : term(given);
    };
    (add_term(terms), ...);
    return total;
  }

 private:
  TensorList outputs_;
  TensorList tangents_;
};

}  // namespace backplane
