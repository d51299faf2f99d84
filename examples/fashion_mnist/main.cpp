// Trains a network to tell ten kinds of clothing apart. Under mpirun, the ranks share each batch.
#include <backplane/backplane.hpp>
#include <backplane/mpi.hpp>
#include <chrono>
#include <cstdio>
#include <filesystem>

#include "command_line.hpp"
#include "dataset.hpp"

namespace bp = backplane;
namespace mpi = backplane::mpi;
namespace nn = backplane::nn;

namespace {

constexpr int64_t classes = 10;

struct Settings {
  std::string data = "/usr/share/datasets/fashion-mnist";
  std::string model = "mlp";
  int epochs = 5;
  int batch_size = 128;
  int hidden = 256;
  double learning_rate = 3e-3;
  uint64_t seed = 1;
  std::string checkpoint;
  int checkpoint_every = 100;

  /// All that a continued run must share with the run that it continues.
  std::string text() const {
    return bp::message("--model ", model, " --epochs ", epochs, " --batch-size ", batch_size, " --hidden ", hidden,
                       " --learning-rate ", learning_rate, " --seed ", seed);
  }
};

bp::Tensor flatten(const bp::Tensor& x) { return bp::flatten(x, 1); }
bp::Tensor halve(const bp::Tensor& x) { return bp::max_pool2d(x, {2, 2}); }

nn::Sequential make_model(const Settings& settings, int64_t height, int64_t width) {
  const int64_t hidden = settings.hidden;
  bp::manual_seed(settings.seed);
  // Braces make the layers, and so draw their weights, from left to right.
  if (settings.model == "mlp") {
    return nn::Sequential{flatten,
                          nn::Linear(height * width, hidden),
                          bp::relu,  //
                          nn::Linear(hidden, hidden),
                          bp::relu,
                          nn::Linear(hidden, classes)};
  }
  return nn::Sequential{nn::Conv2d(1, 16, 3, {.padding = 1}),
                        halve,
                        bp::relu,  //
                        nn::Conv2d(16, 32, 3, {.padding = 1}),
                        halve,
                        bp::relu,
                        flatten,  //
                        nn::Linear(32 * (height / 4) * (width / 4), hidden),
                        bp::relu,
                        nn::Linear(hidden, classes)};
}

/// A model in training, with all that it takes to go on after a kill.
class Training {
 public:
  Training(const Settings& settings, const Dataset& data)
      : settings_(settings),
        data_(data),
        model_(make_model(settings, data.images.size(2), data.images.size(3))),
        adam_(model_.parameters()),
        batches_(data.labels.numel(), {.size = settings.batch_size, .seed = settings.seed}),
        rate_(bp::schedule::cosine(settings.learning_rate, 0, settings.epochs * batches_.per_epoch())) {
    if (mpi::rank() == 0 && std::filesystem::exists(settings.checkpoint)) resume();
    mpi::copy_from_root(state());
  }

  const nn::Sequential& model() const { return model_; }
  int64_t epochs_done() const { return steps_done() / batches_.per_epoch(); }

  /// Returns the epoch's mean loss.
  double finish_epoch() {
    const std::vector<bp::Tensor> batches = batches_.epoch(epochs_done());
    const int64_t first = steps_done() % batches_.per_epoch();
    if (first == 0) epoch_loss_.copy_from(bp::scalar(0.0));
    for (const bp::Tensor& rows : std::span(batches).subspan(first)) {
      step(mpi::shard(rows));
      if (steps_done() % settings_.checkpoint_every == 0 || &rows == &batches.back()) save();
    }
    return epoch_loss_.item() / data_.labels.numel();
  }

 private:
  int64_t steps_done() const { return steps_.item<int64_t>(); }

