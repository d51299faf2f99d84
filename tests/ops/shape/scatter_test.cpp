// Writing through an index with repeats.
#include "support/expect.hpp"
#include "support/layouts.hpp"

BOOST_AUTO_TEST_SUITE(scatters)

BOOST_AUTO_TEST_CASE(the_last_write_wins_and_alone_has_a_gradient_on_any_number_of_threads) {
  constexpr int64_t writes = 500;
  constexpr int64_t columns = 300;
  const bp::Tensor index = whole_numbers({writes, columns}, 7, bp::int64);
  const bp::Tensor turns = bp::expand(bp::unsqueeze(bp::arange(writes), 1), {writes, columns});
  const bp::Tensor is_hit = index == bp::reshape(bp::arange(7), {7, 1, 1});
  const bp::Tensor last = bp::amax(bp::where(is_hit, turns, -1), 1);
  const bp::Tensor src = turns.to(bp::float64).requires_grad(true);
  const bp::Tensor x = bp::zeros({7, columns}, bp::float64);
  for (const int count : {1, 2}) {
    const WithThreads threads(count);
    for (const bp::Tensor& y : {bp::scatter(x, 0, index, src), bp::index_put(x, {index, bp::arange(columns)}, src),
                                bp::scatter_reduce(x - 1, 0, index, src, "amax")}) {
      BOOST_TEST(is_close(y, last.to(bp::float64), 0));
      const bp::Tensor stays = (bp::gather(last, 0, index) == turns).to(bp::float64);
      BOOST_TEST(is_close(bp::grad({bp::sum(y)}, {src}, {}, {.create_graph = true})[0], stays, 0));
      BOOST_TEST(is_close(bp::grad(bp::sum(y), src), stays, 0));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_scattered_product_has_its_second_derivative_at_two_zeros) {
  const auto product = [](const bp::Tensor& factors) {
    return bp::sum(bp::scatter_reduce(bp::tensor({5.0}), 0, bp::tensor({0, 0, 0}), factors, "prod"));
  };
  BOOST_TEST(is_close(bp::hessian(product)(bp::tensor({0.0, 3.0, 0.0})), {{0, 0, 15}, {0, 0, 0}, {15, 0, 0}}));
}

BOOST_AUTO_TEST_CASE(a_nan_takes_the_gradient_of_a_scattered_extreme) {
  const bp::Tensor src = leaf({1.0, std::nan(""), 2.0});
  const bp::Tensor y = bp::scatter_reduce(bp::tensor({9.0}), 0, bp::tensor({0, 0, 0}), src, "amin");
  BOOST_TEST(is_close(bp::grad(bp::sum(y), src), {0, 1, 0}));
}

BOOST_AUTO_TEST_CASE(a_number_is_written_everywhere_and_a_slice_may_run_backwards) {
  BOOST_TEST(is_close(bp::scatter(bp::zeros({3}), 0, bp::tensor({2, 0}), 1.5), {1.5, 0.0, 1.5}));
  BOOST_TEST(is_close(bp::slice_scatter(bp::arange(3), bp::tensor({7, 8}), 0, {}, 0, -1), {0, 8, 7}));
}

BOOST_AUTO_TEST_SUITE_END()
