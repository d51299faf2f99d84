#include <backplane/gradcheck.hpp>

#include "support/expect.hpp"

namespace gc = backplane::gradcheck;

BOOST_AUTO_TEST_SUITE(gradcheck_from_example)

namespace {

using Tensors = std::vector<bp::Tensor>;

gc::Options inferring() {
  return {.effort = gc::Effort::quick, .infer = {.values = true, .sizes = true, .unequal_sizes = true}};
}

/// The first note of a search that passes.
std::string assumed_for(const std::function<bp::Tensor(const Tensors&)>& function, const Tensors& example,
                        const gc::Options& options = inferring()) {
  const gc::Result result = gc::search(function, example, options);
  BOOST_TEST(result.passed(), result);
  return result.notes.at(0);
}

bp::Tensor ones(bp::Dims shape) { return bp::ones(shape, bp::float64); }

/// sin, with `factor` times its slope in the backward.
bp::OwnedOperator sine(double factor) {
  return bp::make_operator(
      "sine(Tensor x) -> Tensor",
      [](bp::Context& ctx, const bp::Tensor& x) {
        ctx.save(x);
        return bp::sin(x);
      },
      [factor](const bp::Context& ctx, const bp::Tensor& grad) { return factor * grad * bp::cos(ctx.saved(0)); },
      {.dtypes = bp::float64});
}

/// Its forward mode, with `factor` times the slope.
bp::OwnedOperator sine_jvp(double factor) {
  return bp::make_operator(
      "sine_jvp(Tensor x, Tensor[] tangents) -> Tensor",
      [factor](bp::Context& /*ctx*/, const bp::Tensor& x, bp::TensorList tangents) {
        return factor * tangents[0] * bp::cos(x);
      },
      [](const bp::Context& /*ctx*/, const bp::Tensor& /*grad*/) { return Tensors(2); });
}

}  // namespace

BOOST_AUTO_TEST_CASE(equal_dims_are_told_apart_only_where_the_function_allows_it) {
  const auto product = [](const Tensors& in) { return bp::matmul(in[0], in[1]); };
  BOOST_TEST(assumed_for(product, {ones({4, 4}), ones({4, 4})}) ==
             R"(Assumed input0 of shape "m n", input1 of shape "n k".)");
  gc::Options together = inferring();
  together.infer.unequal_sizes = false;
  BOOST_TEST(assumed_for(product, {ones({4, 4}), ones({4, 4})}, together) ==
             R"(Assumed input0 of shape "m m", input1 of shape "m m".)");
}

BOOST_AUTO_TEST_CASE(a_range_is_the_widest_usual_one_that_holds_the_example) {
  const auto function = [](const Tensors& in) { return bp::log(-in[0]) * bp::log1p(in[1]); };
  BOOST_TEST(assumed_for(function, {-ones({3}), ones({3})}) ==
             R"(Assumed input0 of shape "m" in (-inf, 0), input1 of shape "m" in (-1, inf).)");
}

BOOST_AUTO_TEST_CASE(a_dim_stays_above_the_integers_that_index_it) {
  const auto pick = [](const Tensors& in) { return in[0][in[1]] * bp::sum(in[0]); };
  BOOST_TEST(assumed_for(pick, {ones({7}), bp::tensor({4, 0})}) == R"(Assumed input0 of shape "m+4".)");
}

BOOST_AUTO_TEST_CASE(a_hint_comes_before_inference) {
  gc::Options options = inferring();
  options.hints = {{.args = {{"0", {.shape = "rows width"}}}}};
  const auto scaled = [](const Tensors& in) { return in[0] * in[1]; };
  BOOST_TEST(assumed_for(scaled, {ones({2, 3}), ones({3})}, options) == R"(Assumed input1 of shape "width".)");
}

BOOST_AUTO_TEST_CASE(forward_mode_is_held_against_the_backward) {
  const auto search_with = [](const bp::OwnedOperator& jvp) {
    return gc::search(sine(1), Tensors{ones({3})}, {.effort = gc::Effort::quick, .jvp = jvp});
  };
  BOOST_TEST(search_with(sine_jvp(1)).passed());
  const gc::Result result = search_with(sine_jvp(1.001));
  BOOST_REQUIRE(result.findings.size() == 1U);
  BOOST_TEST(result.findings[0].is_forward_mode);
}

BOOST_AUTO_TEST_CASE(a_reference_must_be_the_same_function) {
  const auto search_with = [](double factor, const char* reference) {
    const gc::Options options{
        .precision = gc::NumberFormat::bfloat16, .effort = gc::Effort::quick, .reference = bp::Operator(reference)};
    return gc::search(sine(factor), Tensors{ones({3})}, options);
  };
  BOOST_TEST(search_with(1, "sin").passed());
  BOOST_TEST(search_with(1.2, "sin").findings.at(0).kind == "mismatch");
  BOOST_TEST(search_with(1, "cos").findings.at(0).kind == "reference");
}

BOOST_AUTO_TEST_SUITE_END()
