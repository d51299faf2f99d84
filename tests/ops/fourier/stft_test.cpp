#include "ops/fourier/definitions.hpp"
#include "support/layouts.hpp"

namespace {

struct Clips {
  int64_t batch;
  int64_t samples;
  int64_t n_fft;
  int64_t hop;
};

// One long clip, many short ones, frames with gaps between them, a hop of 1, and a prime length.
constexpr std::array<Clips, 6> all_clips{{{1, 9000, 64, 16},
                                          {3, 4001, 400, 160},
                                          {150, 140, 128, 5},
                                          {2, 9000, 30, 37},
                                          {1, 1500, 101, 1},
                                          {2, 3000, 131, 40}}};

}  // namespace

BOOST_AUTO_TEST_CASE(the_fused_stft_and_its_gradients_match_a_transform_of_each_frame) {
  for (const bp::DType dtype : {bp::float32, bp::float64}) {
    for (const auto [batch, samples, n_fft, hop] : all_clips) {
      const bp::Tensor x = (whole_numbers({batch, samples}, 19, dtype) - 9).requires_grad(true);
      const bp::Tensor window = (whole_numbers({n_fft}, 7, dtype, 2) / 8).requires_grad(true);
      const bp::Tensor frames = bp::unfold(x.to(bp::float64), 1, n_fft, hop) * window;
      const bp::Tensor want = bp::transpose(bp::rfft(frames), 1, 2);
      const bp::Tensor upstream = complex_noise(want.shape(), bp::promote(dtype, bp::complex64));
      const auto want_grads = bp::grad({want}, {x, window}, {upstream.to(bp::complex128)});
      bp::Tensor on_one_thread;
      for (const int count : {1, 3}) {
        const WithThreads threads(count);
        const bp::Tensor got = bp::stft(x, n_fft, hop, {}, window, false);
        BOOST_TEST(relative_error_in_eps(got, want) < 5);
        for (const bp::Tensor& laid_out : in_every_layout(upstream)) {
          const auto grads = bp::grad({got}, {x, window}, {laid_out}, {.retain_graph = true});
          for (const int i : {0, 1})
            BOOST_TEST(relative_error_in_eps(grads[i], want_grads[i]) < 20, n_fft << ", " << i);
          if (!on_one_thread.defined()) on_one_thread = grads[0];
          BOOST_TEST(is_close(grads[0], on_one_thread, 0));
        }
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(istft_undoes_stft) {
  const WithThreads threads(2);
  const bp::Tensor z = complex_noise({2, 8000});
  const bp::Tensor window = bp::hann_window(400, true, bp::float64);
  for (const bp::Tensor& x : {bp::real(z), z}) {
    const bp::Tensor spectra = bp::stft(x, 512, 160, 400, window);
    const bool is_complex = bp::is_complex(x.dtype());
    BOOST_TEST(relative_error_in_eps(bp::istft(spectra, 512, 160, 400, window, true, false, {}, 8000, is_complex), x) <
               5);
  }
}

BOOST_AUTO_TEST_CASE(stft_takes_no_clips_and_any_hop) {
  const bp::Tensor none = bp::zeros({0, 20}).requires_grad(true);
  const bp::Tensor spectra = bp::stft(none, 8);
  BOOST_TEST((spectra.shape() == bp::Dims{0, 5, 11}));
  BOOST_TEST((bp::grad(bp::sum(bp::real(spectra)), none).shape() == none.shape()));

  const bp::Tensor x = leaf({1.0, 2.0, 3.0});
  const bp::Tensor first_bin = bp::real(bp::stft(x, 2, INT64_MAX, {}, {}, false))[0];
  BOOST_TEST(is_close(first_bin, {3.0}));
  BOOST_TEST(is_close(bp::grad(bp::sum(first_bin), x), {1.0, 1.0, 0.0}));
}

BOOST_AUTO_TEST_CASE(short_time_transforms_say_why_they_refuse) {
  CHECK_FAILS(bp::stft(bp::ones({9}), 3), "stft", "hop_length, by default n_fft / 4");
  CHECK_FAILS(bp::stft(bp::ones({9}), 8, 2, {}, bp::ones({6})), "window must be [8]", "[6]");
  CHECK_FAILS(bp::istft(complex_noise({5, 3}), 8, 2, {}, bp::hann_window(8), false), "istft", "leave a gap");
}
