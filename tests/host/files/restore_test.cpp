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

BOOST_AUTO_TEST_SUITE_END()
