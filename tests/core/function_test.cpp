#include <atomic>
#include <thread>

#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(functions)

namespace {

struct Polar : bp::Function<Polar> {
  static constexpr auto signature = "from_polar(Tensor r, Tensor angle, float scale=1) -> (Tensor x, Tensor y)";

  static bp::Tensors<2> forward(bp::Context& ctx, const bp::Tensor& r, const bp::Tensor& angle, double scale) {
    ctx.save(r, angle);
    return {scale * r * bp::cos(angle), scale * r * bp::sin(angle)};
  }
  static bp::Tensors<2> backward(const bp::Context& ctx, bp::TensorList grads, double scale) {
    const auto given = [&](std::size_t i) {
      return grads[i].defined() ? grads[i] * scale : bp::zeros_like(ctx.saved(0));
    };
    const bp::Tensor cos = bp::cos(ctx.saved(1));
    const bp::Tensor sin = bp::sin(ctx.saved(1));
    return {given(0) * cos + given(1) * sin, ctx.saved(0) * (given(1) * cos - given(0) * sin)};
  }
};

/// x * x, with a backward of the style that `how` names.
struct Square : bp::Function<Square> {
  static constexpr auto signature = "my_square(Tensor x, str how) -> Tensor";

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x, std::string_view /*how*/) {
    ctx.save(x, x * 2);
    ctx.save_constant(bp::full(x.shape(), 2, x.dtype()));
    ctx.save_state(x * 2);
    return x * x;
  }
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad, std::string_view how) {
    if (how == "operators") return grad * ctx.saved(2) * ctx.saved(0);
    if (how == "intermediate") return grad * ctx.saved(1);
    if (how == "state") return grad * ctx.state<bp::Tensor>();
    if (how == "item") return grad * (2 * ctx.saved(0).item());
    if (how == "no_grad") {
      const bp::NoGrad no_grad;
      return 2 * grad * ctx.saved(0).clone();
    }
    if (how == "in_place") {
      bp::Tensor doubled = grad * ctx.saved(0);
      doubled.add_from(doubled);
      return doubled;
    }
    if (how == "inner_pass") {
      const bp::Tensor x = ctx.saved(0).detach().requires_grad(true);
      return grad * bp::grad(x * x, x);
    }
    if (how == "shape") return bp::ones({7}, grad.dtype());
    if (how == "dtype") return grad.to(bp::float32);
    bp::Tensor result = bp::empty_like(grad);
    for (int64_t i = 0; i < grad.numel(); ++i)
      result.mutable_data<double>()[i] = 2 * ctx.saved(0).data<double>()[i] * grad.data<double>()[i];
    return result;
  }
};

struct NoBackward : bp::Function<NoBackward> {
  static constexpr auto signature = "one_way(Tensor x) -> (Tensor y, const Tensor copy)";

  static bp::Tensors<2> forward(bp::Context& /*ctx*/, const bp::Tensor& x) { return {x, x}; }
};

struct Describe : bp::Function<Describe> {
  static constexpr auto signature =
      "describe(Tensor[] all, Tensor<bool>? mask=None, int? n=None, int[] dims=[1, -2], float[] weights=[0.5], bool "
      "flag=True) -> Tensor[]";
  static inline std::string seen;

  static std::vector<bp::Tensor> compose(bp::TensorList all, const bp::Tensor& mask, std::optional<int64_t> n,
                                         bp::Dims dims, bp::List<double> weights, bool flag) {
    seen = bp::message(mask.defined(), ' ', n.value_or(-1), ' ', dims, ' ', weights, ' ', flag);
    std::vector<bp::Tensor> doubled;
    for (const bp::Tensor& each : all) doubled.push_back(each * 2);
    return doubled;
  }
};

struct Increment : bp::Function<Increment> {
  static constexpr auto signature = "increment(Tensor x) -> Tensor";
  static constexpr bp::Traits traits{.dtypes = bp::float32, .thread_safe = false};
  static inline std::atomic<int> running = 0;
  static inline std::atomic<int> overlaps = 0;

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x) {
    overlaps += running++;
    std::this_thread::yield();
    bp::Tensor y = ctx.recycle_or_empty(x);
    for (int64_t i = 0; i < x.numel(); ++i) y.mutable_data<float>()[i] = x.data<float>()[i] + 1;
    --running;
    return y;
  }
};

