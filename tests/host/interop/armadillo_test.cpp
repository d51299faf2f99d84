// These tests need no BLAS, and Armadillo is not to print.
#define ARMA_DONT_USE_WRAPPER
#define ARMA_WARN_LEVEL 0
#include <backplane/armadillo.hpp>

#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(armadillo)

BOOST_AUTO_TEST_CASE(a_tensor_over_an_array_has_its_indices_and_its_memory) {
  arma::mat matrix{{1, 2, 3}, {4, 5, 6}};
  const bp::Tensor x = bp::wrap(matrix);
  BOOST_TEST(is_close(x, {{1, 2, 3}, {4, 5, 6}}));
  x[0].copy_from(bp::scalar(9));
  BOOST_TEST((matrix(0, 2) == 9 && matrix(1, 0) == 4));

  arma::fvec column{1, 2};
  arma::rowvec3 row{3, 4, 5};
  BOOST_TEST(is_close(bp::wrap(column), bp::tensor({1.0F, 2.0F})));
  BOOST_TEST(is_close(bp::wrap(row), {3, 4, 5}));
  BOOST_TEST(is_close(bp::wrap(arma::mat(0, 3)), bp::zeros({0, 3}, bp::float64)));

  arma::cube cube(2, 3, 4);
  cube(1, 0, 2) = 7;
  BOOST_TEST((bp::wrap(cube).shape() == bp::Dims{2, 3, 4}));
  BOOST_TEST((bp::wrap(cube)[{1, 0, 2}].item() == 7));
}

BOOST_AUTO_TEST_CASE(a_const_array_is_never_written_and_a_temporary_is_kept) {
  const arma::mat constant{{1, 2}, {3, 4}};
  CHECK_FAILS(bp::wrap(constant).copy_from(bp::scalar(0)), "const memory");
  CHECK_FAILS(bp::as_mat<double>(bp::wrap(constant)), "const memory");
  BOOST_TEST(bp::as_mat<const double>(bp::wrap(constant))->memptr() == constant.memptr());

  arma::vec large(100, arma::fill::ones);
  const double* const elements = large.memptr();
  const bp::Tensor moved = bp::wrap(std::move(large));
  const bp::Tensor small = bp::wrap(arma::vec{1, 2});
  BOOST_TEST(moved.data<double>() == elements);
  BOOST_TEST(bp::sum(moved).item() == 100);
  BOOST_TEST(is_close(small, {1, 2}));
}

BOOST_AUTO_TEST_CASE(gradients_reach_a_wrapped_matrix) {
  arma::mat weights{{1, 2, 3}, {4, 5, 6}};
  const bp::Tensor w = bp::wrap(weights).requires_grad(true);
  bp::sum(w * w).backward();
  weights -= 0.25 * bp::as_transposed_mat<const double>(w.grad().contiguous())->t();
  BOOST_TEST(is_close(w, {{0.5, 1.0, 1.5}, {2.0, 2.5, 3.0}}));
}

BOOST_AUTO_TEST_CASE(a_row_major_tensor_appears_only_as_its_transpose) {
  const bp::Tensor x = bp::tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}});
  CHECK_FAILS(bp::as_mat<double>(x), "column-major", "as_transposed_mat");
  const auto transposed = bp::as_transposed_mat<const double>(x);
  BOOST_TEST((transposed->n_rows == 3 && transposed->n_cols == 2 && (*transposed)(2, 0) == 3));
  BOOST_TEST(bp::as_mat<const double>(x.T())->at(0, 1) == 4);
  BOOST_TEST(bp::as_mat<const double>(x[1])->at(2, 0) == 6);
  BOOST_TEST(bp::as_mat<const double>(x[bp::Slice(1, 2)])->at(0, 2) == 6);
  BOOST_TEST(bp::as_mat<const float>(bp::zeros({0, 3}))->n_cols == 3);
  CHECK_FAILS(bp::as_mat<double>(x.T()[0]), "strides [3]");
  CHECK_FAILS(bp::as_mat<double>(bp::scalar(1.0)), "a vector or a matrix");
  CHECK_FAILS(bp::as_transposed_mat<double>(x.T()), "row-major");
  CHECK_FAILS(bp::as_transposed_mat<float>(x), "float32", "float64");
}

BOOST_AUTO_TEST_CASE(a_view_is_assigned_in_place_and_cannot_be_resized) {
  const bp::Tensor x = bp::zeros({10, 10}, bp::float64);
  const auto view = bp::as_transposed_mat<double>(x);
  *view = arma::mat(10, 10, arma::fill::ones);
  BOOST_TEST(bp::sum(x).item() == 100);
  BOOST_CHECK_THROW(*view = arma::mat(11, 11), std::logic_error);
  BOOST_TEST(view->memptr() == x.data<double>());
}

BOOST_AUTO_TEST_CASE(a_write_through_an_older_view_fails_the_backward) {
  const bp::Tensor x = leaf({1.0, 2.0});
  const auto view = bp::as_mat<double>(x);
  const bp::Tensor loss = bp::sum(x * x);
  BOOST_TEST(arma::accu(*bp::as_mat<const double>(x)) == 3);
  loss.backward({.retain_graph = true});
  view->fill(0);
  BOOST_CHECK_THROW(loss.backward(), bp::Error);
}

BOOST_AUTO_TEST_SUITE_END()
