#pragma once

namespace backplane::python {

/// The handler through which XLA runs any call. Its one attribute is the call's text.
void* xla_handler();

}  // namespace backplane::python
