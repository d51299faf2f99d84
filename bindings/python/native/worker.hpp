#pragma once

#include <nanobind/nanobind.h>

namespace backplane::python {

/// This process's link to the command gradcheck, for backplane._worker.
void bind_worker(nanobind::module_& module);

}  // namespace backplane::python
