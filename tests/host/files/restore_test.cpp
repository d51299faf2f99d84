#include "support/expect.hpp"
#include "support/layouts.hpp"
#include "support/scratch.hpp"

struct SavedCheckpoint {
  SavedCheckpoint() {
    const bp::NamedTensors model{{"bias", bp::tensor({1.0, 2.0})}, {"weight", bp::tensor({{0.1, 0.2}, {0.3, 0.4}})}};
    bp::save_safetensors(path, bp::nest({{"model", model}, {"optimizer", {{"steps", bp::scalar(7)}}}}),
                         {{"epoch", "3"}});
  }

  /// Restores the model with `weight` as its second target, and checks that a failure leaves the first alone.
  void restore_with(const bp::Tensor& weight) const {
    try {
      bp::restore(path, {{"bias", bias}, {"weight", weight}}, {.prefix = "model."});
    } catch (const bp::Error&) {
      BOOST_TEST(is_close(bias, {0.0, 0.0}));
      throw;
    }
  }

  Scratch scratch;
  std::string path = scratch.path("checkpoint.safetensors");
  bp::Tensor bias = leaf({0.0, 0.0});
};

BOOST_FIXTURE_TEST_SUITE(restoring, SavedCheckpoint)

BOOST_AUTO_TEST_CASE(targets_of_any_layout_and_precision_are_written_in_place) {
  for (const bp::Tensor& weight : in_every_layout(bp::zeros({2, 2}, bp::float32))) {
    const bp::Tensor steps = bp::scalar(0);
    const bp::NamedTensors targets{{"optimizer.steps", steps}, {"model.weight", weight}, {"model.bias", bias}};
    BOOST_TEST(bp::restore(path, targets).at("epoch") == "3");
    BOOST_TEST(is_close(weight, {{0.1, 0.2}, {0.3, 0.4}}, 0));
    BOOST_TEST(is_close(bias, {1.0, 2.0}, 0));
    BOOST_TEST(steps.item<int64_t>() == 7);
    BOOST_TEST((bias.requires_grad() && bias.is_leaf()));
  }
}

BOOST_AUTO_TEST_CASE(a_graph_that_saved_a_target_fails_after_a_restore_but_not_after_a_refusal) {
  const bp::Tensor loss = bp::sum(bias * bias);
  CHECK_FAILS(restore_with(bp::zeros({3})), "shape");
  loss.backward({.retain_graph = true});
  restore_with(bp::zeros({2, 2}));
  BOOST_CHECK_THROW(loss.backward(), bp::Error);
}

BOOST_AUTO_TEST_CASE(a_target_that_does_not_fit_is_named_and_nothing_changes) {
  const std::array<double, 4> constants{};
  CHECK_FAILS(restore_with(bp::zeros({1, 2, 2})), path, "tensor \"model.weight\"", "is [2, 2]",
              "target's is [1, 2, 2]");
  CHECK_FAILS(restore_with(bp::zeros({2, 2}, bp::int64)), "\"model.weight\"", "float64", "target is int64");
  CHECK_FAILS(restore_with(bp::wrap(constants.data(), {2, 2})), "\"model.weight\"", "read-only");
  CHECK_FAILS(restore_with(bp::zeros({2}).broadcast_to({2, 2})), "\"model.weight\"", "broadcast");
  CHECK_FAILS(restore_with(bp::Tensor()), "\"model.weight\"", "undefined");
  CHECK_FAILS(bp::restore(path, {{"steps", bp::scalar(0.0)}}, {.prefix = "optimizer."}), "int64", "target is float64");
}

BOOST_AUTO_TEST_CASE(a_fault_in_the_last_tensors_data_changes_nothing) {
  bp::save_safetensors(path, {{"model.bias", bp::tensor({1.0, 2.0})}, {"model.weight", bp::tensor({1.0, 1e300})}});
  CHECK_FAILS(restore_with(bp::zeros({2}, bp::float32)), "\"model.weight\"", "1e+300", "too large for the float32");
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 1);
  CHECK_FAILS(restore_with(bp::zeros({2}, bp::float64)), "\"model.weight\"", "cut short");
}

BOOST_AUTO_TEST_CASE(names_must_match_unless_told_otherwise) {
  const bp::Tensor other = bp::scalar(5.0);
  const bp::NamedTensors some{{"model.bias", bias}, {"model.wieght", other}};
  CHECK_FAILS(bp::restore(path, some), "missing tensor \"model.wieght\"", "did you mean \"model.weight\"");
  CHECK_FAILS(bp::restore(path, some, {.allow_extra = true}), "missing tensor");
  CHECK_FAILS(bp::restore(path, some, {.allow_missing = true}), "extra tensor \"model.weight\" and 1 more");
  CHECK_FAILS(bp::restore(path, {{"model.bias", bias}, {"model.bias", bias}}), "two targets are named \"model.bias\"");
  BOOST_TEST(is_close(bias, {0.0, 0.0}));
  bp::restore(path, some, {.allow_missing = true, .allow_extra = true});
  BOOST_TEST(is_close(bias, {1.0, 2.0}));
  BOOST_TEST(other.item() == 5);
}

