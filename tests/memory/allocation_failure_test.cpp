// Each test fails the n-th allocation of some work, for every n.
#include "heap.hpp"
#include "support/expect.hpp"

using namespace backplane::testing;

BOOST_FIXTURE_TEST_SUITE(allocation_failure, CacheBound)

namespace {

using Values = std::vector<std::vector<double>>;

Values values_of(const std::vector<bp::Tensor>& tensors) {
  Values values;
  for (const bp::Tensor& each : tensors) values.push_back(each.defined() ? each.to_vector() : std::vector<double>());
  return values;
}

Values values_of(const bp::NamedTensors& named) {
  Values values;
  for (const auto& [name, tensor] : named) values.push_back(tensor.to_vector());
  return values;
}

Values gradients_of(std::vector<bp::Tensor> tensors) {
  for (bp::Tensor& each : tensors) each = each.grad();
  return values_of(tensors);
}

enum class Outcome : uint8_t { untouched, got_by, error, bad_alloc };

template <class Work>
Outcome attempt(Failing kind, int64_t successes, const Work& work) {
  try {
    const FailingHeap heap(kind, successes);
    work();
    return FailingHeap::has_struck() ? Outcome::got_by : Outcome::untouched;
  } catch (const bp::Error& error) {
    if (std::string_view(error.what()).find("out of memory") == std::string_view::npos) throw;
    return Outcome::error;
  } catch (const std::bad_alloc&) {
    return Outcome::bad_alloc;
  }
}

bool is_failure(Outcome outcome) { return outcome >= Outcome::error; }

/// Calls trial(kind, n), which returns its outcome, until the work needs no more than n allocations of each kind.
/// Only the host's side of the C table may throw std::bad_alloc, from containers of its own.
template <class Trial>
void for_every_allocation(bool host_has_containers, const Trial& trial) {
  // What is made on first use stays: operators, and the thread's message.
  trial(Failing::one_block, INT64_MAX);
  bp::api().fail(std::string(1000, '.').c_str());
  int64_t failures = 0;
  for (const Failing kind : {Failing::one_block, Failing::all_later_blocks, Failing::one_object}) {
    for (int64_t n = 0;; ++n) {
      BOOST_TEST_INFO_SCOPE("allocation " << n << " of kind " << static_cast<int>(kind));
      const int64_t live = live_allocations();
      const Outcome outcome = trial(kind, n);
      const int64_t leaked = live_allocations() - live;
      BOOST_TEST_REQUIRE(leaked == 0);
      BOOST_TEST_REQUIRE((outcome != Outcome::bad_alloc || (host_has_containers && kind == Failing::one_object)));
      BOOST_TEST_REQUIRE(bp::api().mode() == BP_MODE_RECORDING);
      if (outcome == Outcome::untouched) break;
      failures += is_failure(outcome) ? 1 : 0;
    }
  }
  BOOST_TEST_MESSAGE(failures << " failures");
  BOOST_TEST(failures > 0);
}

struct Classifier : bp::nn::Module {
  bp::nn::Embedding& embed = add("embed", bp::nn::Embedding(7, 8));
  bp::nn::MultiheadAttention& attend = add("attend", bp::nn::MultiheadAttention(8, 2));
  bp::nn::LayerNorm& norm = add("norm", bp::nn::LayerNorm(8));
  // Its activations are too large for a small block.
  bp::nn::Sequential& head = add("head", bp::nn::Sequential(bp::nn::Linear(8, 300), bp::nn::BatchNorm(300), bp::relu,
                                                            bp::nn::Dropout(0.25), bp::nn::Linear(300, 3)));
  // The optimiser needs dense copies of these.
  bp::nn::Parameter& left = add_parameter("left", bp::randn({3, 3}).T());
  bp::nn::Parameter& right = add_parameter("right", bp::randn({3, 3}).T());

  bp::Tensor loss() const {
    const bp::Tensor tokens = bp::reshape(bp::arange(12), {4, 3});
    const bp::Tensor x = embed(bp::minimum(tokens, 6));
    const bp::Tensor scores = head(bp::mean(norm(x + attend(x)), 1));
    return bp::cross_entropy(bp::matmul(bp::matmul(scores, left), right), bp::minimum(bp::arange(4), 2));
  }
};

class Training {
 public:
  enum Stage : uint8_t { forward, backward, clip, update, done };

  Training() {
    // So that there is a state to spoil, and gradients to add to.
    run(forward, done);
  }

  void run(Stage from, Stage to) {
    for (int stage = from; stage < to; ++stage) {
      if (stage == forward) {
        bp::manual_seed(2);
        loss_ = model_.loss();
      }
      if (stage == backward) loss_.backward();
      if (stage == clip) bp::clip_grad_norm(optimizer_.parameters(), 0.01);
      if (stage == update) optimizer_.step();
    }
  }

  /// All that later steps depend on.
  std::array<Values, 3> state() const {
    return {values_of(optimizer_.parameters()), values_of(optimizer_.state()), gradients_of(optimizer_.parameters())};
  }
  Values statistics() const { return values_of(model_.head.at(1).state()); }

 private:
  static Classifier seeded_model() {
    bp::manual_seed(1);
    return {};
  }

