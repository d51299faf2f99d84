#include <backplane/span.hpp>

#include "support/expect.hpp"

namespace {

template <class Argument>
constexpr bool gives_a_span = requires { bp::as_span<const float>(std::declval<Argument>()); };
static_assert(gives_a_span<bp::Tensor&> && !gives_a_span<bp::Tensor>, "a span over a temporary would dangle");

}  // namespace

BOOST_AUTO_TEST_SUITE(spans)

BOOST_AUTO_TEST_CASE(a_tensor_over_a_span_reads_and_writes_its_memory) {
  std::vector<double> values{1, 2, 3, 4, 5, 6};
  const bp::Tensor x = bp::wrap(std::span(values), {2, 3});
  values[1] = 20;
  x[1].copy_from(bp::scalar(0));
  BOOST_TEST(is_close(x, {{1, 20, 3}, {0, 0, 0}}));
  BOOST_TEST(values[5] == 0);
  BOOST_TEST(bp::wrap(std::span(values).first(1), {}).rank() == 0);
  BOOST_TEST(bp::wrap(std::span<float>()).numel() == 0);
  CHECK_FAILS(bp::wrap(std::span(values), {2, 2}), "[2, 2]", "6 values");
  CHECK_FAILS(bp::wrap(std::span(values), {-2, -3}), "negative");
}

BOOST_AUTO_TEST_CASE(a_const_span_is_never_written) {
  static constexpr std::array<int64_t, 2> values{3, 4};
  const bp::Tensor x = bp::wrap(std::span(values));
  BOOST_TEST(bp::as_span<const int64_t>(x).data() == values.data());
  CHECK_FAILS(bp::as_span<int64_t>(x), "const memory");
}

BOOST_AUTO_TEST_CASE(the_owner_lasts_as_long_as_the_tensor) {
  const auto values = std::make_shared<std::vector<float>>(4);
  bp::Tensor x = bp::wrap(std::span(*values), {4}, values);
  BOOST_TEST(values.use_count() == 2);
  x = {};
  BOOST_TEST(values.use_count() == 1);
}

BOOST_AUTO_TEST_CASE(only_a_mutable_span_counts_as_a_write) {
  const bp::Tensor x = leaf({1.0, 2.0});
  const bp::Tensor loss = bp::sum(x * x);
  BOOST_TEST(bp::as_span<const double>(x).back() == 2);
  loss.backward({.retain_graph = true});
  std::ranges::fill(bp::as_span<double>(x), 5);
  BOOST_TEST(is_close(x, {5, 5}));
  BOOST_CHECK_THROW(loss.backward(), bp::Error);
}

BOOST_AUTO_TEST_CASE(a_span_needs_a_dense_tensor_of_its_type) {
  const bp::Tensor x = bp::zeros({2, 3});
  const bp::Tensor transposed = x.T();
  CHECK_FAILS(bp::as_span<const float>(transposed), "as_span", "[3, 2]", "strides [1, 3]");
  CHECK_FAILS(bp::as_span<const double>(x), "float64", "float32");
}

BOOST_AUTO_TEST_SUITE_END()
