#include "operators/arrays.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/complex.h>

#include <backplane/create.hpp>

namespace nb = nanobind;

namespace backplane::python {
namespace {

using Borrowed = nb::ndarray<nb::ro>;

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  return dispatch_any(dtype, []<class T> { return nb::dtype<T>(); });
}

DType dtype_of(Operator op, const Borrowed& array) {
  for (const DTypeInfo& each : dtype_table) {
    if (array.dtype() == dlpack_dtype(each.dtype)) return each.dtype;
  }
  constexpr std::array kinds{"int", "uint", "float", "handle", "bfloat", "complex"};
  const nb::dlpack::dtype given = array.dtype();
  return supported_dtype(op, given.code < kinds.size() ? message(kinds[given.code], +given.bits)
                                                       : message("a type of ", +given.bits, " bits"));
}

Tensor borrow_array(Operator op, nb::handle object) {
  const auto array = std::make_shared<Borrowed>();
  require(nb::try_cast(object, *array, false), op.name(), ": cannot read the elements of ",
          nb::inst_name(object).c_str());
  require(array->device_type() == nb::device::cpu::value, op.name(), ": takes only arrays on the CPU");
  const Dims shape(array->shape_ptr(), array->ndim());
  return dispatch_any(dtype_of(op, *array), [&]<class T> {
    return wrap(static_cast<const T*>(array->data()), shape, Dims(array->stride_ptr(), array->ndim()), array);
  });
}

template <class... Traits>
nb::object share(const Tensor& tensor) {
  // Detached, so that the array keeps the elements alive and not the graph.
  Tensor kept = tensor.detach();
  const nb::capsule owner(kept.handle(), [](void* handle) noexcept { api().release(static_cast<bp_tensor*>(handle)); });
  bp_tensor* const handle = kept.release();
  std::array<std::size_t, BP_MAX_RANK> shape;
  std::ranges::copy(tensor.shape(), shape.begin());
  return nb::cast(nb::ndarray<Traits...>(handle->data, tensor.shape().size(), shape.data(), owner, handle->strides,
                                         dlpack_dtype(tensor.dtype()), nb::device::cpu::value));
}

}  // namespace

DType supported_dtype(Operator op, std::string_view name) {
  const std::optional<DType> dtype = dtype_named(name);
  require(dtype.has_value(), op.name(), ": was given an array of ", name, ", but an operator takes only ", known_dtypes,
          "; convert it first");
  return *dtype;
}

TensorVector borrow_arrays(Operator op, const nb::list& arrays) {
  TensorVector tensors;
  tensors.reserve(arrays.size());
  for (const nb::handle array : arrays) tensors.push_back(borrow_array(op, array));
  return tensors;
}

void make_private(TensorVector& results, bool keeps_views) {
  for (Tensor& result : results) {
    if (keeps_views && is_view_of_input(result)) continue;
    if (!result.is_contiguous() || !is_unshared(result)) result = result.detach().clone();
  }
}

nb::object to_writable_numpy(const Tensor& tensor) { return share<nb::numpy>(tensor); }

nb::list to_numpy(const TensorVector& tensors) {
  nb::list arrays;
  for (const Tensor& tensor : tensors)
    arrays.append(is_view_of_input(tensor) ? share<nb::numpy, nb::ro>(tensor) : to_writable_numpy(tensor));
  return arrays;
}

nb::list to_capsules(const TensorVector& tensors) {
  nb::list capsules;
  for (const Tensor& tensor : tensors) capsules.append(share<>(tensor));
  return capsules;
}

bool is_view_of_input(const Tensor& tensor) { return (tensor.handle()->flags & BP_TENSOR_READ_ONLY) != 0; }

bool is_unshared(const Tensor& tensor) { return api().is_unshared(tensor.handle()) != 0; }

}  // namespace backplane::python
