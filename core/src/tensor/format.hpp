#pragma once

#include <string>

#include "tensor/tensor.hpp"

namespace backplane::core {

/// The elements as NumPy's `print` shows them with its default options.
std::string format_tensor(const TensorImpl& tensor);

}  // namespace backplane::core
