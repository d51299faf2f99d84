#include <backplane/gradcheck.hpp>

#include "problems.hpp"

using namespace problems;

namespace {

/// y' = -rate y from `amount` at times[0].
Tensor decayed(const Tensor& amount, const Tensor& rate, const Tensor& times, const bp::OdeOptions& options) {
  return bp::odeint([&](const Tensor& /*t*/, const Tensor& y) { return -rate * y; }, amount, times, options);
}

}  // namespace

BOOST_AUTO_TEST_CASE(gradcheck_passes_both_methods_to_second_order_by_state_captures_and_times) {
  for (const bp::OdeMethod method : methods) {
    const auto pendulum = [&](const std::vector<Tensor>& in) {
      const auto slope = [&](const Tensor& t, const Tensor& y) {
        return bp::stack({y[1], bp::cos(t) - in[1] * bp::sin(y[0])});
      };
      return bp::odeint(slope, in[0], in[2], {.method = method});
    };
    const auto result = bp::gradcheck::check(pendulum, {leaf({0.7, -0.4}), leaf(1.3), leaf({0.1, 0.13, 0.2})});
    BOOST_TEST(result.passed(), result);
    BOOST_TEST(result.order == 2);
  }
}

BOOST_AUTO_TEST_CASE(independent_equations_are_not_coupled_through_the_step_size) {
  const auto end = [](double other_rate) {
    return decayed(bp::tensor({1.0, 1.0}), bp::tensor({1.3, other_rate}), bp::tensor({0.0, 2.0}), {})[1][0].item();
  };
  BOOST_TEST(end(1.1) == end(1.100001));
}

BOOST_AUTO_TEST_CASE(the_gradient_through_a_relaxation_oscillation_is_accurate_or_refused) {
  const auto slope_by_damping = [](int64_t max_steps) {
    return bp::grad([&](const Tensor& damping) {
      const auto van_der_pol = [&](const Tensor& /*t*/, const Tensor& y) {
        const std::vector<Tensor> u = bp::unbind(y);
        return bp::stack({u[1], damping * (1 - u[0] * u[0]) * u[1] - u[0]});
      };
      const bp::OdeOptions loose{.method = bp::OdeMethod::radau,
                                 .relative_tolerance = 1e-3,
                                 .absolute_tolerance = 1e-9,
                                 .max_steps = max_steps};
      return bp::odeint(van_der_pol, bp::tensor({2.0, 0.0}), {0.0, 1000.0}, loose)[1][0];
    })(bp::scalar(1000.0));
  };
  // From differences of SciPy's LSODA at a tolerance of 1e-12.
  BOOST_TEST(is_close(slope_by_damping(10000), -7.53195e-4, 1e-2));
  CHECK_FAILS(slope_by_damping(170), "so sensitive", "tighten the tolerances");
}

BOOST_AUTO_TEST_CASE(every_transform_agrees_with_the_exact_solution) {
  const Tensor point = bp::tensor({1.5, 0.7, 0.9, 0.2, -0.3});
  const Tensor direction = bp::tensor({0.3, -1.0, 0.5, 0.25, 2.0});
  const auto exact = [](const Tensor& x) { return x[0] * bp::exp(-x[1] * (x[bp::Slice(2)] - x[2])); };
  const auto total = [](const auto& f) { return [&](const Tensor& x) { return bp::sum(f(x)); }; };
  for (const bp::OdeMethod method : methods) {
    const auto solved = [&](const Tensor& x) { return decayed(x[0], x[1], x[bp::Slice(2)], {.method = method}); };
    const auto agrees = [&](const auto& derivative) {
      return is_close(derivative(solved), derivative(exact), 1e-7, 1e-8);
    };
    BOOST_TEST(agrees([&](const auto& f) { return bp::jacobian(f)(point); }));
    BOOST_TEST(agrees([&](const auto& f) { return bp::jacobian(f, {.forward = true})(point); }));
    BOOST_TEST(agrees([&](const auto& f) { return bp::jvp(f, point, direction).tangent; }));
    BOOST_TEST(agrees([&](const auto& f) { return bp::hessian(total(f))(point); }));
    BOOST_TEST(agrees([&](const auto& f) { return bp::jvp(bp::grad(total(f)), point, direction).tangent; }));
    BOOST_TEST(agrees([&](const auto& f) {
      return bp::grad([&](const Tensor& x) { return bp::jvp(total(f), x, direction).tangent; })(point);
    }));
    BOOST_TEST(agrees([&](const auto& f) {
      return bp::grad([&](const Tensor& x) { return bp::dot(bp::hvp(total(f), x, direction), direction); })(point);
    }));
    BOOST_TEST(agrees(
        [&](const auto& f) { return bp::grad([&](const Tensor& x) { return bp::checkpoint(total(f), x); })(point); }));
  }
}

