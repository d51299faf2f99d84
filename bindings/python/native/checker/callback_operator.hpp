// A Python function as an operator, so that gradcheck's one search can check it.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <backplane/closure.hpp>
#include <backplane/gradcheck.hpp>
#include <optional>

namespace backplane::python {

using ConstArray = nanobind::ndarray<nanobind::ro, nanobind::device::cpu>;

/// Read-only, over the array's own memory.
Tensor borrow_array(ConstArray array);

/// `forward(arguments, needs, seed)` gets NumPy views of the tensors, and returns its results and a pullback. `needs`
/// says which tensors need gradients, and is None if no backward will follow. The pullback maps a list of upstream
/// gradients to a gradient for each tensor, and None stands for zeros in both.
///
/// `gradient` is the backward as an operator of its own, through which second derivatives are taken. It has this one's
/// parameters, then the upstream gradients as a `Tensor[]`, and then the numbers of the wanted inputs as an `int[]`.
OwnedOperator make_callback_operator(const std::string& signature, DType dtype, nanobind::object forward,
                                     std::optional<OwnedOperator> gradient);

/// The callbacks raise backplane._checker.failures.CallFailed for what the search is to judge. Any other exception,
/// such as KeyboardInterrupt, ends the search and is raised again here. `check` gets the options that pin the
/// callbacks' seed.
gradcheck::Result check_callbacks(gradcheck::Options options,
                                  const std::function<gradcheck::Result(const gradcheck::Options&)>& check);

}  // namespace backplane::python