  void step(const bp::Tensor& rows) {
    double summed_loss = 0;
    adam_.zero_grad();
    // A short batch may leave a rank without rows.
    if (rows.numel() > 0) {
      const bp::Tensor loss = bp::cross_entropy(model_(data_.images[rows]), data_.labels[rows]);
      loss.backward();
      summed_loss = loss.item() * rows.numel();
    }
    mpi::average_gradients(adam_.parameters(), rows.numel());
    adam_.set_learning_rate(rate_(steps_done()));
    adam_.step();
    epoch_loss_.add_from(mpi::all_reduce(bp::scalar(summed_loss)));
    steps_.add_from(bp::scalar(1));
  }

  bp::NamedTensors state() const {
    const bp::NamedTensors progress{{"steps", steps_}, {"epoch_loss", epoch_loss_}};
    return bp::nest({{"model", model_.state()}, {"optimizer", adam_.state()}, {"progress", progress}});
  }

  void save() const {
    if (mpi::rank() != 0 || settings_.checkpoint.empty()) return;
    bp::save_safetensors(settings_.checkpoint, state(), {{"run", settings_.text()}});
  }

  void resume() {
    const std::string earlier = bp::load_safetensors_metadata(settings_.checkpoint)["run"];
    bp::require(earlier == settings_.text(), settings_.checkpoint, ": it was saved by another run: \"", earlier,
                "\", not \"", settings_.text(), '"');
    bp::restore(settings_.checkpoint, state());
    std::printf("continuing after step %s\n", bp::message(steps_done()).c_str());
  }

  const Settings& settings_;
  const Dataset& data_;
  nn::Sequential model_;
  bp::Adam adam_;
  bp::Batches batches_;
  bp::Schedule rate_;
  bp::Tensor steps_ = bp::scalar(0);
  bp::Tensor epoch_loss_ = bp::scalar(0.0);
};

double accuracy(const nn::Layer& model, const Dataset& data) {
  const bp::InferenceMode inference;
  double right = 0;
  for (const bp::Tensor& rows : bp::Batches(data.labels.numel(), {.size = 250, .shuffle = false}).epoch(0)) {
    right += bp::sum(bp::argmax(model(data.images[rows]), 1) == data.labels[rows]).item();
  }
  return right / data.labels.numel();
}

void run(const Settings& settings) {
  const Dataset data = load_dataset(settings.data, "train");
  const Dataset test = load_dataset(settings.data, "t10k");
  Training training(settings, data);
  while (training.epochs_done() < settings.epochs) {
    const auto start = std::chrono::steady_clock::now();
    const double loss = training.finish_epoch();
    if (mpi::rank() != 0) continue;
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    std::printf("epoch %d/%d  loss %.6f  %.1f s\n", static_cast<int>(training.epochs_done()), settings.epochs, loss,
                time.count());
    std::fflush(stdout);
  }
  if (mpi::rank() == 0) std::printf("test accuracy %.4f\n", accuracy(training.model(), test));
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  CLI::App app("Trains a network on Fashion-MNIST.");
  const CLI::Range count(1, 1 << 20);
  app.option_defaults()->always_capture_default();
  app.add_option("--data", settings.data, "The folder with the four gzipped IDX files");
  app.add_option("--model", settings.model, "A perceptron, or a convolutional network")
      ->check(CLI::IsMember({"mlp", "cnn"}));
  app.add_option("--epochs", settings.epochs, "Passes over the training images")->check(count);
  app.add_option("--batch-size", settings.batch_size, "Images in one step, over all ranks")->check(count);
  app.add_option("--hidden", settings.hidden, "The width of the hidden layers")->check(count);
  app.add_option("--learning-rate", settings.learning_rate, "Adam's first rate, which then falls to 0");
  app.add_option("--seed", settings.seed, "For the first weights and the order of the images");
  app.add_option("--checkpoint", settings.checkpoint, "A safetensors file to save to, and to go on from if it exists");
  app.add_option("--checkpoint-every", settings.checkpoint_every, "Steps between saves")->check(count);
  return run_example(app, argc, argv, [&] { run(settings); });
}
