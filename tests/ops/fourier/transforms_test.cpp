#include <numbers>

#include "ops/fourier/definitions.hpp"
#include "support/layouts.hpp"

namespace {

/// exp(-2πi turns / n)
std::complex<long double> root_of_unity(int64_t turns, int64_t n) {
  return std::polar(1.0L, -2 * std::numbers::pi_v<long double> * (turns % n) / n);
}

/// The definition, along the last dim.
bp::Tensor plain_dft(const bp::Tensor& x) {
  const bp::Tensor lines = x.to(bp::complex128).contiguous();
  const int64_t n = x.size(-1);
  std::vector<std::complex<long double>> roots(n);
  for (int64_t k = 0; k < n; ++k) roots[k] = root_of_unity(k, n);
  const auto* from = lines.data<std::complex<double>>();
  return bp::detail::generate(x.shape(), [&](int64_t i) {
    const int64_t k = i % n;
    std::complex<long double> sum;
    for (int64_t j = 0; j < n; ++j) sum += std::complex<long double>(from[i - k + j]) * roots[j * k % n];
    return std::complex<double>(sum);
  });
}

void check_all_four(const bp::Tensor& z, int64_t dim) {
  const int64_t n = z.size(dim);
  const auto by_definition = [&](const bp::Tensor& x) {
    return bp::transpose(plain_dft(bp::transpose(x, dim, -1)), dim, -1);
  };
  const bp::Tensor spectrum = by_definition(z);
  const bp::Tensor x = bp::real(z);
  const bp::Tensor half = bp::slice(by_definition(x), dim, 0, n / 2 + 1);
  const auto check = [&](const bp::Tensor& input, const bp::Tensor& want, const char* op) {
    for (const bp::Tensor& laid_out : in_every_layout(input)) {
      BOOST_TEST(relative_error_in_eps(bp::call(op, laid_out, n, dim), want) < 5,
                 op << " of " << z.dtype() << laid_out.shape() << " with strides " << laid_out.strides());
    }
  };
  check(z, spectrum, "fft");
  check(spectrum.to(z.dtype()), z, "ifft");
  check(x, half, "rfft");
  check(half.to(z.dtype()), x, "irfft");
}

}  // namespace

BOOST_AUTO_TEST_CASE(every_radix_and_bluesteins_algorithm_match_the_definition) {
  for (const bp::DType dtype : {bp::complex64, bp::complex128}) {
    for (const int64_t n : {1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 16, 30, 49, 64, 121, 127, 131, 169, 262, 400}) {
      check_all_four(complex_noise({n}, dtype), 0);
      check_all_four(complex_noise({5, n}, dtype), 1);
    }
  }
}

BOOST_AUTO_TEST_CASE(any_number_of_lines_is_transformed_along_any_dim) {
  for (const bp::DType dtype : {bp::complex64, bp::complex128}) {
    for (const int64_t lines : {2, 3, 7, 8, 9, 16, 17, 35}) {
      for (int64_t dim = 0; dim < 3; ++dim) check_all_four(complex_noise({3, 10, lines}, dtype), dim);
    }
  }
}

BOOST_AUTO_TEST_CASE(long_primes_and_their_squares_are_accurate) {
  for (const int64_t n : {100003, 317 * 317}) {
    const int64_t place = 12345;
    const bp::Tensor pulse = bp::arange(n) == place;
    const bp::Tensor wave =
        bp::detail::generate({n}, [&](int64_t k) { return std::complex<double>(root_of_unity(k * place, n)); });
    for (const bp::DType dtype : {bp::float32, bp::float64}) {
      BOOST_TEST(relative_error_in_eps(bp::fft(pulse.to(dtype)), wave) < 8);
      BOOST_TEST(relative_error_in_eps(bp::irfft(bp::rfft(pulse.to(dtype)), n), pulse.to(dtype)) < 8);
    }
  }
}

BOOST_AUTO_TEST_CASE(threads_and_reused_memory_change_no_bit) {
  const bp::Tensor z = complex_noise({7, 90, 130}, bp::complex64);
  const auto on_threads = [&](int count, const bp::Tensor& input) {
    const WithThreads threads(count);
    return bp::view_as_real(bp::fftn(input));
  };
  const bp::Tensor alone = on_threads(1, z);
  BOOST_TEST(is_close(on_threads(3, z), alone, 0));
  BOOST_TEST(is_close(bp::view_as_real(bp::fft(bp::fft(bp::fft(z.clone()), {}, 1), {}, 0)), alone, 0));
}

BOOST_AUTO_TEST_CASE(a_nan_stays_in_its_own_line) {
  const bp::Tensor x = bp::ones({20, 12});
  x[{5, 3}].copy_from(bp::scalar(std::nan("")));
  const bp::Tensor spoilt = bp::any(bp::isnan(bp::real(bp::rfft(x))), 1);
  BOOST_TEST(bp::all(spoilt == (bp::arange(20) == 5)).item<bool>());
}

BOOST_AUTO_TEST_CASE(a_length_gives_the_same_after_its_plan_has_left_the_cache) {
  const bp::Tensor x = whole_numbers({50}, 9, bp::float64);
  const bp::Tensor first = bp::view_as_real(bp::rfft(x));
  for (int64_t n = 51; n < 150; ++n)
    BOOST_TEST(bp::real(bp::rfft(x, n))[0].item() == bp::sum(x).item(), boost::test_tools::tolerance(1e-12));
  BOOST_TEST(is_close(bp::view_as_real(bp::rfft(x)), first, 0));
}

BOOST_AUTO_TEST_CASE(transforms_say_why_they_refuse) {
  const bp::Tensor x = bp::ones({2, 1});
  CHECK_FAILS(bp::irfft(x), "irfft", "at least 1 point", "dim 1");
  CHECK_FAILS(bp::fft(x, 0), "n must be at least 1");
  CHECK_FAILS(bp::fft(x, {}, -1, "unitary"), "norm must be", "unitary");
  CHECK_FAILS(bp::fftn(x, std::nullopt, {0, -2}), "names dim 0 twice");
  CHECK_FAILS(bp::fftn(x, {}, {}), "dim is empty", "nullopt");
  BOOST_TEST(is_close(bp::fftn(x, {}), bp::fftn(x)));
  CHECK_FAILS(bp::fft(x, INT64_MAX), "too large");
}
