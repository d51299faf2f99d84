#include "support/expect.hpp"

namespace {

enum class Kind { plain, fancy };

template <class T>
struct Spring {
  T stiffness;
  std::optional<T> damping;
  int coils = 0;
  bp::Constant<double> step;
  BACKPLANE_FIELDS(stiffness, damping, coils, step)
};

template <class T, int Links>
struct Chain {
  std::array<T, Links> lengths;
  BACKPLANE_FIELDS(lengths)
};

struct FirstLeftOut {
  double step;
  bp::Tensor rate;
  BACKPLANE_FIELDS(rate)
};

struct LastLeftOut {
  bp::Tensor rate, amount;
  BACKPLANE_FIELDS(rate)
};

static_assert(!bp::detail::ListsEveryField<FirstLeftOut> && !bp::detail::ListsEveryField<LastLeftOut>);

struct Network {
  std::vector<std::pair<bp::Tensor, std::string>> layers;
  std::map<std::string, bp::Tensor> extras;
  Kind kind = Kind::plain;
  double unlisted = 0;
};

}  // namespace

template <>
struct backplane::Fields<Network> {
  static constexpr std::string_view names = "layers, extras, kind";
  static auto of(auto& network) { return std::tie(network.layers, network.extras, network.kind); }
};

namespace {

Network small_network() {
  return {{{bp::tensor({1.0, 2.0}), "in"}, {bp::tensor({3.0F}), "out"}},
          {{"count", bp::scalar(4)}, {"none", {}}, {"unused", bp::ones({2})}},
          Kind::fancy,
          0.5};
}

bp::Tensor network_loss(const Network& network) {
  return bp::sum(network.layers[0].first * network.layers[1].first) * network.extras.at("count") * network.unlisted;
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_gradient_has_the_structure_of_its_argument) {
  const Network gradient = bp::grad(network_loss)(small_network());
  BOOST_TEST(is_close(gradient.layers[0].first, bp::tensor({6.0, 6.0})));
  BOOST_TEST(is_close(gradient.layers[1].first, bp::tensor({6.0F})));
  BOOST_TEST(is_close(gradient.extras.at("unused"), bp::zeros({2})));
  BOOST_TEST((gradient.layers[1].second == "out" && gradient.kind == Kind::fancy));
  BOOST_TEST((gradient.extras.at("count").item() == 4 && !gradient.extras.at("none").defined()));
}

BOOST_AUTO_TEST_CASE(numbers_are_differentiated_at_any_depth) {
  using Springs = std::map<int, std::tuple<Spring<double>, std::vector<bool>>>;
  const Springs springs{{7, {{2.0, 3.0, 10, {0.5}}, {true}}}, {9, {{4.0, {}, 20, {0.25}}, {}}}};
  const auto energy = [](const auto& traced) {
    bp::Tensor total = bp::scalar(0.0);
    for (const auto& [key, item] : traced) {
      const Spring<bp::Tensor>& spring = std::get<0>(item);
      total += spring.coils * spring.step.value * spring.stiffness * spring.damping.value_or(spring.stiffness);
    }
    return total;
  };
  const Springs gradient = bp::grad(energy)(springs);
  const auto& [first, flags] = gradient.at(7);
  BOOST_TEST((first.stiffness == 15 && first.damping == 10 && first.coils == 10 && flags == std::vector{true}));
  BOOST_TEST((std::get<0>(gradient.at(9)).stiffness == 40 && !std::get<0>(gradient.at(9)).damping));
  BOOST_TEST(is_close(bp::hessian(energy)(springs), {{0, 5, 0}, {5, 0, 0}, {0, 0, 10}}));
  BOOST_TEST(bp::named_leaves(springs)[1].name == "7.0.damping");
}

BOOST_AUTO_TEST_CASE(a_struct_may_be_a_template_over_sizes_too) {
  const auto area = [](const Chain<bp::Tensor, 2>& chain) { return chain.lengths[0] * chain.lengths[1]; };
  BOOST_TEST((bp::grad(area)(Chain<double, 2>{{2, 3}}).lengths == std::array{3.0, 2.0}));
}

BOOST_AUTO_TEST_CASE(a_mismatch_names_the_path_to_the_part_that_differs) {
  const auto jvp_with = [](const std::function<void(Network&)>& change) {
    Network tangent = small_network();
    change(tangent);
    return bp::jvp(network_loss, small_network(), tangent);
  };
  CHECK_FAILS(
      jvp_with([](Network& n) { n.layers[1].first = bp::ones({2}); }),
      "jvp: the tangent differs from the argument at layers.1.0: it is of shape [2], but should be of shape [1]");
  CHECK_FAILS(jvp_with([](Network& n) { n.layers.pop_back(); }),
              "at layers: it is a list of 1, but should be a list of 2");
  CHECK_FAILS(jvp_with([](Network& n) { n.extras.erase("none"); }), "at extras", "[count, unused]");
  CHECK_FAILS(jvp_with([](Network& n) { n.extras["unused"] = {}; }), "at extras.unused: it is an undefined tensor");
  const auto same = [](const auto& x) { return x; };
  CHECK_FAILS(bp::vjp(same, Spring<double>{1, 2, 0, {}}).pullback(Spring<double>{}),
              "at damping: it is an empty optional");
}

BOOST_AUTO_TEST_CASE(a_structure_goes_to_one_vector_and_back) {
  const Network network = small_network();
  BOOST_TEST(is_close(bp::to_flat(network), bp::tensor({1.0, 2.0, 3.0, 1.0, 1.0})));
  const Network back = bp::from_flat(network, bp::arange(5.0));
  BOOST_TEST(is_close(back.layers[0].first, bp::tensor({0.0, 1.0})));
  BOOST_TEST(is_close(back.extras.at("unused"), bp::tensor({3.0F, 4.0F})));
  CHECK_FAILS(bp::from_flat(network, bp::ones({4})), "has 5 elements", "[4]");
}

BOOST_AUTO_TEST_CASE(map_leaves_combines_structures) {
  const auto descend = [](const bp::Tensor& x, const bp::Tensor& slope) { return x - 0.5 * slope; };
  BOOST_TEST(bp::map_leaves(descend, std::vector{1.0, 2.0}, std::array{4.0, 2.0}) == (std::vector{-1.0, 1.0}));
  CHECK_FAILS(bp::map_leaves(descend, std::vector{1.0}, std::array{4.0, 2.0}), "map_leaves", "a list of 2");
}
