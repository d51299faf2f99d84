#include "support/expect.hpp"

struct RustProbe {
  RustProbe() { bp::load(BUILD_DIR "/tests/librust_probe.so"); }

  bp::Tensor second_derivative(const char* fault) const {
    return bp::grad(bp::sum(bp::grad(bp::sum(bp::call("rust_square", x, fault)), x, {.create_graph = true})), x);
  }

  bp::Tensor x = leaf({1.0, -3.0});
};

BOOST_FIXTURE_TEST_CASE(a_backward_of_operators_is_differentiable_unless_it_reads_elements, RustProbe) {
  BOOST_TEST(is_close(second_derivative(""), {2.0, 2.0}));
  CHECK_FAILS(second_derivative("raw read"), "rust_square", "first-order");
}

BOOST_FIXTURE_TEST_CASE(a_panic_becomes_an_error_and_the_host_goes_on, RustProbe) {
  CHECK_FAILS(second_derivative("panic"), "rust_square: panicked: in the forward");
  CHECK_FAILS(second_derivative("panic in loop"), "rust_square: panicked: at item 0");
  CHECK_FAILS(second_derivative("panic with a number"), "rust_square: panicked");
  CHECK_FAILS(second_derivative("panic in backward"), "rust_square", "panicked: in the backward");
  BOOST_TEST(is_close(bp::call("rust_square", x), {1.0, 9.0}));
}

BOOST_FIXTURE_TEST_CASE(misuse_of_the_binding_is_an_error, RustProbe) {
  CHECK_FAILS(second_derivative("two results"), "returned 2 results, but the signature has 1");
  CHECK_FAILS(second_derivative("wrong kind"), "argument 0 cannot be read as f64");
  CHECK_FAILS(second_derivative("wrong dtype"), "a tensor of float64 was read as float32");
  CHECK_FAILS(second_derivative("failing call"), "no_such_operator");
  CHECK_FAILS(second_derivative("no gradients"), "returned 0 gradients for 1 inputs");
  CHECK_FAILS(second_derivative("unsaved"), "saved(1) is out of range");
}

BOOST_FIXTURE_TEST_CASE(lists_and_optional_arguments_arrive, RustProbe) {
  const std::vector<bp::Tensor> xs{x, leaf(5.0)};
  const auto results =
      bp::call_list("rust_echo", xs, std::vector<int64_t>{1, -2}, std::vector{0.5}, true, std::nullopt);
  BOOST_REQUIRE_EQUAL(results.size(), 3U);
  BOOST_TEST(is_close(results[2], {-2.0, 0.5, 1.0, -1.0}));
  BOOST_TEST(is_close(bp::grad(3 * results[1], xs[1]), 3.0));
}

BOOST_FIXTURE_TEST_CASE(a_failure_has_its_kind, RustProbe) {
  CHECK_FAILS_AS(second_derivative("interrupted"), interrupted);
  CHECK_FAILS_AS(second_derivative("too large"), out_of_memory);
  CHECK_FAILS_AS(second_derivative("two results"), broken_contract);
  CHECK_FAILS_AS(second_derivative("wrong kind"), refused_input);
}

BOOST_FIXTURE_TEST_CASE(an_extension_is_found_by_its_name, RustProbe) {
  BOOST_TEST(*static_cast<const int32_t*>(bp::Operator("rust_square").extension("degree/1")) == 2);
  BOOST_TEST(bp::Operator("rust_square").extension("degree/2") == nullptr);
}
