#include <backplane/jvp_rule.hpp>
#include <thread>

#include "support/expect.hpp"

using bp::Tensor;

BOOST_AUTO_TEST_SUITE(forward_mode)

namespace {

/// Running sums of squares, in raw loops: first-order, and with no forward rule.
template <class Op>
struct SquareSums : bp::Function<Op> {
  template <class T>
  static Tensor forward(bp::Context& ctx, const Tensor& x) {
    ctx.save(x);
    return bp::cumsum(x * x, 0);
  }
  template <class T>
  static Tensor backward(const bp::Context& ctx, const Tensor& grad) {
    return 2 * ctx.saved(0) * bp::flip(bp::cumsum(bp::flip(grad, {0}), 0), {0});
  }
};

struct WithoutRule : SquareSums<WithoutRule> {
  static constexpr auto signature = "without_rule(Tensor x) -> Tensor";
};

struct WithRawRule : SquareSums<WithRawRule> {
  static constexpr auto signature = "with_raw_rule(Tensor x) -> Tensor";
  static inline int uses = 0;

  template <class T>
  static Tensor jvp(const bp::JvpContext& ctx, const Tensor& x) {
    ++uses;
    Tensor result = bp::empty_like(x);
    T total = 0;
    for (int64_t i = 0; i < x.numel(); ++i)
      result.mutable_data<T>()[i] = total += 2 * x.data<T>()[i] * ctx.tangent(0).data<T>()[i];
    return result;
  }
};

struct WithRule : SquareSums<WithRule> {
  static constexpr auto signature = "with_rule(Tensor x) -> Tensor";
  static Tensor jvp(const bp::JvpContext& ctx, const Tensor& x) { return bp::cumsum(2 * x * ctx.tangent(0), 0); }
};

/// It looks differentiable, and only the watch can tell.
struct WithReadingRule : SquareSums<WithReadingRule> {
  static constexpr auto signature = "with_reading_rule(Tensor x) -> Tensor";
  static Tensor jvp(const bp::JvpContext& ctx, const Tensor& x) {
    return bp::cumsum(2 * bp::tensor(x.to_vector()).to(x.dtype()) * ctx.tangent(0), 0);
  }
};

struct WithMisshapenRule : SquareSums<WithMisshapenRule> {
  static constexpr auto signature = "misshapen(Tensor x) -> Tensor";
  static Tensor jvp(const bp::JvpContext& /*ctx*/, const Tensor& x) { return bp::zeros({7}, x.dtype()); }
};

/// Differentiable to any order, with no rule.
struct ProductAndSine : bp::Function<ProductAndSine> {
  static constexpr auto signature = "product_and_sine(Tensor a, Tensor b) -> (Tensor product, Tensor sine)";
  static bp::Tensors<2> forward(bp::Context& ctx, const Tensor& a, const Tensor& b) {
    ctx.save(a, b);
    return {a * b, bp::sin(a)};
  }
  static bp::Tensors<2> backward(const bp::Context& ctx, bp::TensorList grads) {
    const auto or_zero = [&](const Tensor& grad) { return grad.defined() ? grad : bp::zeros_like(ctx.saved(0)); };
    return {or_zero(grads[0]) * ctx.saved(1) + or_zero(grads[1]) * bp::cos(ctx.saved(0)),
            or_zero(grads[0]) * ctx.saved(0)};
  }
};

struct WithoutBackward : bp::Function<WithoutBackward> {
  static constexpr auto signature = "without_backward(Tensor x) -> Tensor";
  static Tensor forward(bp::Context& /*ctx*/, const Tensor& x) { return 2 * x; }
};

struct Noisy : bp::Function<Noisy> {
  static constexpr auto signature = "noisy(Tensor x) -> Tensor";
  static Tensor forward(bp::Context& ctx, const Tensor& x) {
    const Tensor noise = bp::randn(x.shape(), x.dtype());
    ctx.save(noise);
    return x * noise;
  }
  static Tensor backward(const bp::Context& ctx, const Tensor& grad) { return grad * ctx.saved(0); }
};

/// Random statements, over operators with rules and without, checkpoints, casts, views and inner transforms.
Tensor random_program(uint64_t seed, const Tensor& x, const Tensor& weight) {
  bp::Generator random(seed);
  std::array<Tensor, 4> variables{x, x * weight, bp::tensor({0.3, -0.6, 0.9}), bp::cos(x)};
  for (int statement = 0; statement < 8; ++statement) {
    Tensor& a = variables.at(random.below(4));
    const Tensor b = variables.at(random.below(4));
    const auto steps = std::to_array<std::function<Tensor()>>({
        [&] { return a *= bp::sin(b); },
        [&] { return bp::tanh(a - b * weight); },
        [&] { return ProductAndSine::apply(a, b)[random.below(2)]; },
        [&] {
          return bp::stack({a[2], b[0], bp::logsumexp(a + b)});
        },
        [&] { return a / (2 + bp::mean(b * b)) + b.detach(); },
        [&] { return bp::cumprod(bp::cos(a), 0) + bp::sum(b > 0).to(bp::float64) * b.clone(); },
        [&] { return bp::checkpoint([b](const Tensor& y) { return bp::exp(bp::sin(y * b)); }, a); },
        [&] { return bp::grad([&](const Tensor& y) { return bp::sum(bp::sin(y * b) * y[1]); })(a); },
        [&] { return bp::jvp([&](const Tensor& y) { return bp::sin(y * a) + bp::prod(y); }, b, a).tangent; },
        [&] { return bp::vjp([&](const Tensor& y) { return bp::softmax(y * weight); }, a).pullback(b); },
    });
    a = steps.at(random.below(steps.size()))();
  }
  return variables[0] + variables[1] * variables[2] + variables[3];
}

/// jvp, which must run its function `expected_runs` times.
template <class Function>
Tensor slope_of(const Function& function, const Tensor& x, const Tensor& direction, int expected_runs = 1) {
  int runs = 0;
  Tensor slope = bp::jvp([&](const Tensor& y) { return ++runs, function(y); }, x, direction).tangent;
  BOOST_TEST(runs == expected_runs);
  return slope;
}

Tensor point() { return bp::tensor({1.0, 2.0, 3.0}); }
Tensor step() { return bp::tensor({1.0, -1.0, 2.0}); }

}  // namespace

