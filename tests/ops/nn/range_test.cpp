// Infinite inputs that have a finite result, and results whose intermediates would leave the range.
#include "support/expect.hpp"

BOOST_AUTO_TEST_CASE(infinite_inputs_are_not_multiplied_by_zero) {
  for (const bp::DType dtype : {bp::float32, bp::float64}) {
    const bp::Tensor x = bp::tensor({-HUGE_VAL, HUGE_VAL}, dtype).requires_grad(true);
    const bp::Tensor right = bp::tensor({0, 1}, dtype);
    const bp::Tensor loss = bp::binary_cross_entropy_with_logits(x, right);
    BOOST_TEST(is_close(loss, 0));
    for (const bool create_graph : {true, false})
      BOOST_TEST(is_close(bp::grad(loss, x, {.create_graph = create_graph}), {0, 0}));
    BOOST_TEST(is_close(bp::binary_cross_entropy_with_logits(x, 1 - right, "none"), {HUGE_VAL, HUGE_VAL}));
    BOOST_TEST(std::isnan(bp::binary_cross_entropy_with_logits(x * 0, right).item()));

    for (const bp::Tensor& y :
         {bp::leaky_relu(x, 0), bp::softplus(x), bp::silu(x), bp::gelu(x), bp::gelu(x, "tanh"), bp::elu(x, 0)}) {
      BOOST_TEST(is_close(y, {0.0, HUGE_VAL}));
      BOOST_TEST(is_close(bp::grad(bp::sum(y), x), {0, 1}));
    }
    for (const int64_t rows : {1, 16}) {
      const bp::Tensor logits = bp::tensor({-HUGE_VAL, 0.0}, dtype).broadcast_to({rows, 2});
      BOOST_TEST(is_close(bp::cross_entropy(logits, bp::ones({rows}, bp::int64)), 0));
      BOOST_TEST(is_close(bp::cross_entropy(logits, bp::zeros({rows}, bp::int64), "mean", -100, 1), HUGE_VAL));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_mean_loss_is_finite_where_a_term_or_the_total_is_not) {
  BOOST_TEST(is_close(bp::mse_loss(bp::tensor({2e19F, 0.0F}), bp::zeros({2})), 2e38, 1e-6));
  BOOST_TEST(is_close(bp::mse_loss(bp::tensor({1.5e154, 0.0}), bp::zeros({2})), 1.125e308));
  for (const auto& [dtype, large] : {std::pair{bp::float32, 3e38}, {bp::float64, 1.7e308}}) {
    const bp::Tensor x = bp::full({4}, large, dtype);
    BOOST_TEST(is_close(bp::huber_loss(x, x * 0), large, 1e-6));
    BOOST_TEST(is_close(bp::binary_cross_entropy_with_logits(x, x * 0), large, 1e-6));
    BOOST_TEST(is_close(bp::mse_loss(x, x * 0), HUGE_VAL));
  }
}

BOOST_AUTO_TEST_CASE(norms_and_their_gradients_do_not_depend_on_the_scale_of_a_row) {
  // Each normalises the rows of a matrix, with an eps that is too small to matter.
  using Norm = bp::Tensor (*)(const bp::Tensor& x, const bp::Tensor& weight);
  const std::array<Norm, 5> norms{
      [](const bp::Tensor& x, const bp::Tensor& w) { return bp::layer_norm(x * 1, w, w, 0); },
      [](const bp::Tensor& x, const bp::Tensor& w) { return bp::rms_norm(x * 1, w, 0); },
      [](const bp::Tensor& x, const bp::Tensor& w) {
        const bp::Tensor three = bp::slice(w, 0, 0, 3);
        return bp::reshape(bp::group_norm(bp::reshape(x * 1, {x.size(0), 3, -1}), 1, three, three, 0), x.shape());
      },
      [](const bp::Tensor& x, const bp::Tensor& w) {
        return bp::batch_norm(x.T(), w[0].broadcast_to({x.size(0)}), w[1].broadcast_to({x.size(0)}), 1e-320)[0].T();
      },
      [](const bp::Tensor& x, const bp::Tensor& w) {
        return bp::batch_norm(x[bp::new_axis], std::nullopt, std::nullopt, 1e-320)[0][0] * w;
      }};
  bp::manual_seed(1);
  for (const auto& [dtype, large, small] : {std::tuple{bp::float32, 1e36, 1e-25}, {bp::float64, 1e300, 1e-150}}) {
    for (const bp::Shape& shape : {bp::Shape{3, 300}, bp::Shape{63, 6}}) {
      const double tolerance = dtype == bp::float32 ? 1e-4 : 1e-12;
      const bp::Tensor scales = bp::tile(bp::tensor({{large}, {1.0}, {small}}, dtype), {shape[0] / 3, 1});
      const bp::Tensor x = bp::randn(shape, dtype).requires_grad(true);
      const bp::Tensor w = bp::randn({shape[1]}, dtype).requires_grad(true);
      const bp::Tensor upstream = bp::randn(shape, dtype);
      for (const Norm norm : norms) {
        const bp::Tensor want = norm(x, w);
        const auto want_grads = bp::grad({want}, {x, w}, {upstream});
        BOOST_TEST(is_close(norm(x.detach() * scales, w.detach()), want, 0, tolerance));
        for (const bool create_graph : {false, true}) {
          const auto got = bp::grad({norm(x * scales, w)}, {x, w}, {upstream}, {.create_graph = create_graph});
          for (const std::size_t i : {0, 1}) BOOST_TEST(is_close(got[i], want_grads[i], tolerance, tolerance));
        }
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_constant_row_whose_sum_overflows_is_normalised_to_zeros) {
  const bp::Tensor x = bp::full({2, 40}, 3e38).requires_grad(true);
  const bp::Tensor y = bp::layer_norm(x, std::nullopt, std::nullopt, 0.25);
  BOOST_TEST(is_close(y, bp::zeros({2, 40})));
  BOOST_TEST(is_close(bp::grad(y[{0, 0}], x)[{0, 0}], 2 * 0.975, 1e-6));
  BOOST_TEST(is_close(bp::batch_norm(x.T())[1], {3e38, 3e38}, 1e-6));
}