struct Mistyped : bp::Function<Mistyped> {
  static constexpr auto signature = "mistyped(Tensor x, int n) -> Tensor";

  static bp::Tensor compose(const bp::Tensor& x, double n) { return x * n; }
};

const bp_operator* define(const char* signature) {
  bp_operator_def def{};
  def.struct_size = sizeof def;
  def.signature = signature;
  def.forward = [](void*, const bp_call*, bp_tensor**) -> bp_status { return BP_OK; };
  return bp::detail::check(bp::api().define_operator(&def));
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_function_may_have_several_inputs_and_outputs) {
  const bp::Tensor r = leaf(2.0);
  const bp::Tensor angle = leaf(0.5);
  const auto [x, y] = Polar::apply(r, angle, bp::arg("scale", 3));
  BOOST_TEST(is_close(x, 6 * std::cos(0.5)));
  BOOST_TEST(y.grad_fn() == "from_polar");
  y.backward();
  BOOST_TEST(is_close(r.grad(), 3 * std::sin(0.5)));
  BOOST_TEST(is_close(angle.grad(), 6 * std::cos(0.5)));
  CHECK_FAILS(bp::call("from_polar", r, angle), "no operator");
}

BOOST_AUTO_TEST_CASE(a_second_derivative_is_right_or_an_error_and_never_a_silent_zero) {
  const bp::Tensor x = leaf(3.0);
  const auto slope = [&](const char* how) { return bp::grad(Square::apply(x, how), x, {.create_graph = true}); };
  BOOST_TEST(is_close(bp::grad(slope("operators"), x), 2));
  for (const char* how : {"intermediate", "state", "item", "raw", "no_grad", "in_place", "inner_pass"}) {
    BOOST_TEST(is_close(slope(how), 6));
    CHECK_FAILS(bp::grad(slope(how) + x, x), "my_square", "first-order");
    CHECK_FAILS((slope(how) + x).backward(), "my_square", "first-order");
  }
}

BOOST_AUTO_TEST_CASE(a_raw_backward_gets_a_dense_gradient_from_a_sum) {
  const bp::Tensor x = leaf({{1.0, 2.0}, {3.0, 4.0}});
  bp::sum(Square::apply(x.T(), "raw")).backward();
  BOOST_TEST(is_close(x.grad(), {{2, 4}, {6, 8}}));
}

BOOST_AUTO_TEST_CASE(a_misshapen_gradient_names_the_operator_and_the_input) {
  CHECK_FAILS(Square::apply(leaf(1.0), "shape").backward(), "my_square", "gradient of x", "[7]");
  CHECK_FAILS(Square::apply(leaf(1.0), "dtype").backward(), "my_square", "float32", "float64");
}

BOOST_AUTO_TEST_CASE(a_missing_backward_is_an_error_and_no_gradient_is_declared) {
  const auto [y, copy] = NoBackward::apply(leaf(1.0));
  BOOST_TEST(!copy.requires_grad());
  const bp::Tensor result = y;
  CHECK_FAILS(result.backward(), "one_way", "no backward");
}

BOOST_AUTO_TEST_CASE(arguments_come_by_position_by_name_or_by_default) {
  const std::vector<bp::Tensor> inputs{leaf(1.0), bp::tensor({2})};
  const std::vector<bp::Tensor> outputs = Describe::apply(inputs);
  BOOST_TEST(Describe::seen == "false -1 [1, -2] [0.5] true");
  BOOST_TEST(is_close(outputs[1], bp::tensor({4.0})));
  BOOST_TEST(is_close(bp::grad(outputs[0], inputs[0]), 2));
  Describe::apply(inputs, bp::tensor(true), bp::arg("flag", false), bp::arg("dims", 4), bp::arg("n", 3),
                  bp::arg("weights", {1, 2}));
  BOOST_TEST(Describe::seen == "true 3 [4] [1, 2] false");
}

