// Substitution with one triangular matrix. OpenBLAS's own reaches a tenth of the speed of its products on AVX-512.
#pragma once

#include "linalg/matrix.hpp"

namespace backplane::linalg {

enum class Diagonal : bool { stored, ones };

/// b = a^-1 b, for float and double and any strides. It reads one triangle of `a`, and uses the host's threads.
template <class T>
void substitute(MatrixView<const T> a, Triangle triangle, Diagonal diagonal, MatrixView<T> b);

}  // namespace backplane::linalg
