// The caller's functions as operators, so that there is only one search.
#pragma once

#include "calls/call.hpp"

namespace backplane::gradcheck {

/// What a signature can hold of a name.
std::string identifier_from(std::string_view name);

/// `usual` is its name if the options give none.
std::string input_name(const Options& options, std::size_t position, const std::string& usual);
std::string input_name(const Options& options, std::size_t position, const Tensor& input);

/// A composite with a parameter for each tensor of the example. It takes `dtypes`, and an example that mixes the
/// floating dtypes keeps its float32 inputs in float32.
OwnedOperator tensor_operator(TensorFunction function, const std::vector<Tensor>& example, const Options& options,
                              DTypes dtypes);

/// These have a float64 parameter for each of `names`. `function` must outlive the operator.
OwnedOperator vjp_operator(const VjpFunction& function, const std::vector<std::string>& names, const std::string& name);
/// It refuses blocks of other sizes than `sizes`.
OwnedOperator jacobian_operator(const JacobianFunction& function, const std::vector<std::string>& names,
                                std::vector<int64_t> sizes, const std::string& name);

/// A value and its gradient, as a function of all the arrays joined. Both must outlive the result.
VjpFunction as_vjp(const std::function<double(std::span<const double>)>& value,
                   const std::function<void(std::span<const double>, std::span<double>)>& gradient);

}  // namespace backplane::gradcheck
