#pragma once

#include <nanobind/nanobind.h>

namespace backplane::python {

/// gradcheck's search, with its options and results, for backplane._checker.
void bind_checker(nanobind::module_& module);

}  // namespace backplane::python
