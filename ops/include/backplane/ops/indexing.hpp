#pragma once

#include <backplane/ops/shape.hpp>

namespace backplane {

inline Tensor Tensor::T() const { return rank() < 2 ? *this : transpose(*this); }

}  // namespace backplane
