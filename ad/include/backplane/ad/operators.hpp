// A scalar function as an operator on tensors, with its first and second derivatives. A host calls it, and a plugin
// registers it:
//
//     plugin.add(ad::make_elementwise("softplus(Tensor x, float beta=1) -> Tensor",
//                                     [](auto x, double beta) { return log1p(exp(beta * x)) / beta; }));
//
// The function takes its tensors first, generically, and then settings of the types double, int64_t and bool. It
// computes in double, also for float32 tensors. It runs again for each derivative, and on several threads at once.
#pragma once

#include <backplane/ad/detail/declarations.hpp>
#include <backplane/ad/detail/scalar_kernels.hpp>
#include <backplane/ad/drivers.hpp>

namespace backplane::ad {

/// The function gets each tensor whole, as an ArrayView<T>. It returns a T, a range of T, or an Array<T>.
template <class Function, uint32_t Level = 2>
OwnedOperator make_operator(const std::string& signature, Function function, const std::string& description = {}) {
  using Kernel = detail::ArrayKernel<Function>;
  return detail::create_operator<Level>(signature, description, std::make_shared<Kernel>(std::move(function)),
                                        Kernel::form);
}

/// The function gets one element of each tensor as a T, and returns one of the result. The tensors broadcast.
template <class Function, uint32_t Level = 2>
OwnedOperator make_elementwise(const std::string& signature, Function function, const std::string& description = {}) {
  using Kernel = detail::ElementwiseKernel<Function>;
  return detail::create_operator<Level>(signature, description, std::make_shared<Kernel>(std::move(function)),
                                        Kernel::form);
}

template <class Function>
struct detail::ScalarFunction {
  static double gradient(Function& function, std::span<const double> x, std::span<double> slopes) {
    return ad::gradient(function, x, slopes);
  }
  static OwnedOperator as_operator(Function& function) {
    return ad::make_operator("function(Tensor x) -> Tensor",
                             [&function]<class T>(ArrayView<T> x) -> decltype(function(std::span<const T>(x))) {
                               return function(std::span<const T>(x));
                             });
  }
};

}  // namespace backplane::ad
