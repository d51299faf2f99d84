// plugins/blas overrides counting_matmul, which therefore counts exactly what BLAS does not compute.
#include "override/uses.hpp"

using namespace backplane::testing;

struct OverriddenByBlas : Overridden {
  OverriddenByBlas() { bp::load(SOURCE_DIR "/plugins/blas/override.toml"); }
};

BOOST_FIXTURE_TEST_SUITE(blas_matmul, OverriddenByBlas)

BOOST_AUTO_TEST_CASE(matrices_batches_vectors_and_inner_products_all_run_on_blas) {
  BOOST_TEST(std::string_view(bp::Operator("matmul").replaced().info().library).ends_with("libcounting_matmul.so"));
  check_every_use([](const Use& /*use*/, const Outcome& got) {
    BOOST_TEST(got.forward.as_operator == 0);
    BOOST_TEST(got.backward.as_operator == 0);
  });
}

BOOST_AUTO_TEST_CASE(every_layout_gives_the_product_of_the_integers) {
  const std::vector<std::array<bp::Shape, 2>> cases{
      {{{5, 4}, {4, 5}}},          {{{1, 4}, {4, 1}}},    {{{5, 1}, {1, 3}}}, {{{2, 5, 4}, {2, 4, 3}}},
      {{{2, 1, 5, 4}, {3, 4, 2}}}, {{{5, 4}, {2, 4, 3}}}, {{{2, 5, 4}, {4}}}, {{{4}, {2, 4, 3}}}};
  for (const auto& [left_shape, right_shape] : cases) {
    BOOST_TEST_INFO_SCOPE(left_shape << " by " << right_shape);
    const bp::Tensor a = whole_numbers(left_shape, 9, bp::int64, 1);
    const bp::Tensor b = whole_numbers(right_shape, 9, bp::int64, 2);
    const bp::Tensor expected = bp::matmul(a, b).to(bp::float32);
    BOOST_TEST(take_counts().as_operator == 1);
    for (const bp::Tensor& left : in_every_layout(a.to(bp::float32))) {
      for (const bp::Tensor& right : in_every_layout(b.to(bp::float32))) {
        BOOST_TEST(is_close(bp::matmul(left, right), expected, 0));
      }
    }
    BOOST_TEST(take_counts().as_operator == 0);
  }
}

BOOST_AUTO_TEST_CASE(an_inner_product_that_blas_cannot_read_goes_to_the_replaced_matmul) {
  const bp::Tensor a = leaf({{4.0, 0.0}, {0.0, 2.0}});
  const bp::Tensor spaced = bp::tensor({{1.0, 0.0, 2.0, 0.0}, {3.0, 0.0, 4.0, 0.0}}).as_strided({2, 2}, {4, 2});
  // The standard backward, since the call goes straight to the standard operator.
  const bp::Tensor product = bp::Operator("matmul").replaced().replaced()(a, spaced);
  product.backward(bp::ones({2, 2}, bp::float64));
  BOOST_TEST(is_close(a.grad(), {{3.0, 7.0}, {3.0, 7.0}}));
  BOOST_TEST(take_counts().as_operator == 1);
}

BOOST_AUTO_TEST_CASE(empty_tensors_and_errors_are_left_to_the_replaced_matmul) {
  BOOST_TEST(is_close(bp::matmul(bp::ones({2, 0}), bp::ones({0, 3})), bp::zeros({2, 3})));
  CHECK_FAILS(bp::matmul(bp::ones({2, 3}), bp::ones({4, 2})), "inner sizes differ", "[2, 3]", "[4, 2]");
  CHECK_FAILS(bp::matmul(bp::ones({2, 1, 1}), bp::ones({3, 1, 1})), "broadcast");
  CHECK_FAILS(bp::matmul(bp::scalar(1.0), bp::ones({1})), "at least one dim");
  BOOST_TEST(take_counts().as_operator == 4);
}

BOOST_AUTO_TEST_SUITE_END()
