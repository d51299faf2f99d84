// Trains a multilayer perceptron to tell ten kinds of clothing apart.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <backplane/backplane.hpp>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <numeric>

#include "idx.hpp"

namespace bp = backplane;

namespace {

constexpr int64_t classes = 10;

struct Settings {
  std::string data = "/usr/share/datasets/fashion-mnist";
  int epochs = 5;
  int batch_size = 128;
  int hidden = 256;
  double learning_rate = 2e-3;
  uint64_t seed = 1;
};

struct Dataset {
  bp::Tensor images;  // [n, pixels], from 0 to 1
  bp::Tensor labels;  // [n]
};

Dataset load(const std::string& folder, const std::string& part) {
  bp::require(std::filesystem::is_directory(folder), folder,
              ": no such folder; install Debian's dataset-fashion-mnist, or give --data");
  const std::string prefix = folder + "/" + part;
  const IdxArray images = read_idx(prefix + "-images-idx3-ubyte.gz", 3);
  const IdxArray labels = read_idx(prefix + "-labels-idx1-ubyte.gz", 1);
  const int64_t count = labels.shape[0];
  bp::require(!images.bytes.empty() && images.shape[0] == count, prefix, ": images ", images.shape, " do not go with ",
              count, " labels");

  const bp::Tensor pixels = bp::empty({count, images.shape[1] * images.shape[2]});
  std::ranges::transform(images.bytes, pixels.mutable_data<float>(), [](float shade) { return shade / 255; });
  return {pixels, bp::tensor(labels.bytes)};
}

class Perceptron {
 public:
  /// `widths` runs from the input to the output.
  Perceptron(const std::vector<int64_t>& widths, bp::Generator& generator) {
    for (std::size_t i = 1; i < widths.size(); ++i) {
      const bp::Tensor noise = bp::randn({widths[i], widths[i - 1]}, bp::float32, generator);
      parameters_.push_back((noise * std::sqrt(2.0 / widths[i - 1])).requires_grad(true));
      parameters_.push_back(bp::zeros({widths[i]}).requires_grad(true));
    }
  }

  /// Each layer's weight and bias.
  const std::vector<bp::Tensor>& parameters() const { return parameters_; }

  bp::Tensor logits(bp::Tensor x) const {
    for (std::size_t i = 0; i < parameters_.size(); i += 2) {
      x = bp::linear(i == 0 ? x : bp::relu(x), parameters_[i], parameters_[i + 1]);
    }
    return x;
  }

 private:
  std::vector<bp::Tensor> parameters_;
};

/// One pass over the data in a new order. Returns the mean loss.
double train_epoch(const Perceptron& model, bp::Optimizer& optimizer, const Dataset& data, int64_t batch_size,
                   bp::Generator& generator) {
  const int64_t count = data.labels.numel();
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, generator);
  const bp::Tensor shuffled = bp::tensor(order);

  double total = 0;
  for (int64_t first = 0; first < count; first += batch_size) {
    const bp::Tensor batch = shuffled[bp::Slice(first, first + batch_size)];
    const bp::Tensor loss = bp::cross_entropy(model.logits(data.images[batch]), data.labels[batch]);
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    total += loss.item() * batch.numel();
  }
  return total / count;
}

double accuracy(const Perceptron& model, const Dataset& data) {
  const bp::NoGrad no_grad;
  return bp::sum(bp::argmax(model.logits(data.images), 1) == data.labels).item() / data.labels.numel();
}

void run(const Settings& settings) {
  const Dataset training = load(settings.data, "train");
  const Dataset test = load(settings.data, "t10k");
  bp::Generator generator(settings.seed);
  const Perceptron model({training.images.size(1), settings.hidden, settings.hidden, classes}, generator);
  bp::Adam adam(model.parameters(), {.learning_rate = settings.learning_rate});

  for (int epoch = 0; epoch < settings.epochs; ++epoch) {
    // Steps that shrink towards the end leave the parameters settled.
    adam.set_learning_rate(settings.learning_rate * (settings.epochs - epoch) / settings.epochs);
    const auto start = std::chrono::steady_clock::now();
    const double loss = train_epoch(model, adam, training, settings.batch_size, generator);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    std::printf("epoch %d/%d  loss %.4f  %.1f s\n", epoch + 1, settings.epochs, loss, time.count());
    std::fflush(stdout);
  }
  std::printf("test accuracy %.4f\n", accuracy(model, test));
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  CLI::App app("Trains a multilayer perceptron on Fashion-MNIST.");
  const CLI::Range count(1, 1 << 20);
  app.option_defaults()->always_capture_default();
  app.add_option("--data", settings.data, "The folder with the four gzipped IDX files");
  app.add_option("--epochs", settings.epochs, "Passes over the training images")->check(count);
  app.add_option("--batch-size", settings.batch_size, "Images in one step")->check(count);
  app.add_option("--hidden", settings.hidden, "The width of the two hidden layers")->check(count);
  app.add_option("--learning-rate", settings.learning_rate, "Adam's rate in the first epoch");
  app.add_option("--seed", settings.seed, "For the first weights and the order of the images");
  try {
    app.parse(argc, argv);
    run(settings);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << "fashion_mnist: " << error.what() << '\n';
    return 1;
  }
}
