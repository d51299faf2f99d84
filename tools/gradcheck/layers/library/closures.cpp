#include "library/closures.hpp"

#include <algorithm>

#include "probe/guarded_memory.hpp"

namespace backplane::gradcheck {
namespace {

/// The callables of an operator whose parameters are all single tensors.
struct Closure {
  std::function<std::vector<Tensor>(Context& ctx, const std::vector<Tensor>& inputs)> forward;
  /// For an operator with one result. Empty for a composite.
  std::function<std::vector<Tensor>(const Context& ctx, const Tensor& upstream)> backward{};
};

bp_status closure_forward(void* user, const bp_call* call, bp_tensor** outputs) noexcept {
  return detail::guarded([&] {
    const Closure& closure = *static_cast<const Closure*>(user);
    std::vector<Tensor> inputs(call->arg_count);
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = *detail::as_tensors(&call->args[i].as.tensor);
    Context context(call);
    std::vector<Tensor> results = closure.forward(context, inputs);
    if (!closure.backward) outputs = detail::check(api().output_list(call, static_cast<uint32_t>(results.size())));
    for (Tensor& result : results) *outputs++ = result.release();
  });
}

bp_status closure_backward(void* user, const bp_call* call, bp_tensor** grads) noexcept {
  return detail::guarded([&] {
    const Context context(call);
    std::vector<Tensor> gradients =
        static_cast<const Closure*>(user)->backward(context, *detail::as_tensors(call->upstream));
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (context.needs_grad(i)) grads[i] = gradients[i].release();
    }
  });
}

/// `parameters` are such as "Tensor x".
OwnedOperator closure_operator(Closure closure, const std::string& name, const std::vector<std::string>& parameters,
                               DTypes dtypes) {
  std::string signature = identifier_from(name.empty() ? "function" : name) + '(';
  for (const std::string& parameter : parameters) signature += (signature.ends_with('(') ? "" : ", ") + parameter;
  signature += closure.backward ? ") -> Tensor" : ") -> Tensor[]";
  bp_operator_def def = detail::declare_operator(signature.c_str(), {.dtypes = dtypes, .strided = !closure.backward});
  def.flags |= closure.backward ? 0 : BP_OPERATOR_COMPOSITE;
  def.forward = closure_forward;
  def.backward = closure.backward ? closure_backward : nullptr;
  auto kept = std::make_unique<Closure>(std::move(closure));
  def.user = kept.get();
  const OwnedOperator op(
      detail::check(api().create_operator(&def, [](void* user) { delete static_cast<Closure*>(user); })));
  static_cast<void>(kept.release());  // NOLINT(bugprone-unused-return-value): the core owns it now
  return op;
}

OwnedOperator array_operator(Closure closure, const std::vector<std::string>& names, const std::string& name) {
  require(!names.empty(), "gradcheck: the function has no inputs");
  std::vector<std::string> parameters = names;
  for (std::string& parameter : parameters) parameter.insert(0, "Tensor ");
  return closure_operator(std::move(closure), name, parameters, float64);
}

std::span<const double> elements_of(const Tensor& x) { return {x.data<double>(), static_cast<std::size_t>(x.numel())}; }
std::span<double> mutable_elements_of(const Tensor& x) {
  return {x.mutable_data<double>(), static_cast<std::size_t>(x.numel())};
}

/// An element that the function does not write stays NaN, with or without the guard that would name it as unwritten.
Tensor unwritten_array(Dims shape) {
  Tensor array = empty(shape, float64);
  if (array.numel() > 0 && write_state_of(array, 0) == WriteState::written)
    std::ranges::fill(mutable_elements_of(array), not_a_number);
  return array;
}

/// Adds a product to a sum. Arithmetic would change the mark of an element that was left unwritten.
double add_product(double sum, double weight, double slope) {
  return std::isnan(sum) ? sum : std::isnan(slope) ? slope : sum + weight * slope;
}

std::vector<std::span<const double>> saved_arrays(const Context& ctx) {
  std::vector<std::span<const double>> arrays(ctx.input_count());
  for (std::size_t i = 0; i < arrays.size(); ++i) arrays[i] = elements_of(ctx.saved(i));
  return arrays;
}

/// Returns the outputs, or an undefined tensor if the function refuses.
Tensor evaluate_blocks(const JacobianFunction& function, Arrays x, double** jacobians) {
  std::vector<const double*> blocks;
  for (const std::span<const double> block : x) blocks.push_back(block.data());
  const Tensor y = unwritten_array({static_cast<int64_t>(function.outputs)});
  return function.evaluate(blocks.data(), y.mutable_data<double>(), jacobians) ? y : Tensor();
}

/// The two ways may round differently, even where the output is a small difference of values near 1.
void require_same_outputs(std::span<const double> alone, std::span<const double> with_jacobians) {
  const double tolerance = Precision::of(float32).rtol * std::max(1.0, largest_of(alone));
  for (std::size_t i = 0; i < alone.size(); ++i) {
    require(!std::isfinite(alone[i]) || std::abs(alone[i] - with_jacobians[i]) <= tolerance, "output ", i, " is ",
            with_jacobians[i], " when the Jacobians are asked for, but ", alone[i], " when they are not");
  }
}

std::vector<Tensor> jacobian_backward(const JacobianFunction& function, const Context& ctx, const Tensor& upstream) {
  const std::vector<std::span<const double>> x = saved_arrays(ctx);
  std::vector<Tensor> jacobians(x.size());
  std::vector<double*> pointers(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (!ctx.needs_grad(i)) continue;
    jacobians[i] = unwritten_array({upstream.numel(), std::ssize(x[i])});
    pointers[i] = jacobians[i].mutable_data<double>();
  }
  const Tensor y = evaluate_blocks(function, x, pointers.data());
  require(y.defined(), "the function returns false when the Jacobians are asked for, but true when they are not");
  require_same_outputs(elements_of(ctx.saved(x.size())), elements_of(y));
  const std::span<const double> weights = elements_of(upstream);
  std::vector<Tensor> gradients(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (!jacobians[i].defined()) continue;
    gradients[i] = zeros(ctx.input_shape(i), float64);
    const std::span<double> gradient = mutable_elements_of(gradients[i]);
    for (std::size_t row = 0; row < weights.size(); ++row) {
      const std::span<const double> slopes = elements_of(jacobians[i]).subspan(row * gradient.size());
      // A NaN in one row must not be blamed on the others.
      for (std::size_t j = 0; j < gradient.size() && weights[row] != 0; ++j)
        gradient[j] = add_product(gradient[j], weights[row], slopes[j]);
    }
  }
  return gradients;
}

Vector joined(Arrays arrays) {
  Vector all;
  for (const std::span<const double> array : arrays) all.insert(all.end(), array.begin(), array.end());
  return all;
}

}  // namespace

