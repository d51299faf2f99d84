#pragma once

#include <span>

#include "operators/implementation.hpp"
#include "small_vector.hpp"
#include "tensor/tensor.hpp"

namespace backplane::core {

/// A call's arguments as the operator was promised them: complete, of the declared kinds, promoted and dense.
class Arguments {
 public:
  /// Errors do not name the operator.
  void bind(const Implementation& op, std::span<const bp_value> given);

  std::span<const bp_value> values() const { return {values_.data(), values_.size()}; }
  /// The tensors among them, in order; null for one that was left out.
  std::span<bp_tensor* const> inputs() const { return {inputs_.data(), inputs_.size()}; }
  /// Whether this is just one of the inputs, and one that nobody reads after the call.
  bool is_expiring(const TensorImpl& tensor) const;

 private:
  bool bind_ready_tensors(const Implementation& op, std::span<const bp_value> given);
  void bind_any(const Implementation& op, std::span<const bp_value> given);
  void coerce(const bp_parameter& parameter, bp_value& value);
  void bind_tensors(const Implementation& op, DType common);
  void add_input(const Implementation& op, const bp_parameter& parameter, const bp_value& value, DType common);
  TensorImpl* keep(TensorRef temporary);

  SmallVector<bp_value> values_;
  SmallVector<bp_tensor*> inputs_;
  SmallVector<const bp_tensor*> expiring_;
  SmallVector<TensorRef, 4> temporaries_;
};

}  // namespace backplane::core