  Classifier model_ = seeded_model();
  bp::AdamW optimizer_{model_.parameters(), {.learning_rate = 0.1}};
  bp::Tensor loss_;
};

void check_stage(Training::Stage stage) {
  const auto next = static_cast<Training::Stage>(stage + 1);
  Training healthy;
  healthy.run(Training::forward, stage);
  const auto before = healthy.state();
  const Values statistics_before = healthy.statistics();
  healthy.run(stage, next);
  const Values statistics_after = healthy.statistics();
  healthy.run(next, Training::done);
  const auto at_the_end = healthy.state();

  for_every_allocation(stage != Training::backward, [&](Failing kind, int64_t n) {
    Training training;
    training.run(Training::forward, stage);
    const Outcome outcome = attempt(kind, n, [&] { training.run(stage, next); });
    if (is_failure(outcome)) {
      bp::require(training.state() == before, "a stage that failed has changed something");
      const Values statistics = training.statistics();
      bp::require(statistics == statistics_before || statistics == statistics_after, "statistics are half updated");
    }
    // A backward that fails has used up a part of its graph.
    training.run(!is_failure(outcome) ? next : stage == Training::backward ? Training::forward : stage, Training::done);
    bp::require(training.state() == at_the_end, "the step after it is wrong");
    return outcome;
  });
}

/// A backward that fails must leave the gradients of `watched` as they were, and one that does not must be right.
template <class Graph>
void check_backward(bp::BackwardOptions options) {
  Graph healthy;
  const Values before = gradients_of(healthy.watched);
  healthy.result.backward(options);
  const Values after = gradients_of(healthy.watched);
  BOOST_TEST((before != after));
  for_every_allocation(false, [&](Failing kind, int64_t n) {
    const Graph graph;
    const Outcome outcome = attempt(kind, n, [&] { graph.result.backward(options); });
    bp::require(gradients_of(graph.watched) == (is_failure(outcome) ? before : after), "a gradient is wrong");
    return outcome;
  });
}

bp::Tensor noisy_square(const bp::Tensor& x) { return x * bp::rand(x.shape(), bp::float64) * x; }

}  // namespace

BOOST_AUTO_TEST_CASE(in_the_forward_of_a_training_step) { check_stage(Training::forward); }
BOOST_AUTO_TEST_CASE(in_the_backward_of_a_training_step) { check_stage(Training::backward); }
BOOST_AUTO_TEST_CASE(in_the_clipping_of_gradients) { check_stage(Training::clip); }
BOOST_AUTO_TEST_CASE(in_the_optimisers_update) { check_stage(Training::update); }

BOOST_AUTO_TEST_CASE(in_a_recorded_backward_with_hooks_and_a_checkpoint) {
  struct Graph {
    Graph() {
      bp::manual_seed(3);
      const bp::Tensor a = leaf({1.0, 2.0});
      const bp::Tensor b = leaf({3.0, 4.0});
      const bp::Tensor middle = (a * b).retain_grad();
      bp::add_hook(middle, [](const bp::Tensor& grad) { return grad * 2; });
      result = bp::sum(bp::checkpoint(noisy_square, middle) * bp::exp(a));
      result.backward({.create_graph = true});
      watched = {a, b, middle};
    }
    bp::Tensor result;
    std::vector<bp::Tensor> watched;
  };
  check_backward<Graph>({.create_graph = true});
  check_backward<Graph>({});
}

BOOST_AUTO_TEST_CASE(in_adding_to_large_transposed_gradients) {
  struct Graph {
    Graph() {
      for (const bp::Tensor& each : watched) each.set_grad(bp::ones({192, 192}).T());
    }
    std::vector<bp::Tensor> watched{bp::ones({192, 192}).requires_grad(true), bp::ones({192, 192}).requires_grad(true)};
    bp::Tensor result = bp::sum(watched[0] * watched[1]);
  };
  check_backward<Graph>({});
}

BOOST_AUTO_TEST_CASE(in_recording_names_hooks_checkpoints_and_text) {
  const auto work = [] {
    const bp::DetectAnomalies watching;
    bp::manual_seed(4);
    const bp::Tensor x = leaf({1.0, 2.0}).named("a name too long to be stored inline");
    const bp::Tensor y = bp::checkpoint(noisy_square, (x * 3).named("tripled").retain_grad());
    bp::add_hook(y, [](const bp::Tensor& grad) { return -grad; });
    const bp::Tensor loss = bp::sum(bp::cat({y, x, x, x, x, x, x, x, x, x}));
    const std::string text = bp::to_string(bp::grad(loss, x)) + bp::expression(loss);
    loss.clear_leaf_grads();
    return std::hash<std::string>()(text);
  };
  const std::size_t expected = work();
  for_every_allocation(true, [&](Failing kind, int64_t n) {
    return attempt(kind, n, [&] { bp::require(work() == expected, "the result is wrong"); });
  });
}

BOOST_AUTO_TEST_CASE(in_a_write_which_leaves_the_old_value_or_none) {
  for_every_allocation(true, [](Failing kind, int64_t n) {
    const bp::Tensor x = leaf({1.0, 2.0});
    bp::MutableTensor y(x + 1);
    const Outcome outcome = attempt(kind, n, [&] { y[0] = 5 * x[1]; });
    if (y.tensor().defined()) {
      BOOST_TEST(is_close(y.tensor(), {is_failure(outcome) ? 2.0 : 10.0, 3.0}));
      BOOST_TEST(y.tensor().grad_fn() == (is_failure(outcome) ? "add" : "set_subscript"));
    }
    return outcome;
  });
}

BOOST_AUTO_TEST_CASE(a_tensor_beyond_the_machines_memory_is_refused_with_its_size) {
  CHECK_FAILS(bp::empty({int64_t{1} << 50}), "out of memory", "4503599627370496 bytes");
}

BOOST_AUTO_TEST_SUITE_END()
