// Makes an operator of a scalar function, once that is wrapped as a ScalarKernel.
#pragma once

#include <backplane/ad/array.hpp>
#include <backplane/ad/detail/operator_parts.hpp>
#include <memory>

namespace backplane::ad::detail {

/// The operator's arguments after its tensors: numbers and bools.
using Settings = std::vector<bp_value>;

/// All tensors here are dense and float64, and outside any graph.
class ScalarKernel {
 public:
  ScalarKernel() = default;
  ScalarKernel(const ScalarKernel&) = delete;
  ScalarKernel& operator=(const ScalarKernel&) = delete;
  virtual ~ScalarKernel() = default;

  virtual Tensor value(TensorList inputs, const Settings& settings) const = 0;
  /// The derivative of the result, as the inputs move along `directions`.
  virtual Tensor tangent(TensorList inputs, const Settings& settings, TensorList directions) const = 0;
  /// The gradient by each input, and last the result.
  virtual std::vector<Tensor> gradients(TensorList inputs, const Settings& settings, const Tensor& upstream) const = 0;
  /// The derivatives of all that `gradients` returns, as the inputs move along `directions`.
  virtual std::vector<Tensor> gradient_tangents(TensorList inputs, const Settings& settings, const Tensor& upstream,
                                                TensorList directions) const = 0;
};

struct KernelForm {
  std::size_t tensor_count;
  std::size_t parameter_count;
  bool is_elementwise;
  bool has_second_order;
};

inline std::vector<Tensor> for_kernel(TensorList tensors) {
  std::vector<Tensor> plain;
  for (const Tensor& each : tensors) plain.push_back(each.detach().to(float64).contiguous());
  return plain;
}

inline std::vector<Tensor> broadcast_together(TensorList tensors) {
  Shape shape;
  for (const Tensor& each : tensors) shape = broadcast_shapes(shape, each.shape());
  std::vector<Tensor> wide;
  for (const Tensor& each : tensors) wide.push_back(each.shape() == shape ? each : each.broadcast_to(shape));
  return wide;
}

inline std::vector<Tensor> converted(std::vector<Tensor> tensors, DType dtype) {
  for (Tensor& each : tensors) each = each.to(dtype);
  return tensors;
}

/// An undefined tensor becomes zeros like the one at its place in `models`.
inline std::vector<Tensor> with_zeros(TensorList tensors, TensorList models) {
  std::vector<Tensor> whole(tensors.begin(), tensors.end());
  for (std::size_t i = 0; i < whole.size(); ++i) {
    if (!whole[i].defined()) whole[i] = zeros(models[i].shape(), models[i].dtype());
  }
  return whole;
}

inline std::vector<Tensor> joined(TensorList first, TensorList second) {
  std::vector<Tensor> both(first.begin(), first.end());
  both.insert(both.end(), second.begin(), second.end());
  return both;
}

inline TensorList list_argument(const bp_call* call, std::size_t position) {
  return backplane::detail::Reader<TensorList>::read(call->args[position]);
}

inline TensorList saved_by(const bp_call* call) {
  return {backplane::detail::as_tensors(call->saved), call->saved_count};
}

inline TensorList upstream_of(const bp_call* call) {
  return {backplane::detail::as_tensors(call->upstream), call->output_count};
}

/// The derivatives of one call of the operator. The first ones are operators too, whose own are the second.
template <uint32_t Level>
struct KernelCall {
  std::shared_ptr<const ScalarKernel> kernel;
  std::string name;
  Settings settings;
  Tensor result;

  std::vector<Tensor> gradients(TensorList given, const Tensor& upstream) const {
    const std::vector<Tensor> inputs = for_kernel(given);
    std::vector<Tensor> found =
        converted(kernel->gradients(inputs, settings, for_kernel({upstream})[0]), result.dtype());
    // Another number type may round differently, so only a run in double can show that the function has changed.
    require(are_identical(found.back(), result) ||
                are_identical(kernel->value(inputs, settings).to(result.dtype()), result),
            ErrorKind::stale_saved_tensor, "the function gave another result when it was run again for its gradient: ",
            "it is random, or what it refers to has changed since the call");
    found.pop_back();
    return found;
  }

  /// The Hessian of upstream * result times the directions, and last the result's tangent.
  std::vector<Tensor> second_derivatives(TensorList inputs, const Tensor& upstream, TensorList directions) const {
    return converted(kernel->gradient_tangents(for_kernel(inputs), settings, for_kernel({upstream})[0],
                                               for_kernel(with_zeros(directions, inputs))),
                     result.dtype());
  }

  /// Of the inputs, and then the upstream gradient.
  OwnedOperator gradient_operator() const {
    const auto inputs_in = [](TensorList all) -> TensorList { return all.first(all.size() - 1); };
    const auto forward = [=, *this](const bp_call* call) {
      const TensorList all = list_argument(call, 0);
      for (const Tensor& each : all) Context(call).save(each);
      return gradients(inputs_in(all), all.back());
    };
    // The Hessian is symmetric, so the backward is the derivative along the gradients that arrive.
    const auto backward = [=, *this](const bp_call* call) {
      return second_derivatives(inputs_in(saved_by(call)), saved_by(call).back(), upstream_of(call));
    };
    const auto jvp = [=, *this](const bp_call* call, TensorList /*outputs*/, TensorList tangents) {
      const TensorList all = list_argument(call, 0);
      std::vector<Tensor> moved = second_derivatives(inputs_in(all), all.back(), inputs_in(tangents));
      moved.pop_back();
      if (!tangents.back().defined()) return moved;
      const std::vector<Tensor> by_upstream = gradients(inputs_in(all), tangents.back());
      for (std::size_t i = 0; i < moved.size(); ++i) moved[i].add_from(by_upstream[i]);
      return moved;
    };
    return OperatorOfParts::create<Level>(name + "_gradient(Tensor[] inputs_and_upstream) -> Tensor[]", {}, {},
                                          {.forward = forward, .backward = backward, .jvp = jvp});
  }