std::string identifier_from(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  std::string word = !name.empty() && is_digit(name[0]) ? "_" : "";
  for (const char c : name) word += is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ? c : '_';
  return word;
}

std::string input_name(const Options& options, std::size_t position, const std::string& usual) {
  return position < options.input_names.size() && !options.input_names[position].empty() ? options.input_names[position]
                                                                                         : usual;
}

std::string input_name(const Options& options, std::size_t position, const Tensor& input) {
  return input_name(options, position, input.name().empty() ? message("input", position) : input.name());
}

OwnedOperator tensor_operator(TensorFunction function, const std::vector<Tensor>& example, const Options& options,
                              DTypes dtypes) {
  require(!example.empty(), "gradcheck: the function has no inputs");
  require(std::ranges::all_of(example, &Tensor::defined), "gradcheck: an input is an undefined tensor");
  const bool has_float64 =
      std::ranges::any_of(example, [](const Tensor& input) { return real_dtype(input.dtype()) == float64; });
  std::vector<std::string> names;
  std::vector<std::string> parameters;
  std::vector<std::size_t> narrowed;
  for (const Tensor& input : example) {
    if (has_float64 && real_dtype(input.dtype()) == float32) narrowed.push_back(names.size());
    std::string word = identifier_from(input_name(options, names.size(), input));
    while (std::ranges::count(names, word) > 0) word += message('_', names.size());
    names.push_back(word);
    const std::string own = is_complex(input.dtype()) ? "complex64|complex128" : message(input.dtype());
    parameters.push_back(is_floating(input.dtype()) ? "Tensor " + word : message("Tensor<", own, "> ", word));
  }
  const auto forward = [function = std::move(function), narrowed](Context& /*ctx*/, std::vector<Tensor> inputs) {
    for (const std::size_t i : narrowed) inputs[i] = inputs[i].to(with_precision_of(inputs[i].dtype(), float32));
    return function(inputs);
  };
  return closure_operator({forward}, options.name, parameters, dtypes);
}