BOOST_AUTO_TEST_CASE(values_are_the_same_whether_or_not_gradients_are_wanted) {
  for (const bp::OdeMethod method : methods) {
    const Tensor t = bp::tensor({0.0, 0.5, 2.0});
    const Tensor plain = decayed(bp::scalar(1.0), bp::scalar(2.0), t, {.method = method});
    BOOST_TEST(!plain.requires_grad());
    BOOST_TEST(is_close(decayed(bp::scalar(1.0), leaf(2.0), t, {.method = method}), plain, 0));
  }
}

BOOST_AUTO_TEST_CASE(the_gradient_is_accurate_where_the_state_is_at_rest) {
  for (const bp::OdeMethod method : methods) {
    for (const double start : {0.0, 1e-14}) {
      const auto swing = [&](const Tensor& y) {
        return bp::odeint(oscillator, y, {0.0, 5.0}, {.method = method})[1][0];
      };
      BOOST_TEST(is_close(bp::grad(swing)(bp::tensor({start, 0.0})), {std::cos(5.0), std::sin(5.0)}, 1e-6));

      const auto forced = [&](const Tensor& gain) {
        const auto slope = [&](const Tensor& t, const Tensor& /*y*/) { return gain * std::cos(3 * t.item()); };
        return bp::odeint(slope, 1.0, {0.0, 2.0}, {.method = method})[1];
      };
      BOOST_TEST(is_close(bp::grad(forced)(bp::scalar(start)), std::sin(6.0) / 3, 1e-6));
    }
  }
}

BOOST_AUTO_TEST_CASE(the_second_derivative_is_accurate_or_refused_where_the_first_is_at_rest) {
  for (const bp::OdeMethod method : methods) {
    const auto curvature = [&](const std::function<Tensor(const Tensor&)>& force, double max_step_size) {
      return bp::hessian([&](const Tensor& gain) {
        const auto slope = [&](const Tensor& t, const Tensor& /*y*/) { return gain * gain * force(t); };
        return bp::odeint(slope, 1.0, {0.0, 5.0}, {.method = method, .max_step_size = max_step_size})[1];
      })(0.0);
    };
    const auto as_tensor = [](const Tensor& t) { return bp::cos(t); };
    const auto as_number = [](const Tensor& t) { return bp::scalar(std::cos(t.item())); };
    BOOST_TEST(is_close(curvature(as_tensor, 100), 2 * std::sin(5.0), 1e-6));
    CHECK_FAILS(curvature(as_number, 100), "too long for derivatives of order 2", "max_step_size");
    BOOST_TEST(is_close(curvature(as_number, 0.04), 2 * std::sin(5.0), 1e-6));
  }
}

BOOST_AUTO_TEST_CASE(the_gradient_through_robertsons_problem_matches_differences) {
  const Tensor rates = bp::tensor({0.04, 1e4, 3e7});
  const auto end = [&](const Tensor& logs) {
    const bp::OdeOptions options{.method = bp::OdeMethod::radau, .relative_tolerance = 1e-7};
    return bp::odeint(robertson(rates * bp::exp(logs)), bp::tensor({1.0, 0.0, 0.0}), {0.0, 1e5}, options)[1][0];
  };
  std::vector<Tensor> differences;
  for (const Tensor& step : bp::unbind(1e-3 * bp::eye(3, bp::float64)))
    differences.push_back((end(step) - end(-step)) / 2e-3);
  BOOST_TEST(is_close(bp::grad(end)(bp::zeros({3}, bp::float64)), bp::stack(differences), 1e-5));
}

BOOST_AUTO_TEST_CASE(the_function_is_neither_kept_nor_called_after_the_integration) {
  const auto calls = std::make_shared<int>(0);
  const Tensor rate = leaf(2.0);
  const auto solve = [&] {
    const Tensor local = 3 * rate;
    return bp::odeint([&local, calls](const Tensor& /*t*/, const Tensor& y) { return ++*calls, -local * y; }, 1.0,
                      {0.0, 0.1});
  };
  const Tensor path = solve();
  *calls = 0;
  const Tensor slope = bp::grad(path[1], rate, {.create_graph = true});
  BOOST_TEST(is_close(bp::grad(slope, rate), 0.09 * std::exp(-0.6), 1e-7));
  BOOST_TEST((*calls == 0 && calls.use_count() == 1));
}

BOOST_AUTO_TEST_CASE(a_branch_on_time_may_bring_in_a_parameter_late) {
  for (const bp::OdeMethod method : methods) {
    const Tensor late = leaf(3.0);
    const auto slope = [&](const Tensor& t, const Tensor& y) { return t.item() < 0.7 ? -y : -late * y; };
    const Tensor end = bp::odeint(slope, 1.0, {0.0, 1.0}, {.method = method})[1];
    const Tensor first = bp::grad(end, late, {.create_graph = true});
    BOOST_TEST(is_close(first, -0.3 * std::exp(-1.6), 1e-6));
    BOOST_TEST(is_close(bp::grad(first, late), 0.09 * std::exp(-1.6), 1e-6));
  }
}

