// Makes an operator of a scalar function, once that is wrapped as a ScalarKernel.
#pragma once

#include <backplane/ad/array.hpp>
#include <backplane/closure.hpp>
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

inline std::vector<Tensor> saved_tensors(const Context& context, std::size_t count) {
  std::vector<Tensor> tensors(count);
  for (std::size_t i = 0; i < count; ++i) tensors[i] = context.saved(i);
  return tensors;
}

inline std::vector<Tensor> converted(std::vector<Tensor> tensors, DType dtype) {
  for (Tensor& each : tensors) each = each.to(dtype);
  return tensors;
}

/// One call of the operator, as its backward knows it.
struct KernelCall {
  std::shared_ptr<const ScalarKernel> kernel;
  Settings settings;
  Tensor result;

  /// `tensors` are the inputs and then the upstream gradient.
  std::vector<Tensor> gradients(TensorList tensors) const {
    const std::vector<Tensor> plain = for_kernel(tensors);
    const TensorList inputs(plain.data(), plain.size() - 1);
    std::vector<Tensor> found = converted(kernel->gradients(inputs, settings, plain.back()), result.dtype());
    // Another number type may round differently, so only a run in double can show that the function has changed.
    require(are_identical(found.back(), result) ||
                are_identical(kernel->value(inputs, settings).to(result.dtype()), result),
            ErrorKind::stale_saved_tensor, "the function gave another result when it was run again for its gradient: ",
            "it is random, or what it refers to has changed since the call");
    found.pop_back();
    return found;
  }

  /// The backward of `gradients`. By symmetry of the Hessian, that is their derivative along the gradients that arrive.
  std::vector<Tensor> second_derivatives(TensorList tensors, TensorList arriving) const {
    const std::vector<Tensor> plain = for_kernel(tensors);
    const TensorList inputs(plain.data(), plain.size() - 1);
    std::vector<Tensor> directions(arriving.begin(), arriving.end());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!directions[i].defined()) directions[i] = zeros(inputs[i].shape(), float64);
    }
    return converted(kernel->gradient_tangents(inputs, settings, plain.back(), for_kernel(directions)), result.dtype());
  }
};

/// The gradients as an operator, whose backward gives the second derivatives and is itself first-order.
template <uint32_t Level>
OwnedOperator gradient_operator(const std::string& name, const KernelCall& call) {
  const auto forward = [call](Context& context, TensorList tensors) {
    for (const Tensor& each : tensors) context.save(each);
    return call.gradients(tensors);
  };
  const auto backward = [call](const Context& context, TensorList arriving) {
    // It detaches the tensors that it reads, so it has to say that it cannot be differentiated.
    api().note_raw_read();
    return call.second_derivatives(saved_tensors(context, context.input_count()), arriving);
  };
  return backplane::make_operator<decltype(forward), decltype(backward), Level>(
      name + "_gradient(Tensor[] inputs_and_upstream) -> Tensor[]", forward, backward);
}

template <uint32_t Level>
struct ScalarOperator {
  std::shared_ptr<const ScalarKernel> kernel;
  KernelForm form;
  std::string name{};

  Settings settings_of(const bp_call* call) const {
    return {call->args + form.tensor_count, call->args + call->arg_count};
  }
  std::vector<Tensor> with_common_shape(std::vector<Tensor> inputs) const {
    return form.is_elementwise ? broadcast_together(inputs) : inputs;
  }

  Tensor forward(const bp_call* call) const {
    Context context(call);
    std::vector<Tensor> inputs;
    for (std::size_t i = 0; i < form.tensor_count; ++i) {
      context.save(inputs.emplace_back(backplane::detail::Reader<Tensor>::read(call->args[i])));
    }
    Tensor result = kernel->value(for_kernel(with_common_shape(inputs)), settings_of(call)).to(inputs[0].dtype());
    context.save(result);
    return result;
  }

  std::vector<Tensor> backward(const bp_call* call, bool is_recorded) const {
    const Context context(call);
    std::vector<Tensor> tensors = with_common_shape(saved_tensors(context, form.tensor_count));
    tensors.push_back(*backplane::detail::as_tensors(call->upstream));
    const KernelCall made{kernel, settings_of(call), context.saved(form.tensor_count).detach()};
    return is_recorded ? gradient_operator<Level>(name, made).call_list(tensors) : made.gradients(tensors);
  }

  template <bool IsRecorded>
  static bp_status run_backward(void* user, const bp_call* call, bp_tensor** grads) noexcept {
    return backplane::detail::guarded([&] {
      for (Tensor& each : static_cast<const ScalarOperator*>(user)->backward(call, IsRecorded)) {
        *grads++ = each.release();
      }
    });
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
    require((is_tensor || is_setting) && parameter.optional == 0, op.name(), ": scalar code takes a plain Tensor, ",
            "a float, an int or a bool, but ", parameter.name, " is none of those in ", op.signature());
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
  using Made = ScalarOperator<Level>;
  auto made = std::make_unique<Made>(Made{std::move(kernel), form});
  bp_operator_def def =
      backplane::detail::declare_operator(signature.c_str(), {.strided = true, .broadcasts = form.is_elementwise});
  def.description = description.c_str();
  def.user = made.get();
  def.forward = [](void* user, const bp_call* call, bp_tensor** outputs) noexcept {
    return backplane::detail::guarded([&] { *outputs = static_cast<const Made*>(user)->forward(call).release(); });
  };
  def.backward = Made::template run_backward<false>;
  if (form.has_second_order) def.differentiable_backward = Made::template run_backward<true>;
  OwnedOperator op(backplane::detail::check(
      api<Level>().create_operator(&def, [](void* user) { delete static_cast<Made*>(user); })));
  Made* const owned_by_core = made.release();
  owned_by_core->name = op.name();
  require_matching_signature(op, form);
  return op;
}

}  // namespace backplane::ad::detail
