// The checker sees a tensor as real numbers: one for each real element, and two for each complex one. By the convention
// for complex gradients, the gradient of that pair is the pair of its gradient.
#pragma once

#include <backplane/create.hpp>
#include <span>

namespace backplane::gradcheck {

constexpr int64_t reals_per_element(DType dtype) { return is_complex(dtype) ? 2 : 1; }

/// A dtype with the precision of `model` that is complex if `dtype` is.
constexpr DType with_precision_of(DType dtype, DType model) {
  return is_complex(dtype) ? promote(model, complex64) : real_dtype(model);
}

/// Calls visit(span) with the numbers of a dense tensor, in their own type.
template <class Visit>
decltype(auto) visit_reals(const Tensor& dense, const Visit& visit) {
  const auto count = static_cast<std::size_t>(dense.numel() * reals_per_element(dense.dtype()));
  return dispatch(real_dtype(dense.dtype()),
                  [&]<class T> { return visit(std::span(static_cast<const T*>(dense.raw_data()), count)); });
}

inline std::vector<double> reals_of(const Tensor& tensor) {
  if (!is_complex(tensor.dtype())) return tensor.to_vector();
  return visit_reals(tensor.contiguous(), [](auto reals) { return std::vector<double>(reals.begin(), reals.end()); });
}

inline Tensor tensor_of_reals(std::span<const double> reals, Dims shape, DType dtype) {
  require(std::ssize(reals) == shape.product() * reals_per_element(dtype), "shape ", shape, " of ", dtype,
          " does not hold ", reals.size(), " numbers");
  if (!can_have_gradient(dtype)) return detail::generate(shape, [&](int64_t i) { return reals[i]; }).to(dtype);
  Tensor tensor = empty(shape, dtype);
  dispatch_floating(real_dtype(dtype),
                    [&]<class T> { std::ranges::copy(reals, static_cast<T*>(tensor.raw_mutable_data())); });
  return tensor;
}

}  // namespace backplane::gradcheck
