#include <cmath>

#include "support/expect.hpp"
#include "support/layouts.hpp"

namespace {

/// The elements that go into each result, found by plain counting.
std::vector<std::vector<double>> groups_of(const bp::Tensor& x, bp::Dims dims) {
  bp::Shape kept = x.shape();
  for (const int64_t dim : dims) kept[dim] = 1;
  const std::vector<int64_t> group =
      bp::reshape(bp::arange(kept.product()), kept).broadcast_to(x.shape()).to_vector<int64_t>();
  const std::vector<double> values = x.to_vector();
  std::vector<std::vector<double>> groups(kept.product());
  for (std::size_t i = 0; i < values.size(); ++i) groups[group[i]].push_back(values[i]);
  return groups;
}

void check_reductions(const bp::Tensor& x, bp::Dims dims) {
  std::vector<double> sums;
  std::vector<double> maxima;
  std::vector<double> variances;
  for (const std::vector<double>& group : groups_of(x, dims)) {
    double sum = 0;
    double squares = 0;
    for (const double value : group) {
      sum += value;
      squares += value * value;
    }
    const auto count = static_cast<double>(group.size());
    sums.push_back(sum);
    maxima.push_back(std::ranges::max(group));
    variances.push_back((count * squares - sum * sum) / count / count);
  }
  const auto matches = [](const bp::Tensor& got, const std::vector<double>& want, double rtol) {
    return is_close(bp::reshape(got, -1), bp::tensor(want, got.dtype()), rtol);
  };
  for (const bp::Tensor& arranged : in_every_layout(x)) {
    BOOST_TEST_CONTEXT(bp::message(x.dtype(), ' ', x.shape(), " with strides ", arranged.strides(), " over ", dims)) {
      BOOST_TEST(matches(bp::sum(arranged, dims), sums, 0));
      BOOST_TEST(matches(bp::amax(arranged, dims), maxima, 0));
      if (bp::is_floating(x.dtype())) BOOST_TEST(matches(bp::var(arranged, dims), variances, 1e-6));
    }
  }
}

void check_every_set_of_dims(const bp::Tensor& x) {
  for (const bp::Shape& dims : {bp::Shape{0}, {1}, {2}, {0, 1}, {0, 2}, {1, 2}, {0, 1, 2}}) check_reductions(x, dims);
}

}  // namespace

BOOST_AUTO_TEST_CASE(small_reductions_match_plain_loops_in_every_dtype_and_layout) {
  for (const bp::DType dtype : {bp::boolean, bp::int64, bp::float32, bp::float64}) {
    for (const bp::Shape& shape : {bp::Shape{2, 3, 5}, {1, 70, 1}, {9, 4, 17}, {131, 2, 8}}) {
      check_every_set_of_dims(whole_numbers(shape, dtype == bp::boolean ? 2 : 1000, dtype));
    }
  }
}

BOOST_AUTO_TEST_CASE(threaded_reductions_match_plain_loops_in_every_layout) {
  const WithThreads threads(2);
  check_every_set_of_dims(whole_numbers({11, 3, 2063}, 1000, bp::float32));
  check_reductions(whole_numbers({17000, 2, 2}, 1000, bp::float64), {0, 2});
  check_reductions(whole_numbers({23000, 3}, 1000, bp::int64), {0});
  check_reductions(whole_numbers({3, 23000}, 1000, bp::float64), {1});
}

BOOST_AUTO_TEST_CASE(broadcast_inputs_reduce_like_their_copies) {
  const bp::Tensor x = whole_numbers({5, 1, 19}, 100, bp::float32).broadcast_to({3, 5, 40, 19});
  for (const bp::Shape& dims : {bp::Shape{0}, {2}, {3}, {0, 2}, {1, 3}, {1, 2}}) {
    BOOST_TEST(is_close(bp::sum(x, dims), bp::sum(x.clone(), dims)));
    BOOST_TEST(is_close(bp::var(x, dims), bp::var(x.clone(), dims), 1e-6));
  }
}

BOOST_AUTO_TEST_CASE(float32_sums_stay_accurate_over_a_hundred_million_elements) {
  const bp::Tensor tenths = bp::full({1000}, 0.1F);
  BOOST_TEST(is_close(bp::sum(tenths.broadcast_to({100000, 1000})), 1e7, 2e-7));
  const bp::Tensor columns = bp::slice(tenths, 0, 0, 2).broadcast_to({50000000, 2});
  BOOST_TEST(is_close(bp::mean(columns, 0), {0.1F, 0.1F}));
}

BOOST_AUTO_TEST_CASE(float32_totals_may_pass_beyond_float32_on_the_way) {
  const bp::Tensor x = bp::tensor({3e38F, 3e38F, -3e38F, 1e38F});
  BOOST_TEST(is_close(bp::mean(x), 1e38F, 1e-6));
  BOOST_TEST(is_close(bp::std_dev(x), std::sqrt(6.0) * 1e38, 1e-6));
  BOOST_TEST(is_close(bp::prod(bp::tensor({1e30F, 1e30F, 1e-30F, 1e-30F})), 1, 1e-6));
}

BOOST_AUTO_TEST_CASE(nan_reaches_the_extreme_from_every_position) {
  for (int64_t position = 0; position < 75; ++position) {
    const bp::Tensor x = bp::zeros({75, 9});
    x[position].copy_from(bp::scalar(NAN));
    BOOST_TEST(is_close(bp::amax(x, 0), bp::full({9}, NAN)));
    BOOST_TEST(is_close(bp::amin(x), NAN));
    BOOST_TEST(is_close(bp::argmax(x, 0), bp::full({9}, position, bp::int64)));
    BOOST_TEST(is_close(bp::argmin(x), 9 * position));
  }
}

BOOST_AUTO_TEST_CASE(no_elements_have_no_variance_whatever_the_correction) {
  for (const int64_t correction : {-1, 0, 1}) BOOST_TEST(is_close(bp::var(bp::zeros({0}), 0, correction), NAN));
}

BOOST_AUTO_TEST_CASE(an_empty_list_means_every_dim_except_to_any_and_all) {
  const bp::Tensor x = bp::tensor({{0, 2}, {3, 4}});
  BOOST_TEST(is_close(bp::sum(x, bp::Dims()), 9));
  BOOST_TEST(is_close(bp::all(x, bp::Dims()), {{false, true}, {true, true}}));
}

BOOST_AUTO_TEST_CASE(reduction_errors_say_what_was_expected_and_what_came) {
  const bp::Tensor x = bp::zeros({2, 0});
  CHECK_FAILS(bp::sum(x, 2), "sum: ", "dim 2 is out of range for rank 2");
  CHECK_FAILS(bp::mean(x, {1, -1}), "mean: ", "more than once in [1, -1]");
  CHECK_FAILS(bp::amax(x, 1), "amax: ", "size 0", "[2, 0]");
  CHECK_FAILS(bp::vector_norm(x, -1), "vector_norm: ", "size 0");
  CHECK_FAILS(bp::topk(x, 3, 0), "topk: ", "from 0 to 2", "but is 3");
}
