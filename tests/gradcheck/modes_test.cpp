// A function has one value, wherever the library runs it.
#include <backplane/gradcheck.hpp>

#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(modes)

namespace {

/// Random statements on a few variables, which start as handles to the argument and to a captured constant.
class Program {
 public:
  Program(uint64_t seed, bp::Tensor constant) : seed_(seed), constant_(std::move(constant)) {}

  bp::Tensor operator()(const bp::Tensor& argument) const {
    bp::Generator random(seed_);
    std::array<bp::Tensor, 4> variables{argument, argument, constant_, 2 * argument};
    std::vector<bp::Tensor> history;
    for (int statement = 0; statement < 10; ++statement) {
      bp::Tensor& a = variables.at(random.below(4));
      const bp::Tensor b = variables.at(random.below(4));
      history.push_back(a);
      switch (random.below(7)) {
        case 0:
          a += b;
          break;
        case 1:
          a -= 0.5;
          break;
        case 2:
          a *= bp::sin(b);
          break;
        case 3:
          a /= 2 + b * b;
          break;
        case 4:
          a = bp::flip(b, {0});
          break;
        case 5:
          a = bp::tanh(b);
          break;
        default:
          a = b;
      }
    }
    history.insert(history.end(), variables.begin(), variables.end());
    return bp::sum(bp::square(bp::stack(history)));
  }

 private:
  uint64_t seed_;
  bp::Tensor constant_;
};

template <class Guard, class Function>
bp::Tensor under(const Function& function) {
  const Guard guard;
  return function();
}

}  // namespace

BOOST_AUTO_TEST_CASE(random_programs_have_one_value_in_every_mode_and_write_nothing) {
  const bp::Tensor x = bp::tensor({0.7, -1.2, 0.4});
  const bp::Tensor constant = bp::tensor({1.5, 0.3, -0.8});
  const bp::Tensor direction = bp::tensor({1.0, 2.0, -1.0});
  for (uint64_t seed = 0; seed < 40; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    const Program program(seed, constant);
    const bp::Tensor variable = x.clone().requires_grad(true);
    const bp::Tensor value = program(1 * variable);
    const bp::Tensor gradient = bp::grad(value, variable);
    int runs = 0;
    // Sees the value inside the transforms that do not return it.
    const auto watched = [&](const bp::Tensor& argument) {
      const bp::Tensor result = program(argument);
      const bool is_at_x = argument.detach().to_vector() == x.to_vector();
      runs += is_at_x ? 1 : 0;
      if (is_at_x) BOOST_TEST(is_close(result.detach(), value));
      return result;
    };
    const bp::OwnedOperator as_forward = bp::make_operator(
        "program(Tensor x) -> Tensor", [&](bp::Context& /*ctx*/, const bp::Tensor& input) { return watched(input); },
        [&](const bp::Context& /*ctx*/, const bp::Tensor& grad) { return grad * gradient; });
    const std::vector<std::function<void()>> ways{
        [&] { as_forward(x); },
        [&] { bp::checkpoint(watched, x); },
        [&] { bp::checkpoint([&](const bp::Tensor& inner) { return bp::checkpoint(watched, inner); }, variable); },
        [&] { BOOST_TEST(is_close(bp::grad(watched)(x), gradient)); },
        [&] { BOOST_TEST(is_close(bp::value_and_grad(watched)(variable).grad, gradient)); },
        [&] { BOOST_TEST(is_close(bp::vjp(watched, x).pullback(bp::scalar(1.0)), gradient)); },
        [&] { BOOST_TEST(is_close(bp::jvp(watched, x, direction).tangent, bp::sum(gradient * direction), 1e-10)); },
        [&] { BOOST_TEST(is_close(bp::jacobian(watched)(x), gradient)); },
        [&] { bp::hvp(watched, x, direction); },
        [&] { bp::hessian(watched)(x); },
        [&] { bp::lbfgs(watched, x, {.max_iterations = 1}); }};
    for (const std::function<void()>& way : ways) {
      const int earlier_runs = runs;
      way();
      under<bp::InferenceMode>([&] { return way(), bp::Tensor(); });
      under<bp::NoGrad>([&] { return way(), bp::Tensor(); });
      BOOST_TEST(runs >= earlier_runs + 3);
    }
    BOOST_TEST(is_close(program(x), value));
    BOOST_TEST(is_close(under<bp::InferenceMode>([&] { return program(1 * variable); }), value));
    BOOST_TEST(is_close(bp::grad(bp::checkpoint(watched, variable), variable), gradient));
    if (seed < 8) {
      const auto result =
          bp::gradcheck::check([&](const std::vector<bp::Tensor>& inputs) { return watched(inputs[0]); }, {x});
      BOOST_TEST(result.passed(), bp::gradcheck::to_string(result));
    }
    BOOST_TEST(is_close(x, {0.7, -1.2, 0.4}, 0));
    BOOST_TEST(is_close(variable, x, 0));
    BOOST_TEST(is_close(constant, {1.5, 0.3, -0.8}, 0));
  }
}

BOOST_AUTO_TEST_CASE(no_grad_still_writes_also_inside_inference_mode) {
  bp::Tensor weight = leaf({1.0, 2.0});
  const bp::Tensor other_handle = weight;
  const bp::InferenceMode inference;
  BOOST_TEST(!(weight * 2).requires_grad());
  CHECK_FAILS(weight -= 1, "update it under NoGrad");
  {
    const bp::NoGrad no_grad;
    weight -= 1;
  }
  BOOST_TEST(is_close(other_handle, {0.0, 1.0}));
  const bp::Tensor u = 2 * weight;
  bp::Tensor v = u;
  v -= 1;
  BOOST_TEST(is_close(u, {0.0, 2.0}));
}

BOOST_AUTO_TEST_CASE(the_callback_of_lbfgs_writes_nothing_by_accident) {
  const bp::Tensor kept = bp::tensor({1.0});
  const auto callback = [&](const bp::LbfgsReport& /*report*/) {
    bp::Tensor total = kept;
    total += 1;
    return true;
  };
  BOOST_TEST(bp::lbfgs([](const bp::Tensor& x) { return x * x; }, 3.0, {.on_iteration = callback}).iterations > 0);
  BOOST_TEST(is_close(kept, {1.0}));
}

BOOST_AUTO_TEST_SUITE_END()
