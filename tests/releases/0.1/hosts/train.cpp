// Trains a small network. `train save FILE` writes a checkpoint after ten steps, and `train resume FILE` reads one.
// Both then take ten more steps, and print the loss.
#include <backplane/backplane.hpp>
#include <cstdio>
namespace bp = backplane;
namespace nn = backplane::nn;

int main(int /*count*/, char** arguments) {
  const bool saves = std::string_view(arguments[1]) == "save";
  bp::manual_seed(saves ? 1 : 2);
  nn::Sequential model{nn::Linear(2, 4), nn::BatchNorm(4), bp::tanh, nn::Linear(4, 1)};
  model.to(bp::float64);
  bp::Adam optimizer(model.parameters(), {.learning_rate = 0.05});
  bp::Generator generator(3);
  const bp::Tensor x = bp::randn({16, 2}, bp::float64, generator);
  const auto loss = [&] { return bp::mse_loss(model(x), bp::prod(x, 1, true)); };
  const auto train = [&] {
    for (int step = 0; step < 10; ++step) {
      optimizer.zero_grad();
      loss().backward();
      optimizer.step();
    }
  };

  const bp::NamedTensors state = bp::nest({{"model", model.state()}, {"optimizer", optimizer.state()}});
  if (saves) {
    train();
    bp::save_safetensors(arguments[2], state, {{"steps", "10"}});
  } else if (bp::restore(arguments[2], state).at("steps") != "10") {
    return 1;
  }
  train();
  model.eval();
  std::printf("loss = %.9f\n", loss().item());
}
