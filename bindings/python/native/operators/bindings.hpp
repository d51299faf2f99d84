#pragma once

#include <nanobind/nanobind.h>

namespace backplane::python {

/// Adds the registry, and calls of its operators, to the module.
void bind_operators(nanobind::module_& module);

}  // namespace backplane::python
