#pragma once

namespace backplane::python {

/// From now on an Error reaches Python as backplane.Error, or as MemoryError or KeyboardInterrupt where its kind is
/// one.
void translate_errors();

}  // namespace backplane::python
