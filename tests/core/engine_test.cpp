#include "support/expect.hpp"

BOOST_AUTO_TEST_CASE(a_shared_input_collects_every_contribution) {
  const bp::Tensor x = leaf(3.0);
  (x * x + x).backward();
  BOOST_TEST(is_close(x.grad(), 7.0));
}
