// Results that are in range, though a square or a sum on the way to them is not.
#include "support/counted_memory.hpp"
#include "support/expect.hpp"

BOOST_AUTO_TEST_CASE(std_and_its_gradient_scale_with_each_row) {
  BOOST_TEST(is_close(bp::std_dev(bp::tensor({3e200, -1e200})), 2e200));
  bp::manual_seed(1);
  for (const auto& [dtype, large] : {std::pair{bp::float64, 1.7e308}, {bp::float64, 1e170}, {bp::float32, 3e38}}) {
    for (const bp::Shape& shape : {bp::Shape{4, 5}, bp::Shape{400, 8}}) {
      const bp::Tensor plain = (2 * bp::rand(shape, dtype) - 1).requires_grad(true);
      const bp::Tensor scales = bp::tile(bp::tensor({large, 1.0, 1e4 / large, 0.0}, dtype), {shape[0] / 4});
      const bp::Tensor x = (plain.detach() * bp::unsqueeze(scales, 1)).requires_grad(true);
      const double tolerance = dtype == bp::float32 ? 1e-5 : 1e-13;
      BOOST_TEST(is_close(bp::std_dev(x, 1), bp::std_dev(plain, 1) * scales, tolerance));
      const bp::Tensor want = bp::grad(bp::sum(bp::std_dev(plain, 1) * (scales > 0)), plain);
      for (const bool create_graph : {false, true})
        BOOST_TEST(
            is_close(bp::grad(bp::sum(bp::std_dev(x, 1)), x, {.create_graph = create_graph}), want, 0, tolerance));
    }
  }
  BOOST_TEST(is_close(bp::std_dev(bp::tensor({1e-200, -1e-200})), 1e-200));
}

BOOST_AUTO_TEST_CASE(var_has_derivatives_where_its_sum_of_squares_overflows) {
  const bp::Tensor x = leaf({1e154, -1e154, 1e154, -1e154});
  BOOST_TEST(is_close(bp::var(x), 1e308));
  const bp::Tensor first = bp::grad(bp::var(x), x, {.create_graph = true});
  BOOST_TEST(is_close(first, x / 2));
  BOOST_TEST(is_close(bp::grad(first[0], x), {0.375, -0.125, -0.125, -0.125}));
  BOOST_TEST(is_close(bp::var(bp::tensor({1.7e308, 1.7e308})), 0));
  BOOST_TEST(std::isnan(bp::var(bp::tensor({1.0, HUGE_VAL})).item()));
}

BOOST_AUTO_TEST_CASE(means_and_norms_do_not_overflow_on_the_way) {
  BOOST_TEST(is_close(bp::mean(bp::tensor({{1.5e308, 1.7e308}, {1e-310, 1e-310}, {1.0, HUGE_VAL}}), 1),
                      {1.6e308, 1e-310, HUGE_VAL}));
  BOOST_TEST(is_close(bp::mean(bp::tensor({3e38F, 3e38F})), 3e38F));
  for (const double scale : {1e-200, 1e200}) {
    BOOST_TEST(is_close(bp::vector_norm(bp::tensor({3.0, 4.0}) * scale), 5 * scale));
    BOOST_TEST(is_close(bp::hypot(bp::scalar(3 * scale), 4 * scale), 5 * scale));
  }
  BOOST_TEST(is_close(bp::logsumexp(bp::tensor({1.7e308, -1.7e308})), 1.7e308));
}

BOOST_AUTO_TEST_CASE(bools_are_searched_and_sorted_as_integers_are) {
  bp::manual_seed(1);
  for (const bp::Shape& shape : {bp::Shape{300, 5}, bp::Shape{2000, 3}, bp::Shape{70, 90}}) {
    for (const double share : {0.02, 0.98}) {
      const bp::Tensor mask = bp::rand(shape) < share;
      const bp::Tensor numbers = mask.to(bp::int64);
      for (const int64_t dim : {0, 1}) {
        BOOST_TEST(is_close(bp::argmax(mask, dim), bp::argmax(numbers, dim)));
        BOOST_TEST(is_close(bp::argmin(mask.T(), dim), bp::argmin(numbers.T(), dim)));
        BOOST_TEST(is_close(bp::sort(mask, dim)[1], bp::sort(numbers, dim)[1]));
        BOOST_TEST(is_close(bp::topk(mask, 2, dim)[1], bp::topk(numbers, 2, dim)[1]));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(reductions_of_bools_make_no_wider_copy) {
  const bp::Tensor mask = bp::arange(100'000) == 77'777;
  const CountedMemory memory;
  BOOST_TEST(bp::argmax(mask).item<int64_t>() == 77'777);
  BOOST_TEST(bp::argmin(mask).item<int64_t>() == 0);
  BOOST_TEST(bp::topk(mask, 1)[1].item<int64_t>() == 77'777);
  for (const bp::Tensor& one : {bp::sum(mask), bp::any(mask), bp::amax(mask), !bp::all(mask)})
    BOOST_TEST(one.item() == 1);
  BOOST_TEST(memory.allocated_bytes() < mask.numel());
}
