#include "support/accuracy.hpp"

#include <numbers>

namespace {

using bp::testing::UnaryCase;

const std::vector<UnaryCase>& unary_cases() {
  static const std::vector<UnaryCase> cases{
      {"neg", [](auto x) { return -x; }, [](auto x) { return decltype(x){-1}; }},
      {"abs", [](auto x) { return std::abs(x); }, [](auto x) { return x == 0 ? x : x / std::abs(x); }},
      {"sign", [](auto x) { return x > 0   ? 1
                                   : x < 0 ? -1
                                           : x + 0; }, [](auto x) { return decltype(x){0}; }},
      {"square", [](auto x) { return x * x; }, [](auto x) { return 2 * x; }},
      {"sqrt", [](auto x) { return std::sqrt(x); }, [](auto x) { return 0.5 / std::sqrt(x); }},
      {"rsqrt", [](auto x) { return 1 / std::sqrt(x); }, [](auto x) { return -0.5 / x / std::sqrt(x); }},
      {"reciprocal", [](auto x) { return 1 / x; }, [](auto x) { return -1 / (x * x); }},
      {"exp", [](auto x) { return std::exp(x); }, [](auto x) { return std::exp(x); }},
      {"expm1", [](auto x) { return std::expm1(x); }, [](auto x) { return std::exp(x); }},
      {"log", [](auto x) { return std::log(x); }, [](auto x) { return 1 / x; }},
      {"log1p", [](auto x) { return std::log1p(x); }, [](auto x) { return 1 / (1 + x); }},
      {"log2", [](auto x) { return std::log2(x); }, [](auto x) { return std::numbers::log2e / x; }},
      {"log10", [](auto x) { return std::log10(x); }, [](auto x) { return std::numbers::log10e / x; }},
      {"sin", [](auto x) { return std::sin(x); }, [](auto x) { return std::cos(x); }},
      {"cos", [](auto x) { return std::cos(x); }, [](auto x) { return -std::sin(x); }},
      {"tan", [](auto x) { return std::tan(x); }, [](auto x) { return std::pow(std::cos(x), -2); }},
      {"asin", [](auto x) { return std::asin(x); }, [](auto x) { return 1 / std::sqrt((1 - x) * (1 + x)); }},
      {"acos", [](auto x) { return std::acos(x); }, [](auto x) { return -1 / std::sqrt((1 - x) * (1 + x)); }},
      {"atan", [](auto x) { return std::atan(x); }, [](auto x) { return 1 / (1 + x * x); }},
      {"sinh", [](auto x) { return std::sinh(x); }, [](auto x) { return std::cosh(x); }},
      {"cosh", [](auto x) { return std::cosh(x); }, [](auto x) { return std::sinh(x); }},
      {"tanh", [](auto x) { return std::tanh(x); }, [](auto x) { return std::pow(std::cosh(x), -2); }},
      {"asinh", [](auto x) { return std::asinh(x); }, [](auto x) { return 1 / std::sqrt(x * x + 1); }},
      {"acosh", [](auto x) { return std::acosh(x); }, [](auto x) { return 1 / std::sqrt((x - 1) * (x + 1)); }},
      {"atanh", [](auto x) { return std::atanh(x); }, [](auto x) { return 1 / ((1 - x) * (1 + x)); }},
      {"sigmoid", [](auto x) { return 1 / (1 + std::exp(-x)); },
       [](auto x) { return std::pow(2 * std::cosh(x / 2), -2); }},
      {"erf", [](auto x) { return std::erf(x); },
       [](auto x) { return 2 * std::numbers::inv_sqrtpi * std::exp(-x * x); }},
      {"erfc", [](auto x) { return std::erfc(x); },
       [](auto x) { return -2 * std::numbers::inv_sqrtpi * std::exp(-x * x); }},
      {"floor", [](auto x) { return std::floor(x); }, [](auto x) { return decltype(x){0}; }},
      {"ceil", [](auto x) { return std::ceil(x); }, [](auto x) { return decltype(x){0}; }},
      {"round", [](auto x) { return std::nearbyint(x); }, [](auto x) { return decltype(x){0}; }},
  };
  return cases;
}

/// Each of `values` against each.
template <class T, class Function>
void check_pairs(const char* name, const std::vector<T>& values, Function exact) {
  const bp::Tensor row = bp::tensor(values);
  const bp::Tensor results = bp::call(name, bp::tensor(values, {row.numel(), 1}), row);
  const T* got = results.data<T>();
  for (const long double a : values) {
    for (const long double b : values) {
      const T result = *got++;
      const long double want = exact(a, b);
      const bool sign_is_right = want != 0 || std::signbit(result) == std::signbit(want);
      if (bp::testing::ulps_apart(result, want) <= 6 && sign_is_right) continue;
      BOOST_ERROR(name << '(' << a << ", " << b << ") is " << result << ", not " << want << ", in "
                       << bp::dtype_name(row.dtype()));
      return;
    }
  }
}

template <class Function>
void check_binary(const char* name, Function exact) {
  std::vector<float> singles = bp::testing::every_bit_pattern<float>(uint32_t{0x0213'9e37});
  std::vector<double> doubles = bp::testing::every_bit_pattern<double>(uint64_t{0x0411'9e37'79b9'7f4b});
  for (const float usual : {0.1F, 0.999F, 1.001F, 1.5F, 2.5F, 3.0F, 4.0F, 5.0F, 6.0F, 7.3F, 31.0F, 1000.0F}) {
    singles.insert(singles.end(), {usual, -usual});
    doubles.insert(doubles.end(), {usual, -usual});
  }
  check_pairs(name, singles, exact);
  check_pairs(name, doubles, exact);
}

}  // namespace

BOOST_AUTO_TEST_CASE(unary_operators_are_accurate_over_the_whole_range) {
  for (const UnaryCase& tested : unary_cases()) check_values(tested);
}

BOOST_AUTO_TEST_CASE(unary_gradients_are_accurate_in_the_tails) {
  for (const UnaryCase& tested : unary_cases()) check_slopes(tested);
}

BOOST_AUTO_TEST_CASE(gamma_functions_in_float32_are_their_float64_results_rounded) {
  const bp::Tensor x = bp::tensor(bp::testing::every_bit_pattern<float>(uint32_t{4099}));
  for (const char* name : {"lgamma", "digamma"}) {
    BOOST_TEST(is_close(bp::call(name, x), bp::call(name, x.to(bp::float64)).to(bp::float32), 0), name);
  }
}

BOOST_AUTO_TEST_CASE(pow_hypot_and_atan2_are_accurate_for_all_kinds_of_pairs) {
  check_binary("pow", [](auto a, auto b) { return std::pow(a, b); });
  check_binary("hypot", [](auto a, auto b) { return std::hypot(a, b); });
  check_binary("atan2", [](auto a, auto b) { return std::atan2(a, b); });
}

BOOST_AUTO_TEST_CASE(results_that_can_be_exact_are_exact) {
  for (const bp::DType dtype : {bp::float32, bp::float64}) {
    const auto exactly = [&](const char* name, const bp::NestedList& x, const bp::NestedList& want) {
      BOOST_TEST(is_close(bp::call(name, bp::tensor(x, dtype)), want, 0), name);
    };
    exactly("exp", {0}, {1});
    exactly("cos", {0}, {1});
    exactly("cosh", {0}, {1});
    exactly("erfc", {0}, {1});
    exactly("sigmoid", {0}, {0.5});
    exactly("tanh", {-30, 30}, {-1, 1});
    exactly("log2", {0x1p-140, 0.125, 1, 8, 0x1p100}, {-140, -3, 0, 3, 100});
    exactly("log10", {1, 10, 1000, 1e10}, {0, 1, 3, 10});
    exactly("round", {-2.5, 0.5, 1.5, 8388609}, {-2, 0, 2, 8388609});
    exactly("floor", {-0.5, 0.5, 8388607.5}, {-1, 0, 8388607});
    exactly("ceil", {-1.5, 0.5, 8388606.5}, {-1, 1, 8388607});
    BOOST_TEST(is_close(bp::pow(bp::tensor({2, 3, -3, 9}, dtype), bp::tensor({10, 5, 3, 0.5}, dtype)),
                        {1024, 243, -27, 3}, 0));
    BOOST_TEST(is_close(bp::hypot(bp::tensor({3, 5}, dtype), bp::tensor({4, 12}, dtype)), {5, 13}, 0));
  }
}

BOOST_AUTO_TEST_CASE(a_result_does_not_depend_on_its_neighbours) {
  const bp::Tensor x = bp::tensor({0.7, 1e9, 2.3, -0.0, 1.9, 3e-40, 5.1}, bp::float32);
  const bp::Tensor exponents = bp::tensor({2.0, 0.3, -1.5, 0.3, 3.0, 0.5, 7.0}, bp::float32);
  for (int64_t i = 0; i < x.numel(); ++i) {
    const auto at = [&](const bp::Tensor& all) { return all.as_strided({}, {}, i); };
    BOOST_TEST(is_close(at(bp::pow(x, exponents)), bp::pow(at(x), at(exponents)), 0));
    for (const UnaryCase& tested : unary_cases())
      BOOST_TEST(is_close(at(tested.apply(x)), tested.apply(at(x)), 0), tested.name);
  }
}
