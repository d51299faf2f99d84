#pragma once

#include <nanobind/nanobind.h>

#include <variant>

#include "checker/callback_operator.hpp"

namespace backplane::python {

using ExampleArgument = std::variant<std::monostate, bool, int64_t, double, std::string, ConstArray,
                                     std::vector<int64_t>, std::vector<double>>;

/// Copies, of which those at the positions `checked` require gradients.
gradcheck::Example example_from(const std::vector<ExampleArgument>& arguments, const std::vector<std::size_t>& checked);

/// gradcheck's search, with its options and results, for backplane._checker.
void bind_checker(nanobind::module_& module);

}  // namespace backplane::python