BOOST_AUTO_TEST_CASE(the_gradient_by_the_times_is_right_if_the_function_reads_t_as_a_number) {
  for (const bp::OdeMethod method : methods) {
    const auto slope = [](const Tensor& t, const Tensor& /*y*/) { return std::cos(t.item()); };
    const auto end = [&](const Tensor& times) { return bp::odeint(slope, 0.0, times, {.method = method})[1]; };
    BOOST_TEST(is_close(bp::grad(end)(bp::tensor({0.5, 2.0})), {-std::cos(0.5), std::cos(2.0)}, 1e-9));
  }
}

BOOST_AUTO_TEST_CASE(the_function_may_take_gradients_itself) {
  for (const bp::OdeMethod method : methods) {
    for (const bool uses_transform : {true, false}) {
      const auto position = [&](const Tensor& stiffness) {
        const auto energy = [&](const Tensor& y) { return (stiffness * y[0] * y[0] + y[1] * y[1]) / 2; };
        const auto hamilton = [&](const Tensor& /*t*/, const Tensor& y) {
          const Tensor slope = uses_transform ? bp::grad(energy)(y) : bp::grad(energy(y), y, {.create_graph = true});
          return bp::stack({slope[1], -slope[0]});
        };
        return bp::odeint(hamilton, bp::tensor({1.0, 0.0}), {0.0, 0.25}, {.method = method})[1][0];
      };
      const auto exact = [](const Tensor& stiffness) { return bp::cos(bp::sqrt(stiffness) / 4); };
      BOOST_TEST(is_close(bp::grad(position)(bp::scalar(2.0)), bp::grad(exact)(bp::scalar(2.0)), 1e-7));
      BOOST_TEST(is_close(bp::hessian(position)(2.0), bp::hessian(exact)(2.0), 1e-6));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_module_in_float32_gets_its_gradients) {
  bp::manual_seed(1);
  const bp::nn::Linear layer(3, 3, {.bias = false});
  const Tensor start = bp::randn({4, 3});
  const Tensor exact = bp::grad(bp::sum(bp::matmul(start, bp::matrix_exp(layer.weight.T()))), layer.weight);
  for (const bp::OdeMethod method : methods) {
    const auto slope = [&](const Tensor& /*t*/, const Tensor& y) { return layer(y); };
    const Tensor end = bp::odeint(slope, start, {0.0, 1.0}, {.method = method})[1];
    BOOST_TEST(is_close(bp::grad(bp::sum(end), layer.weight), exact, 1e-3, 1e-4));
  }
}

BOOST_AUTO_TEST_CASE(a_complex_state_has_gradients) {
  const Tensor rate = bp::scalar(std::complex(0.3, 2.0)).requires_grad(true);
  const Tensor exact = bp::grad(bp::real(bp::exp(-rate)), rate);
  const Tensor path = decayed(bp::scalar(std::complex(1.0, 0.0)), rate, bp::tensor({0.0, 1.0}), {});
  BOOST_TEST(is_close(bp::grad(bp::real(path[1]), rate), exact, 1e-7));
}

BOOST_AUTO_TEST_CASE(stiffness_does_not_magnify_the_error_of_the_gradient_by_the_times) {
  const auto follows_cosine = [](const Tensor& t, const Tensor& y) { return -1e6 * (y - bp::cos(t)) - bp::sin(t); };
  for (const int64_t count : {2, 30}) {
    const Tensor t = bp::linspace(0, 2, count, bp::float64).requires_grad(true);
    const Tensor path = bp::odeint(follows_cosine, 1.0, t, {.method = bp::OdeMethod::radau});
    // The state's tolerance times the rate would be 1e-3.
    BOOST_TEST(is_close(bp::grad(bp::sum(path), t), -bp::sin(t.detach()), 0, 2e-6));
  }
}

BOOST_AUTO_TEST_CASE(least_squares_fits_an_equation_and_its_point_has_gradients) {
  for (const bp::OdeMethod method : methods) {
    const Tensor observed = leaf(0.9);
    const auto residual = [&](const Tensor& rate) {
      return decayed(bp::scalar(1.0), rate, bp::tensor({0.0, 0.1}), {.method = method})[1] - observed;
    };
    const auto fit = bp::least_squares(residual, bp::scalar(2.0));
    BOOST_TEST(fit.converged());
    BOOST_TEST(is_close(fit.point, -10 * std::log(0.9), 1e-7));
    BOOST_TEST(is_close(bp::grad(fit.point, observed), -10 / 0.9, 1e-7));
  }
}