OwnedOperator as_operator(TensorFunction function, const std::vector<Tensor>& example, const std::string& name) {
  return tensor_operator(std::move(function), example, {.name = name}, floating_dtypes);
}

OwnedOperator vjp_operator(const VjpFunction& function, const std::vector<std::string>& names,
                           const std::string& name) {
  require(function.value && function.vjp, "gradcheck: the function needs both `value` and `vjp`");
  const auto forward = [&function](Context& ctx, const std::vector<Tensor>& inputs) {
    std::vector<std::span<const double>> x;
    for (const Tensor& input : inputs) {
      ctx.save(input);
      x.push_back(elements_of(input));
    }
    const Vector y = function.value(x);
    return std::vector{y.size() == 1 ? scalar(y[0]) : tensor(y)};
  };
  const auto backward = [&function](const Context& ctx, const Tensor& upstream) {
    std::vector<Tensor> gradients(ctx.input_count());
    std::vector<std::span<double>> spans(gradients.size());
    for (std::size_t i = 0; i < gradients.size(); ++i)
      spans[i] = mutable_elements_of(gradients[i] = unwritten_array(ctx.input_shape(i)));
    function.vjp(saved_arrays(ctx), elements_of(upstream), spans);
    return gradients;
  };
  return array_operator({forward, backward}, names, name);
}

OwnedOperator jacobian_operator(const JacobianFunction& function, const std::vector<std::string>& names,
                                std::vector<int64_t> sizes, const std::string& name) {
  require(function.evaluate && function.outputs > 0,
          "gradcheck: the function needs `evaluate` and its number of `outputs`");
  const auto forward = [&function, sizes = std::move(sizes)](Context& ctx, const std::vector<Tensor>& inputs) {
    require(std::ranges::equal(inputs, sizes, {}, &Tensor::numel), "the blocks must have the sizes ", sizes);
    std::vector<std::span<const double>> x;
    for (const Tensor& input : inputs) {
      ctx.save(input);
      x.push_back(elements_of(input));
    }
    const Tensor y = evaluate_blocks(function, x, nullptr);
    require(y.defined(), "the function returns false");
    ctx.save(y);
    return std::vector{y};
  };
  const auto backward = [&function](const Context& ctx, const Tensor& upstream) {
    return jacobian_backward(function, ctx, upstream);
  };
  return array_operator({forward, backward}, names, name);
}

VjpFunction as_vjp(const std::function<double(std::span<const double>)>& value,
                   const std::function<void(std::span<const double>, std::span<double>)>& gradient) {
  const auto vjp = [&gradient](Arrays x, std::span<const double> upstream,
                               std::span<const std::span<double>> gradients) {
    const Vector point = x.size() > 1 ? joined(x) : Vector();
    const std::span<const double> all = x.size() > 1 ? point : x[0];
    const Tensor slopes = unwritten_array({std::ssize(all)});
    gradient(all, mutable_elements_of(slopes));
    const auto* next = slopes.data<double>();
    for (const std::span<double> part : gradients) {
      for (double& each : part) each = add_product(0, upstream[0], *next++);
    }
  };
  return {[&value](Arrays x) { return Vector{x.size() > 1 ? value(joined(x)) : value(x[0])}; }, vjp};
}

}  // namespace backplane::gradcheck
