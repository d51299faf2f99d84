#include <cmath>

#include "support/expect.hpp"

BOOST_AUTO_TEST_CASE(polygamma_is_accurate_near_roots_and_poles_and_at_high_orders) {
  struct Known {
    int64_t n;
    double x;
    double value;
  };
  // Summed term by term in 90-digit arithmetic, without the reflection formula.
  const std::vector<Known> known{
      {0, 1e-300, -9.999999999999999e+299},
      {0, 0.3, -3.502524222200133},
      {0, 1.3, -0.16919088886679962},
      {0, 1.4616321449683622, -9.241265521729427e-17},
      {0, 1.46, -0.0015805619870834522},
      {0, 1.59, 0.1174277690350111},
      {0, 8.9, 2.1288207660445835},
      {0, 1000000000000000.0, 34.538776394910684},
      {0, -1e-20, 1e+20},
      {0, -0.75, -2.894120200042932},
      {0, -10000.25, 12.352008023170221},
      {1, 1e-100, 1e+200},
      {1, 1.0, 1.6449340668482264},
      {1, 10.9, 0.09608000112266979},
      {1, 1e+300, 1e-300},
      {1, -0.5, 8.934802200544679},
      {1, -1e-20, 1.0000000000000002e+40},
      {1, -10000.25, 19.73910880967824},
      {2, -2.5, -0.1082040516417274},
      {2, -7.3, 68.82117406359033},
      {3, 0.001, 6000000000006.469},
      {5, -3.9, 120000297.89522628},
      {12, 20.0, -1.298290151762041e-08},
      {17, 3.0, 923364.3409756124},
      {40, 45.0, -2.2926390714702764e-20},
      {100, 10000.0, -9.379363201543512e-245},
      {170, 30.0, -1.8821151408239853e+54},
      {171, 30.0, 1.072677942453268e+55},
      {1000, 368.0, -0.16622585160603592},
  };
  for (const auto [n, x, value] : known) {
    BOOST_TEST_INFO("n = " << n << ", x = " << x);
    BOOST_TEST(is_close(bp::polygamma(bp::scalar(x), n), bp::scalar(value), 2e-14));
  }
}

BOOST_AUTO_TEST_CASE(polygamma_is_infinite_at_its_poles_and_flat_at_infinity) {
  const bp::Tensor x = bp::tensor({0.0, -0.0, -3.0, INFINITY, NAN});
  BOOST_TEST(is_close(bp::digamma(x), {-INFINITY, INFINITY, NAN, INFINITY, NAN}));
  BOOST_TEST(is_close(bp::polygamma(x, 1), {INFINITY, INFINITY, INFINITY, 0, NAN}));
  BOOST_TEST(is_close(bp::polygamma(x, 2), {-INFINITY, -INFINITY, -INFINITY, 0, NAN}));
}

BOOST_AUTO_TEST_CASE(polygamma_of_an_enormous_order_overflows_or_underflows_promptly) {
  BOOST_TEST(is_close(bp::polygamma(bp::tensor({2.0, 1e18, 1e19, 1e300}), INT64_MAX), {INFINITY, INFINITY, 0, 0}));
}

BOOST_AUTO_TEST_CASE(the_derivative_of_polygammas_highest_order_is_refused_and_does_not_wrap) {
  const bp::Tensor x = leaf(2.0);
  CHECK_FAILS(bp::grad(bp::polygamma(x, INT64_MAX), x, {.create_graph = true}), "polygamma", "n is too large");
}

BOOST_AUTO_TEST_CASE(polygamma_refuses_a_negative_order) {
  CHECK_FAILS(bp::polygamma(bp::tensor({1.0}), -1), "polygamma", "negative", "-1");
}
