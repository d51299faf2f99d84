#include "errors.hpp"

#include <nanobind/nanobind.h>

#include <backplane/exception.hpp>

namespace nb = nanobind;

namespace backplane::python {

void translate_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      const nb::object raised = nb::module_::import_("backplane._errors")
                                    .attr("from_native")(static_cast<int>(error.kind()), nb::bytes(error.what()));
      PyErr_SetObject(raised.type().ptr(), raised.ptr());
    }
  });
}

}  // namespace backplane::python
