#pragma once

#include <backplane/ops.hpp>

namespace backplane::kernels {

/// A real linear map of a complex tensor, which acts on each part alone.
template <class Map>
Tensor by_parts(const Tensor& x, const Map& map) {
  return make_complex(map(real(x)), map(imag(x)));
}

}  // namespace backplane::kernels