BOOST_AUTO_TEST_CASE(a_forgotten_prefix_is_suggested_even_when_names_may_differ) {
  CHECK_FAILS(bp::restore(path, {{"bias", bias}}, {.allow_missing = true, .allow_extra = true}),
              "nothing would be restored", "the prefix \"model.\"");
  CHECK_FAILS(bp::restore(path, {{"bias", bias}}, {.prefix = "model."}), "extra tensor \"model.weight\",");
}

BOOST_AUTO_TEST_CASE(tensors_in_memory_are_all_read_before_any_is_written) {
  const bp::Tensor other = leaf({3.0, 4.0});
  bp::restore(bp::NamedTensors{{"a", bias}, {"b", other}}, {{"a", other}, {"b", bias}});
  BOOST_TEST(is_close(bias, {3.0, 4.0}));
  BOOST_TEST(is_close(other, {0.0, 0.0}));
  CHECK_FAILS(bp::restore(bp::NamedTensors{{"a", bias}, {"a", other}}, {{"a", bias}}), "\"a\"", "two sources");
}

BOOST_AUTO_TEST_CASE(tied_targets_take_equal_tensors_and_refuse_different_ones) {
  const bp::NamedTensors tied{{"first", bias}, {"second", bias.detach()}};
  const bp::Tensor values = bp::tensor({1.0, 2.0});
  CHECK_FAILS(bp::restore({{"first", values}, {"second", -values}}, tied), "\"first\" and \"second\" differ");
  BOOST_TEST(is_close(bias, {0.0, 0.0}));
  bp::restore({{"first", values}, {"second", values.clone()}}, tied);
  BOOST_TEST(is_close(bias, values));
}

BOOST_AUTO_TEST_CASE(tied_targets_need_only_one_of_their_names) {
  for (const char* kept : {"head", "table"}) {
    const bp::Tensor weight = bp::zeros({2, 2});
    bp::save_safetensors(path, {{kept, bp::tensor({{1.0, 2.0}, {3.0, 4.0}})}});
    bp::restore(path, {{"table", weight}, {"head", weight}, {"transposed", weight.T()}, {"row", weight[1]}});
    BOOST_TEST(is_close(weight, {{1, 2}, {3, 4}}));
  }
}

BOOST_AUTO_TEST_CASE(a_target_that_shares_only_some_elements_is_still_missing) {
  const bp::Tensor x = bp::zeros({4});
  const bp::NamedTensors saved{{"saved", bp::ones({2})}};
  const bp::Tensor spaced = x.as_strided({2}, {2});
  CHECK_FAILS(bp::restore(saved, {{"saved", x.as_strided({2}, {1})}, {"other", x}}), "missing tensor \"other\"");
  CHECK_FAILS(bp::restore(saved, {{"saved", x.as_strided({2}, {1})}, {"other", x.as_strided({2}, {1}, 1)}}), "missing");
  CHECK_FAILS(bp::restore(saved, {{"saved", spaced}, {"other", x[1]}}), "missing");
  CHECK_FAILS(bp::restore(saved, {{"saved", bp::ones({2})}, {"a", x}, {"b", x}}), "missing tensor \"a\" and 1 more");
  bp::restore(saved, {{"other", spaced}, {"saved", spaced}});
  BOOST_TEST(is_close(x, {1, 0, 1, 0}));
}

BOOST_AUTO_TEST_CASE(save_model_stores_tied_tensors_once_as_python_does) {
  const bp::Tensor weight = bp::tensor({{1.0, 2.0}, {3.0, 4.0}});
  const bp::NamedTensors state{{"table", weight}, {"head", weight}, {"a", weight.T()}, {"copy", weight.clone()}};
  bp::save_model(path, state, {{"a", "the user's own"}});
  const bp::Safetensors file = bp::load_safetensors(path);
  BOOST_TEST((file.tensors.size() == 2 && file.contains("head") && file.contains("copy")));
  BOOST_TEST((file.metadata == bp::Metadata{{"a", "the user's own"}, {"table", "head"}}));
  weight.copy_from(bp::scalar(0));
  bp::restore(path, state);
  BOOST_TEST(is_close(weight, {{1, 2}, {3, 4}}));
  CHECK_FAILS(bp::restore(path, {{"table", weight.clone()}, state[1], state[3]}), "saved as tied to \"head\"");
  bp::save_safetensors(path, state);
  BOOST_TEST(bp::load_safetensors(path).tensors.size() == 4);
}

BOOST_AUTO_TEST_CASE(a_batch_norm_loads_without_its_count_of_batches_and_with_a_converted_one) {
  const bp::nn::BatchNorm norm(2, {.affine = false});
  norm.num_batches_tracked.copy_from(bp::scalar(5));
  const bp::NamedTensors targets = bp::nest({{"norm", norm.state()}});
  bp::NamedTensors saved{{"norm.running_mean", bp::tensor({1.0, 2.0})}, {"norm.running_var", bp::tensor({3.0, 4.0})}};
  bp::restore(saved, targets);
  BOOST_TEST(is_close(norm.running_var, {3, 4}));
  BOOST_TEST(norm.num_batches_tracked.item() == 5);
  CHECK_FAILS(bp::restore(bp::NamedTensors{saved[0]}, targets), "missing tensor \"norm.running_var\"");
  saved.push_back({"norm.num_batches_tracked", bp::tensor({7.0F})});
  bp::restore(saved, targets);
  BOOST_TEST(norm.num_batches_tracked.item() == 7);
}

BOOST_AUTO_TEST_SUITE_END()
