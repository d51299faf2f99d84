// exp() of unsupported/Eigen/MatrixFunctions. For a scalar type that it does not know, Eigen goes through a Schur
// decomposition, which loses derivatives. This has it take the Pade approximants that it takes for double.
#pragma once

#include <backplane/ad/eigen/scalars.hpp>

// NOLINTBEGIN(readability-identifier-naming): Eigen's names
namespace Eigen::internal {

template <class T>
struct is_exp_known_type;
template <class Matrix, class Part>
struct matrix_exp_computeUV;

template <backplane::ad::Active T>
struct is_exp_known_type<T> : true_type {};
template <class Matrix, backplane::ad::Active T>
struct matrix_exp_computeUV<Matrix, T> : matrix_exp_computeUV<Matrix, double> {};

}  // namespace Eigen::internal
// NOLINTEND(readability-identifier-naming)