BOOST_AUTO_TEST_CASE(random_programs_have_the_derivatives_of_reverse_mode_in_every_nesting) {
  const Tensor x = bp::tensor({0.7, -1.2, 0.4});
  const Tensor u = bp::tensor({0.5, 1.0, -2.0});
  const Tensor v = step();
  const auto check = [](const Tensor& got, const Tensor& want) { BOOST_TEST(is_close(got, want, 1e-9, 1e-9)); };
  for (uint64_t seed = 0; seed < 60; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    const Tensor parameter = leaf({0.9, 1.1, -0.5});
    for (const Tensor& weight : {parameter.detach(), parameter}) {
      const auto f = [&](const Tensor& y) { return random_program(seed, y, weight); };
      const auto loss = [&](const Tensor& y) { return bp::dot(f(y), u); };
      const auto along_v = [&](const Tensor& y) { return slope_of(loss, y, v); };
      const Tensor slope = bp::matmul(bp::jacobian(f)(x), v);
      const Tensor curvature = bp::vjp(bp::grad(loss), x).pullback(v);
      for (const bool records : {true, false}) {
        const bp::GradMode mode(records);
        check(slope_of(f, x, v), slope);
        BOOST_TEST(slope_of(f, x, v).requires_grad() <= (records && weight.requires_grad()));
        check(bp::grad(along_v)(x), curvature);
        check(slope_of(along_v, x, u), bp::dot(curvature, u));
        check(slope_of(bp::grad(loss), x, u), bp::jvp(bp::grad(loss), x, u, {.keep_graph = true}).tangent);
      }
      if (!slope.requires_grad() || !along_v(x).requires_grad()) continue;
      const bp::BackwardOptions lenient{.allow_unused = true};
      check(bp::grad(along_v(x), weight, lenient), bp::grad(bp::dot(slope, u), weight, lenient));
    }
  }
}