BOOST_AUTO_TEST_CASE(wrong_arguments_are_refused_before_the_operator_sees_them) {
  const bp::Tensor x = bp::ones({2});
  CHECK_FAILS(bp::call("add", x), "add: b is missing");
  CHECK_FAILS(bp::call("exp", x, x), "exp: takes 1 argument");
  CHECK_FAILS(bp::call("softmax", x, 0.5), "dim must be int, but is float");
  CHECK_FAILS(bp::call("sum", x, bp::arg("axis", 0)), "no argument \"axis\"", "keepdim");
  CHECK_FAILS(bp::call("sum", x, 0, bp::arg("dim", 0)), "dim is given twice");
  CHECK_FAILS(bp::exp(bp::Tensor()), "undefined");
  CHECK_FAILS(bp::where(x, x, x), "condition must be bool, but is float32");
  CHECK_FAILS(bp::call("sort", x), "2 results");
  CHECK_FAILS(Increment::apply(bp::ones({1}, bp::float64)), "takes float32", "float64");
  CHECK_FAILS(bp::call("sofmax", x), "did you mean \"softmax\"");
  CHECK_FAILS(Mistyped::apply(x, 1), "mistyped", "C++ type of n");
}

BOOST_AUTO_TEST_CASE(only_memory_that_nobody_else_holds_is_recycled) {
  bp::Tensor x = bp::zeros({4});
  const void* memory = x.raw_data();
  BOOST_TEST(Increment::apply(x).raw_data() != memory);
  BOOST_TEST(Increment::apply(bp::Tensor(x)).raw_data() != memory);
  BOOST_TEST(Increment::apply(x.detach()).raw_data() != memory);
  const bp::Tensor y = Increment::apply(Increment::apply(std::move(x)));
  BOOST_TEST(y.raw_data() == memory);
  BOOST_TEST(is_close(y, {2, 2, 2, 2}));

  float own = 0;
  Increment::apply(bp::wrap(&own, {}));
  BOOST_TEST(own == 0);
}

BOOST_AUTO_TEST_CASE(an_operator_that_is_not_thread_safe_never_runs_twice_at_once) {
  const auto work = [] {
    for (int i = 0; i < 2000; ++i) Increment::apply(1.0F + bp::zeros({}));
  };
  std::jthread other(work);
  work();
  other.join();
  BOOST_TEST(Increment::overlaps == 0);
}

BOOST_AUTO_TEST_CASE(a_bad_signature_is_refused_with_its_column) {
  CHECK_FAILS(define("f(Tensor x)"), "expected \"->\" at column 12");
  CHECK_FAILS(define("f(double x) -> Tensor"), "a type", "column 3");
  CHECK_FAILS(define("f(Tensor x, int x) -> Tensor"), "not yet taken");
  CHECK_FAILS(define("f(int n=0.5) -> Tensor"), "column 10");
  CHECK_FAILS(define("f(str s='open) -> Tensor"), "closing quote");
  CHECK_FAILS(define("f(Tensor<half> x) -> Tensor"), "float32 or float64");
  CHECK_FAILS(define("f() -> int"), "Tensor or Tensor[]");
  CHECK_FAILS(bp::Operator(define("my.f(float x=-1e-3) -> Tensor"))(), "my.f: ", "no tensor for output 0");
}

BOOST_AUTO_TEST_CASE(a_parallel_loop_covers_each_index_once_and_passes_on_an_error) {
  const int before = bp::threads();
  bp::set_threads(3);
  std::vector<int> visits(1001);
  bp::parallel_for(1001, 10, [&](int64_t begin, int64_t end) {
    bp::parallel_for(end - begin, 1, [&](int64_t first, int64_t last) {
      for (int64_t i = begin + first; i < begin + last; ++i) ++visits[i];
    });
  });
  BOOST_TEST(std::ranges::count(visits, 1) == 1001);
  CHECK_FAILS(bp::parallel_for(30, 1, [](int64_t begin, int64_t) { bp::require(begin == 0, "part at ", begin); }),
              "part at 10");
  CHECK_FAILS(bp::set_threads(0), "threads");
  bp::set_threads(before);
}

BOOST_AUTO_TEST_SUITE_END()
