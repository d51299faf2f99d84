#include "checker/callback_operator.hpp"

#include <nanobind/stl/complex.h>

#include "operators/arrays.hpp"

namespace nb = nanobind;

namespace backplane::python {
namespace {

struct Callbacks {
  nb::object forward;
  std::optional<OwnedOperator> gradient;
  /// 0 if the result is a `Tensor[]`.
  std::size_t result_count = 0;
};

/// Of the search that runs on this thread.
thread_local uint64_t pinned_seed = 0;
thread_local std::exception_ptr ending_exception;

/// It is writable, so that the guards see a function that writes to it.
nb::object numpy_view(const Tensor& tensor) { return tensor.defined() ? to_writable_numpy(tensor) : nb::none(); }

template <class Items, class Convert>
nb::list list_of(const Items& items, Convert convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

nb::object argument_from(const bp_value& value) {
  switch (value.kind) {
    case BP_KIND_TENSOR:
      return numpy_view(*detail::as_tensors(&value.as.tensor));
    case BP_KIND_TENSOR_LIST:
      return list_of(std::span(detail::as_tensors(value.as.tensors), value.count), numpy_view);
    case BP_KIND_FLOAT:
      return nb::float_(value.as.real);
    case BP_KIND_INT:
      return nb::int_(value.as.integer);
    case BP_KIND_BOOL:
      return nb::bool_(value.as.integer != 0);
    case BP_KIND_STRING:
      return nb::str(value.as.string, value.count);
    case BP_KIND_INT_LIST:
      return nb::tuple(list_of(std::span(value.as.integers, value.count), std::identity()));
    case BP_KIND_FLOAT_LIST:
      return nb::tuple(list_of(std::span(value.as.reals, value.count), std::identity()));
    default:
      return nb::none();
  }
}

/// No Python exception may cross the core, so each becomes an Error here.
template <class Body>
bp_status calling_python(const Body& body) noexcept {
  return detail::guarded([&] {
    try {
      body();
    } catch (const nb::python_error& raised) {
      const nb::handle failure = raised.value();
      if (nb::hasattr(failure, "native_kind")) {
        fail(static_cast<ErrorKind>(nb::cast<int>(failure.attr("native_kind"))),
             nb::cast<nb::bytes>(failure.attr("native_message")).c_str());
      }
      ending_exception = std::current_exception();
      fail(ErrorKind::interrupted, "a Python exception ends the check");
    }
  });
}

bp_status run_forward(void* user, const bp_call* call, bp_tensor** outputs) noexcept {
  return calling_python([&] {
    const Callbacks& callbacks = *static_cast<const Callbacks*>(user);
    Context context(call);
    const std::span arguments(call->args, call->arg_count);
    nb::object needs = nb::none();
    if (context.needs_any_grad())
      needs = list_of(std::span(call->needs_grad, call->input_count), [](uint8_t need) { return need != 0; });
    const nb::object answer = callbacks.forward(list_of(arguments, argument_from), needs, pinned_seed);
    if (!needs.is_none()) context.save_state<nb::object>(answer[1]);
    for (const bp_value& argument : arguments) {
      if (callbacks.gradient && argument.kind == BP_KIND_TENSOR) context.save(*detail::as_tensors(&argument.as.tensor));
    }
    const nb::object results = answer[0];
    const std::size_t count = nb::len(results);
    if (callbacks.result_count == 0) outputs = detail::check(api().output_list(call, static_cast<uint32_t>(count)));
    require(callbacks.result_count == 0 || count == callbacks.result_count, "the number of results changes");
    for (const nb::handle result : results) {
      Tensor output = borrow_array(nb::cast<ConstArray>(result));
      // The backward needs the shape of an output whose upstream gradient is left out.
      if (callbacks.gradient) context.save_constant(scalar(0, output.dtype()).broadcast_to(output.shape()));
      *outputs++ = output.release();
    }
  });
}

bp_status run_backward(void* /*user*/, const bp_call* call, bp_tensor** grads) noexcept {
  return calling_python([&] {
    const Context context(call);
    const nb::object gradients = context.state<nb::object>()(
        list_of(std::span(detail::as_tensors(call->upstream), call->output_count), numpy_view));
    for (std::size_t i = 0; i < call->input_count; ++i) {
      const nb::object gradient = gradients[i];
      if (context.needs_grad(i) && !gradient.is_none())
        grads[i] = borrow_array(nb::cast<ConstArray>(gradient)).release();
    }
  });
}

bp_status run_differentiable_backward(void* user, const bp_call* call, bp_tensor** grads) noexcept {
  return detail::guarded([&] {
    const Context context(call);
    std::vector<Tensor> upstream(detail::as_tensors(call->upstream),
                                 detail::as_tensors(call->upstream) + call->output_count);
    for (std::size_t i = 0; i < upstream.size(); ++i) {
      if (!upstream[i].defined()) upstream[i] = context.saved(call->input_count + i).clone();
    }
    // The tensors come first among the parameters.
    std::vector<bp_value> values(call->args, call->args + call->arg_count);
    std::vector<int64_t> wanted;
    for (std::size_t i = 0; i < call->input_count; ++i) {
      values[i] = Argument(context.saved(i)).value();
      if (context.needs_grad(i)) wanted.push_back(static_cast<int64_t>(i));
    }
    values.insert(values.end(), {Argument(upstream).value(), Argument(wanted).value()});
    std::vector<Tensor> gradients = static_cast<const Callbacks*>(user)->gradient->call_values(values);
    for (std::size_t k = 0; k < wanted.size(); ++k) grads[wanted[k]] = gradients.at(k).release();
  });
}

}  // namespace

Tensor borrow_array(ConstArray array) {
  const auto* known = std::ranges::find_if(dtype_table, [&](const DTypeInfo& each) {
    return dispatch_any(each.dtype, [&]<class T> { return array.dtype() == nb::dtype<T>(); });
  });
  require(known != dtype_table.end(), "an array must be ", known_dtypes);
  const Dims shape(array.shape_ptr(), array.ndim());
  const Dims strides(array.stride_ptr(), array.ndim());
  const void* data = array.data();
  const auto owner = std::make_shared<ConstArray>(std::move(array));
  return dispatch_any(known->dtype, [&]<class T> { return wrap(static_cast<const T*>(data), shape, strides, owner); });
}

OwnedOperator make_callback_operator(const std::string& signature, DType dtype, nb::object forward,
                                     std::optional<OwnedOperator> gradient) {
  bp_operator_def def = detail::declare_operator(signature.c_str(), {.dtypes = dtype, .strided = true});
  def.forward = run_forward;
  def.backward = run_backward;
  def.differentiable_backward = gradient ? run_differentiable_backward : nullptr;
  auto kept = std::make_unique<Callbacks>(Callbacks{std::move(forward), std::move(gradient)});
  def.user = kept.get();
  const OwnedOperator op(
      detail::check(api().create_operator(&def, [](void* user) { delete static_cast<Callbacks*>(user); })));
  kept.release()->result_count = op.results()[0]->kind == BP_KIND_TENSOR_LIST ? 0 : op.results().size();
  return op;
}

gradcheck::Result check_callbacks(gradcheck::Options options,
                                  const std::function<gradcheck::Result(const gradcheck::Options&)>& check) {
  options.set_seed = [](uint64_t seed) { pinned_seed = seed; };
  gradcheck::Result result;
  try {
    result = check(options);
  } catch (const Error&) {
    if (!ending_exception) throw;
  }
  if (ending_exception) std::rethrow_exception(std::exchange(ending_exception, nullptr));
  return result;
}

}  // namespace backplane::python
