// backplane._native, which only the package's own Python code uses.
#include <nanobind/nanobind.h>

#include "checker/checker.hpp"
#include "errors.hpp"
#include "operators/bindings.hpp"
#include "worker.hpp"

NB_MODULE(_native, module) {  // NOLINT: the macro's own code
  backplane::python::translate_errors();
  module.attr("version") = BACKPLANE_VERSION;
  backplane::python::bind_operators(module);
  backplane::python::bind_checker(module);
  backplane::python::bind_worker(module);
}
