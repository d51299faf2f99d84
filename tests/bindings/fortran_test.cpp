#include "support/expect.hpp"

struct FortranProbe {
  FortranProbe() { bp::load(BUILD_DIR "/tests/libfortran_probe.so"); }

  static std::vector<bp::Tensor> row_sums(const bp::Tensor& rows, int64_t fault = 0) {
    return bp::call_list("fortran_row_sums", rows, std::nullopt, 0.5, true, fault);
  }

  bp::Tensor x = leaf({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}});
};

BOOST_FIXTURE_TEST_CASE(arrays_arrive_with_their_dims_reversed, FortranProbe) {
  BOOST_TEST(is_close(row_sums(x)[0], {-3.0, -7.5}));
  BOOST_TEST(is_close(row_sums(x)[1], bp::full({}, 6, bp::int64)));
  BOOST_TEST(is_close(bp::call_list("fortran_row_sums", x, bp::full({1}, 10, bp::int64), 1, false)[0], {16.0, 25.0}));
  BOOST_TEST(bp::Operator("fortran_row_sums").info().flags ==
             (BP_OPERATOR_NOT_THREAD_SAFE | BP_OPERATOR_NO_CONTRACT_CHECKS));
}

BOOST_FIXTURE_TEST_CASE(misuse_of_the_binding_is_an_error_with_the_first_cause, FortranProbe) {
  CHECK_FAILS(row_sums(x.to(bp::float32)), "fortran_row_sums: a tensor of another dtype was viewed as float64");
  CHECK_FAILS(row_sums(x, 1), "argument 1 cannot be read as a float");
  CHECK_FAILS(row_sums(x, 2), "saved tensor 1 is out of range: there are 0");
  CHECK_FAILS(row_sums(x, 3), "[-1]");
  CHECK_FAILS(row_sums(x, 4), "output 3 is out of range: there are 2");
  CHECK_FAILS(bp::sum(row_sums(x)[0]).backward(), "fortran_row_sums", "no backward");
}

BOOST_FIXTURE_TEST_CASE(a_failure_has_its_kind, FortranProbe) {
  CHECK_FAILS_AS(row_sums(x, 5), interrupted);
  CHECK_FAILS_AS(row_sums(x, 6), out_of_memory);
  CHECK_FAILS_AS(row_sums(x, 3), refused_input);
}
