#include "ad/support.hpp"
// After the library, which its qualified calls must see.
#include "programs.hpp"

namespace backplane::ad::testing {
namespace {
BOOST_AUTO_TEST_SUITE(other_styles)

BOOST_AUTO_TEST_CASE(a_class_is_instantiated_in_another_file) {
  const auto yield = []<class T>(std::span<const T> x) {
    return programs::Bond<T>(x[0], 5, programs::Bond<T>::semiannual).yield(x[1]);
  };
  expect_right_gradient(yield, {0.05, 90});
}

BOOST_AUTO_TEST_CASE(floats_integers_and_qualified_calls_mix) {
  expect_right_gradient([](auto x) { return programs::american_put(x[0], x[1], x[2], x[3]); }, {0.9, 1.1, 0.3, 0.05});
}

BOOST_AUTO_TEST_CASE(the_standard_algorithms_work) {
  expect_right_gradient([](auto x) { return programs::robust_summary(x.begin(), x.end()); }, {9, 11, 3, 0.5, 7, 4.5});
}

BOOST_AUTO_TEST_CASE(a_valarray_works) {
  const auto wave = [](auto x) { return programs::fisher_wave(std::valarray(x.data(), x.size()), x[2]); };
  expect_right_gradient(wave, {0.9, 1.1, 0.3, 0.05});
}

BOOST_AUTO_TEST_CASE(recursion_runs_to_a_tolerance) {
  const auto area = []<class T>(std::span<const T> x) {
    return programs::integrate<T>([&](T t) { return std::exp(-x[0] * t * t); }, x[1], x[2]);
  };
  expect_right_gradient(area, {0.3, 0.05, 1.1});
}

BOOST_AUTO_TEST_CASE(numbers_are_keys_of_maps_and_queues) {
  const auto route = [](auto x) { return programs::cheapest_route(std::vector(x.begin(), x.end())); };
  expect_right_gradient(route, {0.9, 1.1, 0.3, 0.05, 0.7, 0.45});
}

BOOST_AUTO_TEST_CASE(complex_literals_and_constants_mix) {
  expect_right_gradient([](auto x) { return programs::reflectance(x[0], x[1], x[2]); }, {1.3, 0, 0.3});
}

BOOST_AUTO_TEST_CASE(a_vector_type_of_its_own_and_casts_work) {
  const auto distance = []<class T>(std::span<const T> x) { return programs::bounce<T>({x[0], x[1]}, x[2]); };
  expect_right_gradient(distance, {0.9, 1.1, 0.7});
}

BOOST_AUTO_TEST_CASE(a_programs_own_functions_are_not_displaced) {
  expect_right_gradient([](auto x) { return programs::portfolio(x[0], x[1]); }, {0.05, 2});
}

BOOST_AUTO_TEST_CASE(text_is_as_for_double) {
  BOOST_TEST(programs::doubled_in_words<Real>("1.2345") == programs::doubled_in_words<double>("1.2345"));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace
}  // namespace backplane::ad::testing
