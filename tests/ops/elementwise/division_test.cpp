// Whole division is exact, for quotients of every size.
#include <cmath>

#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(whole_division)

namespace {

/// Pairs with quotients from tiny to beyond what T holds. Half are a whole multiple, rounded: the hardest to get right.
template <class T>
std::array<std::vector<T>, 2> hard_divisions() {
  bp::Generator random(1);
  std::array<std::vector<T>, 2> pairs;
  for (int i = 0; i < 6000; ++i) {
    const auto b = static_cast<T>(std::ldexp(random.normal(), static_cast<int>(random.below(40)) - 20));
    const double ratio = std::ldexp(random.normal(), i / 80 - 4);
    pairs[0].push_back(static_cast<T>((i % 2 == 0 ? ratio : std::round(ratio)) * b));
    pairs[1].push_back(b);
  }
  return pairs;
}

template <class T>
void check_exact_division() {
  const auto [a, b] = hard_divisions<T>();
  std::vector<T> truncated;
  std::vector<T> floored;
  std::vector<T> quotients;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const T rest = std::fmod(a[i], b[i]);
    const bool wraps = rest != 0 && (rest < 0) != (b[i] < 0);
    truncated.push_back(rest);
    floored.push_back(wraps ? rest + b[i] : rest);
    const long double whole = std::round((static_cast<long double>(a[i]) - rest) / b[i]) - (wraps ? 1 : 0);
    quotients.push_back(static_cast<T>(whole));
  }
  const bp::Tensor left = bp::tensor(a);
  const bp::Tensor right = bp::tensor(b).requires_grad(true);
  BOOST_TEST(is_close(bp::fmod(left, right), bp::tensor(truncated), 0));
  BOOST_TEST(is_close(bp::remainder(left, right), bp::tensor(floored), 0));

  constexpr double epsilon = std::numeric_limits<T>::epsilon();
  const bp::Tensor want = bp::tensor(quotients);
  const bp::Tensor got = bp::floor_divide(left, right);
  const bp::Tensor is_held = bp::abs(want) < 2 / epsilon;
  BOOST_TEST(is_close(got[is_held], want[is_held], 0));
  BOOST_TEST(is_close(got, want, 2 * epsilon));
  BOOST_TEST(is_close(bp::grad(bp::sum(bp::remainder(left, right)), right), -got, 0));
}

}  // namespace

BOOST_AUTO_TEST_CASE(floating_remainders_and_quotients_are_exact) {
  check_exact_division<float>();
  check_exact_division<double>();
}

BOOST_AUTO_TEST_CASE(the_least_integer_by_minus_one_wraps_around) {
  const bp::Tensor least = bp::scalar(INT64_MIN);
  BOOST_TEST(bp::floor_divide(least, -1).item<int64_t>() == INT64_MIN);
  BOOST_TEST(bp::fmod(least, -1).item<int64_t>() == 0);
  BOOST_TEST(bp::remainder(least, -1).item<int64_t>() == 0);
  BOOST_TEST(bp::remainder(least, INT64_MAX).item<int64_t>() == INT64_MAX - 1);
}

BOOST_AUTO_TEST_CASE(only_integers_refuse_a_divisor_of_zero) {
  CHECK_FAILS(bp::remainder(bp::arange(3), 0), "remainder: ", "divided by zero");
  CHECK_FAILS(bp::floor_divide(1, bp::arange(100000) - 99999), "floor_divide: ", "divided by zero");
  BOOST_TEST(bp::fmod(bp::arange(0), 0).numel() == 0);
  BOOST_TEST(std::isnan(bp::fmod(bp::arange(1, 2), 0.0).item()));
}

BOOST_AUTO_TEST_CASE(functions_of_plain_numbers_are_not_taken_for_operators) {
  using namespace backplane;
  using std::copysign, std::fmod, std::isinf, std::lerp, std::remainder, std::trunc;
  BOOST_TEST(trunc(2.5) + fmod(7, 4) + remainder(7.0F, 4) + copysign(1, -2.0) + lerp(0, 4, 0.5) == 5.0);
  BOOST_TEST(!isinf(1));
  BOOST_TEST(is_close(trunc(scalar(2.5)) + fmod(scalar(7), 4), 5.0));
}

BOOST_AUTO_TEST_SUITE_END()
