#include <Eigen/Dense>
#include <Eigen/SparseCholesky>
#include <backplane/ad/eigen.hpp>
#include <unsupported/Eigen/MatrixFunctions>

#include "second_order.hpp"

namespace backplane::ad::testing {
namespace {
BOOST_AUTO_TEST_SUITE(eigen)

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
template <class T>
using Column = Eigen::Matrix<T, Eigen::Dynamic, 1>;

/// A 3 x 3 matrix and a right-hand side, from 12 inputs.
template <class T>
struct System {
  explicit System(std::span<const T> x)
      : a(Matrix<T>::Map(x.data(), 3, 3)), symmetric((a + a.transpose()) / 2), b(Column<T>::Map(x.data() + 9, 3)) {}

  Matrix<T> a, symmetric;
  Column<T> b;
};

const Vector general{4, 0.3, -0.8, 0.5, 3, 0.2, -0.4, 0.9, 6, 1, -2, 0.5};
const Vector diagonal{4, 0, 0, 0, 1, 0, 0, 0, 2, 0, 3, 0};
const Vector identity{1, 0, 0, 0, 1, 0, 0, 0, 1, 1, -2, 0.5};
const Vector identity_and_zeros{1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0};

/// One number that depends on each element in another way.
template <class T>
T mixture(const Matrix<T>& matrix) {
  T sum = 0;
  for (Eigen::Index i = 0; i < matrix.size(); ++i) sum += matrix(i) * (std::sin(1.0 + i) + 0.3 * matrix(i));
  return sum;
}

template <class Function>
void expect_right_at(const std::vector<Vector>& points, const Function& function) {
  for (std::size_t i = 0; i < points.size(); ++i) {
    BOOST_TEST_CONTEXT("at point " << i) {
      expect_right_derivatives([&]<class T>(std::span<const T> x) { return mixture<T>(function(System<T>(x))); },
                               points[i]);
    }
  }
}

/// The same for first derivatives alone, which compiles in half the time.
template <class Function>
void expect_right_slopes_at(const std::vector<Vector>& points, const Function& function) {
  const auto f = [&]<class T>(std::span<const T> x) { return mixture<T>(function(System<T>(x))); };
  for (const Vector& point : points) {
    const auto slopes = [&](std::span<const double> at, std::span<double> out) { gradient(f, at, out); };
    const auto plain = [&](std::span<const double> at) {
      const std::vector<Real> constants(at.begin(), at.end());
      return value(f(std::span(constants)));
    };
    const gradcheck::Result result = gradcheck::check(plain, slopes, point);
    BOOST_TEST(result.passed(), result);
  }
}

const std::vector<Vector> all_points{general, diagonal, identity, identity_and_zeros};
constexpr unsigned both_bases = Eigen::ComputeFullU | Eigen::ComputeFullV;

BOOST_AUTO_TEST_CASE(double_matrices_and_scalars_mix) {
  expect_right_slopes_at(all_points, []<class T>(const System<T>& s) -> Matrix<T> {
    const Eigen::MatrixXd constant = Eigen::MatrixXd::Ones(3, 3) + Eigen::MatrixXd::Identity(3, 3);
    Matrix<T> sum = constant * s.a + 2 * s.a - constant * s.b[0];
    sum.col(0).noalias() += s.b[1] * s.a * constant.col(0);
    sum.col(1).noalias() += constant.triangularView<Eigen::Upper>() * s.b;
    return sum.array().sin().max(-2.0);
  });
}

BOOST_AUTO_TEST_CASE(large_products_have_the_values_of_double) {
  const Eigen::MatrixXd a = Eigen::VectorXd::LinSpaced(600, -1, 2).reshaped(20, 30);
  const Matrix<Real> active = a.cast<Real>();
  const Matrix<Real> product = active.transpose() * a.leftCols(25);
  BOOST_TEST(product.cast<double>().isApprox(a.transpose() * a.leftCols(25)));
}

BOOST_AUTO_TEST_CASE(direct_solvers_keep_the_derivatives_of_zeros) {
  expect_right_slopes_at(all_points, [](const auto& s) { return s.a.lu().solve(s.b).eval(); });
  expect_right_slopes_at(all_points, [](const auto& s) { return s.symmetric.llt().solve(s.b).eval(); });
  expect_right_slopes_at(all_points, [](const auto& s) { return s.a.householderQr().solve(s.b).eval(); });
}

BOOST_AUTO_TEST_CASE(sparse_matrices_and_solvers_keep_the_derivatives_of_zeros) {
  expect_right_slopes_at(all_points, []<class T>(const System<T>& s) -> Column<T> {
    const Eigen::SparseMatrix<T> sparse = s.symmetric.sparseView();
    const Eigen::SparseMatrix<T> square = (sparse * sparse).pruned();
    return Eigen::SimplicialLDLT<Eigen::SparseMatrix<T>>(square).solve(s.b);
  });
}

BOOST_AUTO_TEST_CASE(the_exponential_of_a_diagonal_matrix_has_all_its_derivatives) {
  expect_right_slopes_at(all_points, []<class T>(const System<T>& s) -> Matrix<T> { return s.a.exp(); });
}

BOOST_AUTO_TEST_CASE(an_iterative_solver_is_right_where_it_stops_at_once) {
  expect_right_at(all_points, []<class T>(const System<T>& s) -> Column<T> {
    const Eigen::SparseMatrix<T> sparse = s.a.sparseView();
    return Eigen::BiCGSTAB<Eigen::SparseMatrix<T>>(sparse).solve(s.b);
  });
}

BOOST_AUTO_TEST_CASE(eigenvectors_of_a_diagonal_matrix_have_derivatives) {
  expect_right_at({general, diagonal}, []<class T>(const System<T>& s) -> Matrix<T> {
    const Eigen::SelfAdjointEigenSolver<Matrix<T>> solver(s.symmetric);
    return solver.eigenvectors().cwiseProduct(solver.eigenvectors().row(0).replicate(3, 1)).colwise() +
           solver.eigenvalues();
  });
}

BOOST_AUTO_TEST_CASE(where_eigenvalues_tie_the_root_is_right_and_the_vectors_are_nan) {
  expect_right_slopes_at(all_points, []<class T>(const System<T>& s) {
    return Eigen::SelfAdjointEigenSolver<Matrix<T>>(s.symmetric).operatorSqrt();
  });
  const auto corner = []<class T>(std::span<const T> x) {
    return Eigen::SelfAdjointEigenSolver<Matrix<T>>(System<T>(x).symmetric).eigenvectors()(0, 1);
  };
  BOOST_TEST(std::isnan(reverse_gradient(corner, identity_and_zeros)[1]));
}

BOOST_AUTO_TEST_CASE(singular_vectors_and_least_squares_are_right) {
  expect_right_slopes_at({general, diagonal}, []<class T>(const System<T>& s) -> Matrix<T> {
    const Eigen::JacobiSVD<Matrix<T>> svd(s.a.topRows(2), both_bases);
    const Matrix<T>& v = svd.matrixV();
    return v.col(2) * v(2, 2) + v.col(0) * svd.matrixU()(0, 0) * svd.singularValues()[1];
  });
  expect_right_slopes_at(all_points, []<class T>(const System<T>& s) -> Column<T> {
    return Eigen::JacobiSVD<Matrix<T>>(s.a.leftCols(2), both_bases).solve(s.b);
  });
}

BOOST_AUTO_TEST_CASE(quaternions_rotate_a_vector) {
  expect_right_slopes_at(all_points, []<class T>(const System<T>& s) {
    const Eigen::Quaternion<T> turn = Eigen::Quaternion<T>(s.a(0), s.a(1), s.a(2), s.a(3)).normalized();
    return Eigen::Vector3<T>(turn * Eigen::Vector3<T>(s.b).cross(Eigen::Vector3d(1, 2, 3)));
  });
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace
}  // namespace backplane::ad::testing