BOOST_AUTO_TEST_CASE(nested_perturbations_stay_apart) {
  const Tensor one = bp::scalar(1.0);
  const auto outer = [&](const Tensor& x) { return x * slope_of([&](const Tensor& y) { return x + y; }, x, one); };
  BOOST_TEST(slope_of(outer, bp::scalar(3.0), one).item() == 1);
  const auto derivative = [&](auto f) { return [=](const Tensor& x) { return slope_of(f, x, one); }; };
  const auto fifth_power = [](const Tensor& x) { return ProductAndSine::apply(x * x, x * x)[0] * x; };
  BOOST_TEST(derivative(derivative(derivative(derivative(fifth_power))))(bp::scalar(2.0)).item() == 240);
  const auto as_number = [](const Tensor& x) { return x * bp::grad([&](const Tensor& y) { return 2 * x * y; })(2.0); };
  CHECK_FAILS(bp::jvp(as_number, 3.0, 1.0), "cannot come back as a number");
  const auto unrelated = [](const Tensor& x) { return x * bp::grad([](const Tensor& y) { return y * y; })(2.0); };
  BOOST_TEST(!slope_of(unrelated, one, one).requires_grad());
}

BOOST_AUTO_TEST_CASE(a_first_order_operator_gives_its_tangent_with_a_rule_or_without) {
  const Tensor weight = leaf(1.0);
  const auto check = [&]<class Op>(Op /*op*/, std::string_view name) {
    const auto f = [](const Tensor& x) { return Op::apply(bp::flip(x, {0})); };
    BOOST_TEST(is_close(slope_of(f, point(), step()), {12, 8, 10}));
    BOOST_TEST(slope_of(f, point().to(bp::float32), step().to(bp::float32)).dtype() == bp::float32);
    const Tensor later = slope_of([&](const Tensor& x) { return f(x) * weight; }, point(), step());
    BOOST_TEST(bp::grad(bp::sum(later), weight).item() == 30);
    const Tensor earlier = slope_of([&](const Tensor& x) { return f(x * weight); }, point(), step());
    BOOST_TEST(is_close(earlier, {12, 8, 10}));
    CHECK_FAILS(bp::sum(earlier).backward(), name, "first-order");
    const auto inner = [&](const Tensor& x) { return bp::jvp(f, x, step()).tangent; };
    CHECK_FAILS_AS(bp::jvp(inner, point(), step()), first_order_only);
    CHECK_FAILS(bp::jvp(bp::grad([&](const Tensor& x) { return bp::sum(f(x)); }), point(), step()), name,
                "first-order");
  };
  check(WithoutRule(), "without_rule");
  check(WithRawRule(), "with_raw_rule");
  check(WithReadingRule(), "with_reading_rule");
  BOOST_TEST(WithRawRule::uses > 0);
}

BOOST_AUTO_TEST_CASE(a_rule_made_of_operators_nests_although_the_backward_is_first_order) {
  const auto inner = [](const Tensor& x) {
    return slope_of([](const Tensor& y) { return WithRule::apply(y); }, x, step());
  };
  BOOST_TEST(is_close(slope_of(inner, point(), step()), {2, 4, 12}));
}

BOOST_AUTO_TEST_CASE(common_operators_have_a_rule) {
  for (const char* name : {"add", "mul", "exp", "pow", "where", "sum", "mean", "amax", "matmul", "reshape", "cat"})
    BOOST_TEST(bp::jvp_rule(bp::Operator(name)) != nullptr, name);
  BOOST_TEST(bp::jvp_rule(WithoutRule::as_operator()) == nullptr);
}