  OwnedOperator tangent_operator() const {
    const auto forward = [*this](const bp_call* call) {
      const TensorList inputs = list_argument(call, 0);
      const TensorList directions = list_argument(call, 1);
      for (const Tensor& each : joined(inputs, directions)) Context(call).save(each);
      return converted({kernel->tangent(for_kernel(inputs), settings, for_kernel(directions))}, result.dtype());
    };
    const auto backward = [*this](const bp_call* call) {
      const TensorList inputs = saved_by(call).first(call->saved_count / 2);
      const Tensor& upstream = upstream_of(call)[0];
      std::vector<Tensor> by_inputs = second_derivatives(inputs, upstream, saved_by(call).last(inputs.size()));
      by_inputs.pop_back();
      return joined(by_inputs, gradients(inputs, upstream));
    };
    return OperatorOfParts::create<Level>(name + "_tangent(Tensor[] inputs, Tensor[] directions) -> Tensor", {}, {},
                                          {.forward = forward, .backward = backward});
  }
};

template <uint32_t Level>
struct ScalarOperator {
  std::shared_ptr<const ScalarKernel> kernel;
  KernelForm form;
  std::string name{};

  KernelCall<Level> made_by(const bp_call* call, const Tensor& result) const {
    return {kernel, name, settings_of(call), result.detach()};
  }
  Settings settings_of(const bp_call* call) const {
    return {call->args + form.tensor_count, call->args + call->arg_count};
  }
  std::vector<Tensor> inputs_of(const bp_call* call) const {
    std::vector<Tensor> inputs(form.tensor_count);
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = backplane::detail::Reader<Tensor>::read(call->args[i]);
    return inputs;
  }
  std::vector<Tensor> with_common_shape(TensorList tensors) const {
    return form.is_elementwise ? broadcast_together(tensors) : joined(tensors, {});
  }

  std::vector<Tensor> forward(const bp_call* call) const {
    const std::vector<Tensor> inputs = inputs_of(call);
    const Tensor result = kernel->value(for_kernel(with_common_shape(inputs)), settings_of(call)).to(inputs[0].dtype());
    for (const Tensor& each : joined(inputs, {result})) Context(call).save(each);
    return {result};
  }

  std::vector<Tensor> backward(const bp_call* call, bool is_recorded) const {
    const std::vector<Tensor> inputs = with_common_shape(saved_by(call).first(form.tensor_count));
    const KernelCall<Level> made = made_by(call, saved_by(call).back());
    if (is_recorded) return made.gradient_operator().call_list(joined(inputs, upstream_of(call)));
    return made.gradients(inputs, upstream_of(call)[0]);
  }

  std::vector<Tensor> jvp(const bp_call* call, const Tensor& result, TensorList tangents) const {
    const std::vector<Tensor> inputs = inputs_of(call);
    return made_by(call, result)
        .tangent_operator()
        .call_list(with_common_shape(inputs), with_common_shape(with_zeros(tangents, inputs)));
  }
};

inline void require_matching_signature(Operator op, const KernelForm& form) {
  require(op.parameters().size() == form.parameter_count, op.name(), ": the signature has ", op.parameters().size(),
          " parameters, but the C++ function takes ", form.parameter_count);
  for (std::size_t i = 0; i < form.parameter_count; ++i) {
    const bp_parameter& parameter = *op.parameters()[i];
    const bool is_tensor = parameter.kind == BP_KIND_TENSOR && parameter.dtypes == 0;
    const bool is_setting =
        parameter.kind == BP_KIND_FLOAT || parameter.kind == BP_KIND_INT || parameter.kind == BP_KIND_BOOL;
    require((is_tensor || is_setting) && parameter.optional == 0 && !also_takes_string(parameter), op.name(),
            ": scalar code takes a plain Tensor, ", "a float, an int or a bool, but ", parameter.name,
            " is none of those in ", op.signature());
    require(is_tensor == (i < form.tensor_count), op.name(), ": the C++ type of ", parameter.name,
            " does not match its type in ", op.signature(),
            ". Tensors come first and are generic; the others are declared as double, int64_t or bool");
  }
  require(op.results().size() == 1 && op.results()[0]->kind == BP_KIND_TENSOR, op.name(),
          ": scalar code returns one Tensor, unlike ", op.signature());
}

template <uint32_t Level>
OwnedOperator create_operator(const std::string& signature, const std::string& description,
                              std::shared_ptr<const ScalarKernel> kernel, const KernelForm& form) {
  const auto made = std::make_shared<ScalarOperator<Level>>(ScalarOperator<Level>{std::move(kernel), form});
  OperatorParts parts{.forward = [made](const bp_call* call) { return made->forward(call); },
                      .backward = [made](const bp_call* call) { return made->backward(call, false); }};
  if (form.has_second_order) {
    parts.differentiable_backward = [made](const bp_call* call) { return made->backward(call, true); };
    parts.jvp = [made](const bp_call* call, TensorList outputs, TensorList tangents) {
      return made->jvp(call, outputs[0], tangents);
    };
    parts.jvp_is_differentiable = true;
  }
  const Traits traits{.strided = true, .broadcasts = form.is_elementwise};
  OwnedOperator op = OperatorOfParts::create<Level>(signature, description, traits, std::move(parts));
  made->name = op.name();
  require_matching_signature(op, form);
  return op;
}

}  // namespace backplane::ad::detail
