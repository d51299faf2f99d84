// A call's arguments as the operator was promised them: complete, of the declared kinds, promoted and dense.
#pragma once

#include <array>
#include <span>
#include <utility>

#include "operators/implementation.hpp"
#include "small_vector.hpp"
#include "tensor/tensor.hpp"

namespace backplane::core {

/// A set of inputs, a bit for each. It never holds those beyond the 64th.
using InputSet = uint64_t;
constexpr InputSet only_input(std::size_t input) { return input < 64 ? InputSet{1} << input : 0; }

constexpr bool is_number(bp_kind kind) { return kind == BP_KIND_FLOAT || kind == BP_KIND_INT || kind == BP_KIND_BOOL; }
constexpr DType number_dtype(bp_kind kind) {
  return kind == BP_KIND_FLOAT ? float64 : kind == BP_KIND_INT ? int64 : boolean;
}
TensorRef number_tensor(const bp_value& number, DType dtype);

inline std::span<bp_tensor* const> tensors_of(const bp_value& value) {
  if (value.kind == BP_KIND_TENSOR) return {&value.as.tensor, 1};
  return {value.as.tensors, value.kind == BP_KIND_TENSOR_LIST && value.as.tensors != nullptr ? value.count : 0};
}

/// The general path, which takes any call.
class Arguments {
 public:
  /// Errors do not name the operator.
  void bind(const Implementation& op, std::span<const bp_value> given);

  std::span<const bp_value> values() const { return {values_.data(), values_.size()}; }
  /// The tensors among them, in order; null for one that was left out.
  std::span<bp_tensor* const> inputs() const { return {inputs_.data(), inputs_.size()}; }
  /// The inputs that the caller does not read after the call.
  InputSet expiring() const { return expiring_; }

 private:
  void coerce(const bp_parameter& parameter, bp_value& value);
  void bind_tensors(const Implementation& op, DType common);
  void add_input(const Implementation& op, const bp_parameter& parameter, const bp_value& value, DType common);
  TensorImpl* keep(TensorRef temporary);

  SmallVector<bp_value> values_;
  SmallVector<bp_tensor*> inputs_;
  InputSet expiring_ = 0;
  SmallVector<TensorRef, 4> temporaries_;
};

/// The fast path, for an operator with N leading_tensors. It takes a call whose tensors need no cast or copy, and whose
/// other arguments have the declared kinds. Beside floating tensors, one of the N may be a number.
template <std::size_t N>
class ReadyArguments {
 public:
  /// Returns whether the call is such a one. Refusing a wrong one is left to Arguments.
  bool bind(const Implementation& op, std::span<const bp_value> given) {
    count_ = op.info.parameter_count;
    if (given.size() < N || (count_ > N ? !bind_settings(op, given) : given.size() > N)) return false;
    bp_dtype dtypes = 0;
    uint32_t common_flags = BP_TENSOR_CONTIGUOUS;
    InputSet expiring = 0;
    std::size_t number = N;
    for (std::size_t i = 0; i < N; ++i) {
      if (given[i].kind == BP_KIND_TENSOR && given[i].as.tensor != nullptr) [[likely]] {
        bp_tensor* const tensor = given[i].as.tensor;
        set_input(i, tensor);
        dtypes |= tensor->dtype;
        common_flags &= tensor->flags;
        expiring |= (given[i].flags & BP_VALUE_EXPIRING) != 0 ? only_input(i) : 0;
      } else if (N == 1 || !is_number(given[i].kind) || std::exchange(number, i) != N) {
        return false;
      }
    }
    expiring_ = expiring;
    const bool one_declared_dtype = (dtypes & (dtypes - 1)) == 0 && (dtypes & op.def.dtypes) != 0;
    if (!one_declared_dtype || (common_flags == 0 && !op.has(BP_OPERATOR_STRIDED))) return false;
    if (number == N) return true;
    if (!is_floating(static_cast<DType>(dtypes))) return false;
    number_ = number_tensor(given[number], static_cast<DType>(dtypes));
    set_input(number, number_.get());
    expiring_ |= only_input(number);
    return true;
  }

  std::span<const bp_value> values() const { return {values_.data(), count_}; }
  std::span<bp_tensor* const, N> inputs() const { return inputs_; }
  InputSet expiring() const { return expiring_; }

 private:
  void set_input(std::size_t input, bp_tensor* tensor) {
    inputs_[input] = tensor;
    values_[input] = {BP_KIND_TENSOR, 0, 0, {tensor}};
  }

  bool bind_settings(const Implementation& op, std::span<const bp_value> given) {
    if (given.size() > count_ || count_ > values_.size()) return false;
    for (std::size_t i = N; i < count_; ++i) {
      const bp_parameter& parameter = op.parameters[i];
      const bp_value& value = values_[i] = i < given.size() ? given[i] : parameter.default_value;
      if (value.kind == BP_KIND_NONE && parameter.optional != 0) {
        values_[i] = {};
      } else if (value.kind != parameter.kind || (!is_number(value.kind) && value.as.string == nullptr)) {
        return false;
      }
    }
    return true;
  }

  std::array<bp_value, 8> values_;
  std::size_t count_;
  std::array<bp_tensor*, N> inputs_;
  InputSet expiring_;
  TensorRef number_;
};

}  // namespace backplane::core