BOOST_AUTO_TEST_CASE(a_tangent_that_cannot_be_had_is_an_error_if_it_reaches_a_result) {
  const auto used = [](const Tensor& x) { return bp::sin(WithoutBackward::apply(x)) + x; };
  CHECK_FAILS(bp::jvp(used, 1.0, 1.0), "jvp: without_backward", "no backward");
  const auto unused = [](const Tensor& x) { return WithoutBackward::apply(x).detach() * x; };
  BOOST_TEST(is_close(slope_of(unused, point(), step()), {2, -4, 12}));
  const auto misshapen = [](const Tensor& x) { return WithMisshapenRule::apply(x); };
  CHECK_FAILS(bp::jvp(misshapen, point(), step()), "jvp: misshapen forward rule", "[7]", "[3]");
  CHECK_FAILS_AS(bp::jvp(misshapen, point(), step()), broken_contract);
  const auto values = [](const Tensor& x) { return bp::sum(bp::eigh(x * bp::eye(2, bp::float64))[0]); };
  BOOST_TEST(is_close(slope_of(values, bp::scalar(1.0), bp::scalar(1.0)), 2.0));
}

BOOST_AUTO_TEST_CASE(a_tensor_that_an_operator_captures_is_an_error_and_no_missing_tangent) {
  const auto times = [](const Tensor& factor) {
    return bp::make_operator(
        "times(Tensor x) -> Tensor", [=](bp::Context& /*ctx*/, const Tensor& x) { return x * factor; },
        [=](const bp::Context& /*ctx*/, const Tensor& grad) { return grad * factor.detach(); });
  };
  CHECK_FAILS(bp::jvp([&](const Tensor& x) { return times(2 * x)(x); }, point(), step()), "times",
              "not among its arguments");
  CHECK_FAILS(bp::jvp([&](const Tensor& x) { return times(x)(point()); }, point(), step()), "not among its arguments");
  BOOST_TEST(is_close(slope_of([&](const Tensor& x) { return times(x.detach())(x); }, point(), step()), {1, -2, 6}));
}

BOOST_AUTO_TEST_CASE(a_random_operator_draws_once) {
  const Tensor x = bp::ones({64}, bp::float64);
  bp::manual_seed(5);
  const Tensor noisy = Noisy::apply(x);
  const Tensor next = bp::randn({2});
  bp::manual_seed(5);
  const auto [value, tangent] = bp::jvp([](const Tensor& y) { return Noisy::apply(y); }, x, 3 * x);
  BOOST_TEST(is_close(value, noisy));
  BOOST_TEST(is_close(tangent, 3 * noisy));
  BOOST_TEST(is_close(bp::randn({2}), next));
}

BOOST_AUTO_TEST_CASE(what_stops_a_gradient_stops_a_tangent) {
  const auto f = [](const Tensor& x) {
    const Tensor unrecorded = [&] {
      const bp::InferenceMode inference;
      return x * x;
    }();
    return bp::stop_gradient(x) * x + unrecorded + x.to(bp::int64) + bp::floor(x);
  };
  BOOST_TEST(is_close(slope_of(f, point(), step()), {1, -2, 6}));
  const Tensor target = point();
  CHECK_FAILS(bp::jvp([&](const Tensor& x) { return target.copy_from(x), x; }, point(), step()),
              "cannot write in place");
}

BOOST_AUTO_TEST_CASE(a_loop_of_writes_carries_its_tangents) {
  const auto running_products = [](const Tensor& x) {
    bp::MutableTensor y(bp::ones({4}, bp::float64));
    for (int64_t i = 0; i < 3; ++i) y[i + 1] = y[i] * x[i];
    return y.tensor();
  };
  BOOST_TEST(is_close(slope_of(running_products, point(), step()), {0, 1, 1, 7}));
}

BOOST_AUTO_TEST_CASE(a_tangent_is_dense_and_shares_no_memory) {
  const Tensor direction = step();
  const auto spread = [](const Tensor& x) { return std::pair(x, x.to(bp::float32).broadcast_to({2, 3})); };
  const auto [same, wide] = bp::jvp(spread, point(), direction).tangent;
  BOOST_TEST(is_close(wide, bp::stack({direction, direction}).to(bp::float32)));
  BOOST_TEST((wide.is_contiguous() && same.raw_data() != direction.raw_data()));
}

