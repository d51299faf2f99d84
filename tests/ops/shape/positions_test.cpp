// Finding positions, against plain definitions.
#include "support/expect.hpp"
#include "support/layouts.hpp"

BOOST_AUTO_TEST_SUITE(finding_positions)

BOOST_AUTO_TEST_CASE(a_search_counts_the_entries_before_each_value) {
  const WithThreads threads(2);
  for (const int64_t length : {1, 2, 3, 16, 17, 40}) {
    const bp::Tensor sequence = bp::sort(whole_numbers({3, length}, 12, bp::float32))[0];
    const bp::Tensor values = whole_numbers({3, 1501}, 14, bp::float32, 2) - 1;
    const bp::Tensor entries = bp::unsqueeze(sequence, 1);
    BOOST_TEST(is_close(bp::searchsorted(sequence, values), bp::sum(entries < bp::unsqueeze(values, 2), 2)));
    BOOST_TEST(
        is_close(bp::searchsorted(sequence, values, false, true), bp::sum(entries <= bp::unsqueeze(values, 2), 2)));
  }
}

BOOST_AUTO_TEST_CASE(a_search_takes_nan_as_the_largest_as_sort_does) {
  const double nan = std::nan("");
  const bp::Tensor sequence = bp::tensor({1.0, nan, nan});
  BOOST_TEST(is_close(bp::searchsorted(sequence, bp::tensor({0.0, 2.0, nan})), {0, 1, 1}));
  BOOST_TEST(is_close(bp::searchsorted(sequence, bp::tensor({0.0, 2.0, nan}), false, true), {0, 1, 3}));
}

BOOST_AUTO_TEST_CASE(the_coordinates_of_a_mask_read_what_the_mask_reads) {
  const bp::Tensor x = bp::reshape(bp::arange(7 * 30 * 11), {7, 30, 11});
  for (const bp::Tensor& mask : in_every_layout(whole_numbers(x.shape(), 3, bp::boolean))) {
    const std::vector<bp::Tensor> columns = bp::nonzero(mask, true);
    BOOST_TEST(is_close(bp::index(x, columns), x[mask]));
    BOOST_TEST(is_close(bp::nonzero(mask), bp::stack(columns, 1)));
  }
}

BOOST_AUTO_TEST_CASE(an_empty_dim_has_no_parts_and_repeats_are_a_copy) {
  BOOST_TEST(bp::unbind(bp::zeros({0, 3})).empty());
  const bp::Tensor repeated = bp::repeat_interleave(bp::tensor({1}), 3);
  BOOST_TEST(repeated.is_contiguous());
  BOOST_TEST(is_close(repeated, {1, 1, 1}));
}

BOOST_AUTO_TEST_SUITE_END()
