#include "support/expect.hpp"

namespace {

template <class Optimizer, class Options>
void check_against_pytorch(const std::string& name, const Options& options) {
  const bp::Safetensors recorded = bp::load_safetensors(SOURCE_DIR "/tests/host/recorded/optimizers.safetensors");
  for (const bp::DType dtype : {bp::float32, bp::float64}) {
    const bp::Tensor x = bp::linspace(-2, 3, 9, dtype).requires_grad(true);
    Optimizer optimizer({x}, options);
    std::vector<bp::Tensor> points;
    for (int step = 0; step < 20; ++step) {
      optimizer.zero_grad();
      bp::sum(bp::sin(x + step) + 0.1 * x * x * bp::flip(x, 0)).backward();
      optimizer.step();
      points.push_back(x.detach().clone());
    }
    const double tolerance = dtype == bp::float32 ? 2e-6 : 1e-13;
    BOOST_TEST_INFO(name << ' ' << bp::dtype_name(dtype));
    BOOST_TEST(is_close(bp::stack(points), recorded[bp::message(name, '.', dtype)], tolerance, tolerance));
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(twenty_steps_of_sgd_match_pytorch) {
  check_against_pytorch<bp::Sgd>("sgd", bp::SgdOptions{.learning_rate = 0.05});
  check_against_pytorch<bp::Sgd>(
      "sgd_momentum", bp::SgdOptions{.learning_rate = 0.05, .momentum = 0.9, .weight_decay = 0.1, .dampening = 0.2});
  check_against_pytorch<bp::Sgd>("sgd_nesterov",
                                 bp::SgdOptions{.learning_rate = 0.05, .momentum = 0.8, .nesterov = true});
}

BOOST_AUTO_TEST_CASE(twenty_steps_of_adam_match_pytorch) {
  check_against_pytorch<bp::Adam>("adam", bp::AdamOptions{});
  check_against_pytorch<bp::Adam>("adam_decay", bp::AdamOptions{0.1, 0.8, 0.95, 1e-3, 0.1});
}

BOOST_AUTO_TEST_CASE(twenty_steps_of_adamw_match_pytorch) {
  check_against_pytorch<bp::AdamW>("adamw", bp::AdamWOptions{});
  check_against_pytorch<bp::AdamW>("adamw_decay", bp::AdamWOptions{0.1, 0.8, 0.95, 1e-3, 0.3});
  CHECK_FAILS(bp::AdamW({leaf(1.0)}, {.beta2 = 1}), "AdamW: beta2");
}
