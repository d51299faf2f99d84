#include "support/expect.hpp"

namespace {

struct Tied : bp::nn::Layer {
  Tied() { head.weight = table.weight; }
  bp::Tensor forward(bp::Tensor x) const override { return scale * head(drop(table(x))); }
  void add_another(const std::string& name) { add_buffer(name, bp::zeros({1})); }

  bp::nn::Embedding& table = add("table", bp::nn::Embedding(5, 3));
  bp::nn::Dropout& drop = add("drop", bp::nn::Dropout(0.5));
  bp::nn::Linear& head = add("head", bp::nn::Linear(3, 5));
  bp::nn::Parameter& scale = add_parameter("scale", bp::ones({}));
  bp::Tensor& visits = add_buffer("visits", bp::scalar(0));
};

std::string names_of(const bp::NamedTensors& tensors) {
  std::string names;
  for (const auto& named : tensors) names += named.name + ' ';
  return names;
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_tied_parameter_is_trained_once_and_saved_under_both_names) {
  const Tied model;
  BOOST_TEST(names_of(model.named_parameters()) == "scale table.weight head.bias ");
  BOOST_TEST(names_of(model.state()) == "scale visits table.weight head.weight head.bias ");
}

BOOST_AUTO_TEST_CASE(converting_keeps_ties_frozen_parameters_and_integer_buffers) {
  Tied model;
  model.scale.freeze();
  model.to(bp::float64);
  BOOST_TEST(model.head.weight.handle() == model.table.weight.handle());
  BOOST_TEST((model.head.weight.requires_grad() && !model.scale.requires_grad()));
  BOOST_TEST((model(bp::tensor({1})).dtype() == bp::float64 && model.visits.dtype() == bp::int64));
}

BOOST_AUTO_TEST_CASE(a_frozen_part_is_not_trained_until_it_is_thawed) {
  const bp::nn::Sequential model{bp::nn::Linear(2, 2), bp::tanh, bp::nn::Linear(2, 1)};
  const bp::Tensor& weight = model.at<bp::nn::Linear>(0).weight;
  const std::vector<double> first = weight.to_vector();
  bp::AdamW optimizer(model.parameters());
  const auto backward = [&] { bp::sum(model(bp::ones({2}))).backward(); };
  backward();
  model.at(0).freeze();
  backward();
  optimizer.step();
  BOOST_TEST(weight.to_vector() == first);
  model.at(0).freeze(false);
  backward();
  optimizer.step();
  BOOST_TEST(weight.to_vector() != first);
  model.zero_grad();
  BOOST_TEST(!weight.grad().defined());
}

BOOST_AUTO_TEST_CASE(dropout_follows_the_mode_of_the_whole_tree_and_the_seed) {
  bp::nn::Sequential model{bp::nn::Sequential{bp::nn::Dropout(0.25), bp::relu}, bp::relu};
  const bp::Tensor x = bp::ones({4000});
  bp::manual_seed(1);
  const bp::Tensor dropped = model(x);
  BOOST_TEST(std::abs(bp::sum(dropped == 0).item() - 1000) < 100);
  BOOST_TEST(!is_close(model(x), dropped));
  bp::manual_seed(1);
  BOOST_TEST(is_close(model(x), dropped));
  model.eval();
  BOOST_TEST(is_close(model(x), x));
}

BOOST_AUTO_TEST_CASE(a_module_works_on_after_it_has_been_moved) {
  auto first = std::make_unique<Tied>();
  first->eval();
  const bp::Tensor before = (*first)(bp::tensor({1, 2}));
  const Tied second = std::move(*first);
  CHECK_FAILS(first->parameters(), "was moved");
  first.reset();
  BOOST_TEST(is_close(second(bp::tensor({1, 2})), before));
}

BOOST_AUTO_TEST_CASE(modules_refuse_what_cannot_work_by_name) {
  Tied model;
  CHECK_FAILS(model.add_another("scale"), "clashes with the part \"scale\"");
  CHECK_FAILS(model.add_another("head.bias"), "clashes with the part \"head\"");
  model.add_another("blocks.0.gate");
  model.add_another("blocks-a");
  model.add_another("blocks.00");
  CHECK_FAILS(model.add_another("blocks"), "clashes with the part \"blocks.0.gate\"");
  CHECK_FAILS(model.add_another("blocks.0.gate.x"), "clashes with the part \"blocks.0.gate\"");
  CHECK_FAILS(bp::nn::Linear(-1, 2), "Linear: inputs must be at least 0");
  CHECK_FAILS(bp::nn::Conv2d(3, 4, 3, {.groups = 2}), "do not divide into 2 groups");
  CHECK_FAILS(bp::nn::Conv1d(3, 4, 3, {.stride = 2, .padding = "same"}), "Conv1d: padding", "needs a stride of 1");
  CHECK_FAILS(bp::nn::Conv3d(3, 4, 3, {.padding = "full"}), "Conv3d: padding must be numbers", "full");
  CHECK_FAILS(bp::nn::ConvTranspose2d(3, 4, 3, {.output_padding = -1}), "ConvTranspose2d: output_padding must be");
  CHECK_FAILS(bp::nn::MultiheadAttention(10, 3), "10 features do not divide among 3 heads");
  CHECK_FAILS(bp::nn::Dropout(1.5), "Dropout: p");
  CHECK_FAILS(bp::nn::BatchNorm(3)(bp::ones({2, 4})), "[batch, 3, ...]", "[2, 4]");
  const bp::nn::Sequential chain{bp::nn::Linear(2, 3), bp::nn::Linear(4, 1)};
  CHECK_FAILS(chain(bp::ones({2})), "Sequential: layer 1: linear");
  CHECK_FAILS(chain.at<bp::nn::Dropout>(0), "not of the type");
}

BOOST_AUTO_TEST_CASE(converting_refuses_to_part_two_views_of_the_same_elements) {
  bp::nn::Sequential model{bp::nn::Linear(2, 3), bp::nn::Linear(3, 2)};
  model.at<bp::nn::Linear>(1).weight = bp::nn::Parameter(model.at<bp::nn::Linear>(0).weight.T());
  CHECK_FAILS(model.to(bp::float64), "0.weight and 1.weight", "the same elements");
  BOOST_TEST(model.at<bp::nn::Linear>(0).bias.dtype() == bp::float32);
}

BOOST_AUTO_TEST_CASE(a_checkpointed_batch_norm_counts_each_batch_once) {
  const bp::nn::BatchNorm norm(1);
  const auto inner = [&](const bp::Tensor& x) { return norm(x); };
  const auto outer = [&](const bp::Tensor& x) { return bp::sin(bp::checkpoint(inner, x)); };
  bp::sum(bp::checkpoint(outer, bp::tensor({{1.0F}, {3.0F}}))).backward();
  BOOST_TEST(is_close(norm.running_mean, {0.2}, 1e-6));
  BOOST_TEST(norm.num_batches_tracked.item<int64_t>() == 1);
  BOOST_TEST(!bp::is_recomputing());
}
