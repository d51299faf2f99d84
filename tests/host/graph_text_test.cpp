#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(graph_text)

BOOST_AUTO_TEST_CASE(a_result_prints_as_the_expression_that_made_it) {
  const bp::Tensor w = leaf({1.0, 2.0}).named("w");
  const bp::Tensor x = bp::tensor({3.0, 4.0}).named("x");
  BOOST_TEST(bp::expression(bp::sum(w * x + 2.5)) == "sum(w * x + 2.5)");
  BOOST_TEST(bp::expression(-(w + 1) / (x * w) - (w - x)) == "-(w + 1) / (x * w) - (w - x)");
  BOOST_TEST(bp::expression(bp::sum(bp::cat({w, bp::ones({3}, bp::float64)}), 0, true)) ==
             "sum(cat([w, float64[3]]), dim=[0], keepdim=true)");
  BOOST_TEST(bp::expression(bp::split(w, {1, 1})[1] * leaf(1.0)) == "split(w, sizes=[1, 1])[1] * leaf1");
  BOOST_TEST(bp::expression(w) == "w");
  BOOST_TEST(bp::expression(x * 2) == "float64[2]");
}

BOOST_AUTO_TEST_CASE(shared_and_named_parts_are_written_once) {
  const bp::Tensor x = leaf(1.0).named("x");
  const bp::Tensor hidden = bp::tanh(x).named("hidden");
  const bp::Tensor shared = hidden + 1;
  BOOST_TEST(bp::expression((shared * shared).named("loss")) == "hidden = tanh(x)\nt1 = hidden + 1\nloss = t1 * t1");

  bp::Tensor deep = x;
  for (int i = 0; i < 20000; ++i) deep = i % 2 == 0 ? deep + deep : bp::sin(deep);
  BOOST_TEST(bp::expression(deep).size() < 20000U * 20);
}

BOOST_AUTO_TEST_CASE(a_graph_is_written_in_dot_with_its_names_escaped) {
  const bp::Tensor w = leaf({1.0, 2.0}).named("w \"1\"");
  const std::string expected = R"(digraph {
  node [shape=box];
  edge [fontsize=10];
  n0 [shape=ellipse, label="w \"1\""];
  n1 [label="mul"];
  n2 [label="sum\ndim=[0]"];
  result [shape=plain, label="result"];
  n0 -> n1 [label="float64[2]"];
  c1 [shape=plain, label="2"];
  c1 -> n1 [style=dashed];
  n1 -> n2 [label="float64[2]"];
  n2 -> result [label="float64[]"];
}
)";
  BOOST_TEST(bp::graphviz(bp::sum(w * 2, 0)) == expected);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_CASE(a_tensor_after_one_that_was_left_out_is_named) {
  const bp::Tensor x = leaf({1.0, 2.0}).named("x");
  const bp::Tensor b = leaf({3.0, 4.0}).named("b");
  BOOST_TEST(bp::expression(bp::layer_norm(x, std::nullopt, b)) == "layer_norm(x, bias=b)");
  BOOST_TEST(bp::expression(bp::layer_norm(x, b)) == "layer_norm(x, b)");
}
