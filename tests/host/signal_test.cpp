#include "support/expect.hpp"

BOOST_AUTO_TEST_CASE(a_periodic_window_is_a_longer_symmetric_one_without_its_end) {
  BOOST_TEST(is_close(bp::hann_window(5, false, bp::float64), {0.0, 0.5, 1.0, 0.5, 0.0}));
  BOOST_TEST(is_close(bp::hann_window(4), bp::tensor({0.0F, 0.5F, 1.0F, 0.5F})));
  BOOST_TEST(is_close(bp::hamming_window(4), {0.08, 0.54, 1.0, 0.54}));
  BOOST_TEST(is_close(bp::hamming_window(3, false, 2, 3), {-1.0, 5.0, -1.0}));
}

BOOST_AUTO_TEST_CASE(a_window_of_one_sample_passes_it) {
  BOOST_TEST(is_close(bp::hann_window(1, false), bp::ones({1})));
  BOOST_TEST(is_close(bp::hamming_window(1), bp::ones({1})));
  BOOST_TEST(bp::hann_window(0).numel() == 0);
}

BOOST_AUTO_TEST_CASE(the_middle_frequency_is_negative_in_fft_and_positive_in_rfft) {
  BOOST_TEST(is_close(bp::fftfreq(4), {0.0, 0.25, -0.5, -0.25}));
  BOOST_TEST(is_close(bp::rfftfreq(4), {0.0, 0.25, 0.5}));
  BOOST_TEST(is_close(bp::fftfreq(5, 0.1, bp::float64), {0.0, 2.0, 4.0, -4.0, -2.0}));
  BOOST_TEST(is_close(bp::rfftfreq(5, 0.1, bp::float64), {0.0, 2.0, 4.0}));
}

BOOST_AUTO_TEST_CASE(windows_and_frequencies_refuse_negative_lengths_and_integers) {
  CHECK_FAILS(bp::hann_window(-1), "hann_window", "at least 0");
  CHECK_FAILS(bp::fftfreq(4, 1, bp::int64), "fftfreq", "int64");
}