BOOST_AUTO_TEST_CASE(a_function_that_needs_its_graph_runs_again_and_gets_it) {
  const auto inner_gradient = [](const Tensor& x) {
    return bp::grad(bp::sum(bp::square(x) * x), x, {.create_graph = true});
  };
  const auto hooked = [](const Tensor& x) {
    Tensor y = x * x;
    bp::add_hook(y, [](const Tensor& grad) { return 3 * grad; });
    return y;
  };
  const auto threaded = [](const Tensor& x) {
    Tensor y;
    std::thread([&] { y = 3 * x; }).join();
    return y * x;
  };
  const auto transforms_on_a_thread = [](const Tensor& x) {
    Tensor y;
    std::thread([&] {
      const Tensor slope = bp::grad([&](const Tensor& z) { return bp::sum(x * z); })(point());
      y = slope * bp::jvp([&](const Tensor& z) { return z * x; }, point(), bp::full({3}, 3.0, bp::float64)).tangent;
    }).join();
    return y;
  };
  for (const auto& f :
       std::to_array<Tensor (*)(const Tensor&)>({inner_gradient, hooked, threaded, transforms_on_a_thread}))
    BOOST_TEST(is_close(slope_of(f, point(), step(), 2), {6, -12, 36}));

  const Tensor weight = leaf(2.0);
  const auto by_weight = [&](const Tensor& x) {
    return bp::grad(bp::sum(x * x) * weight, weight, {.create_graph = true});
  };
  BOOST_TEST(slope_of(by_weight, point(), step()).item() == 10);
  const bp::InferenceMode inference;
  BOOST_TEST(slope_of(by_weight, point(), step(), 2).item() == 10);
}

BOOST_AUTO_TEST_CASE(a_second_run_repeats_no_draw_statistic_or_gradient) {
  const bp::nn::BatchNorm norm(1);
  const Tensor weight = leaf(2.0);
  const auto f = [&](const Tensor& x) {
    const Tensor y = norm.forward(x * bp::randn(x.shape()));
    (weight * weight).backward();
    return y.retain_grad();
  };
  const Tensor x = bp::tensor({{1.0F}, {2.0F}, {4.0F}});
  bp::manual_seed(1);
  const Tensor value = bp::jvp(f, x, x).value;
  BOOST_TEST(norm.num_batches_tracked.item() == 1);
  BOOST_TEST(weight.grad().item() == 4);
  bp::manual_seed(1);
  BOOST_TEST(is_close(value, f(x)));
}

BOOST_AUTO_TEST_CASE(a_backward_that_detaches_its_upstream_gradient_still_gives_the_tangent) {
  const auto scaled_by = [](double factor) {
    return bp::make_operator(
        "scaled(Tensor x) -> Tensor", [=](bp::Context& /*ctx*/, const Tensor& x) { return factor * x; },
        [=](const bp::Context& /*ctx*/, const Tensor& grad) { return factor * grad.detach(); });
  };
  const Tensor x = bp::tensor({1.0, 2.0});
  for (const double factor : {3.0, 0.0}) {
    BOOST_TEST(is_close(bp::jvp([&](const Tensor& at) { return scaled_by(factor)(at); }, x, x).tangent, factor * x));
  }
}

BOOST_AUTO_TEST_CASE(anomaly_mode_names_the_operator_whose_tangent_is_nan) {
  const bp::DetectAnomalies anomalies;
  CHECK_FAILS(bp::jvp([](const Tensor& x) { return bp::sqrt(bp::relu(x)); }, -1.0, 1.0), "sqrt", "tangent", "NaN");
}

BOOST_AUTO_TEST_CASE(an_exception_keeps_its_type_and_leaves_nothing_behind) {
  Tensor escaped;
  const auto throwing = [&](const Tensor& x) -> Tensor {
    escaped = x * x;
    throw std::domain_error("outside");
  };
  BOOST_CHECK_THROW(bp::jvp(throwing, point(), step()), std::domain_error);
  CHECK_FAILS(bp::jvp([](const Tensor& x) { return x + bp::ones({2}); }, point(), step()), "add: ");
  BOOST_TEST(is_close(slope_of([&](const Tensor& x) { return escaped * x; }, point(), step()), {1, -4, 18}));
  CHECK_FAILS(bp::grad(bp::sum(escaped), escaped), "keeps no graph");
}

BOOST_AUTO_TEST_SUITE_END()
