// Parameters that take numbers or a string.
#include "support/expect.hpp"

namespace {

struct Margins : bp::Function<Margins> {
  static constexpr auto signature =
      "margins(Tensor x, int[]|str widths=[1, 2], float|str order='max', int | str? seed=None) -> Tensor";
  using Seed = std::optional<bp::OrString<int64_t>>;

  template <class T>
  static std::string text_of(const bp::OrString<T>& given) {
    return given.string ? bp::message('"', *given.string, '"') : bp::message(given.value);
  }
  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x, bp::OrString<bp::Dims> widths,
                            bp::OrString<double> order, Seed seed) {
    seen = bp::message(text_of(widths), ' ', text_of(order), ' ', seed ? text_of(*seed) : "None");
    return x.clone();
  }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad, bp::OrString<bp::Dims> widths,
                             bp::OrString<double> order, Seed seed) {
    return apply(grad, widths, order, seed);
  }

  static inline std::string seen;
};

struct DeafToStrings : bp::Function<DeafToStrings> {
  static constexpr auto signature = "deaf_to_strings(Tensor x, int[]|str widths) -> Tensor";

  static bp::Tensor compose(const bp::Tensor& x, bp::Dims /*widths*/) { return x; }
};

}  // namespace

BOOST_AUTO_TEST_CASE(a_parameter_may_take_a_string_as_well_as_numbers) {
  const bp::Tensor x = bp::ones({2});
  const auto seen_for = [&](const auto&... args) {
    Margins::apply(x, args...);
    return Margins::seen;
  };
  BOOST_TEST(seen_for() == R"([1, 2] "max" None)");
  BOOST_TEST(seen_for(3, 2, 7) == "[3] 2 7");
  BOOST_TEST(seen_for("same", 0.5, "") == R"("same" 0.5 "")");
  BOOST_TEST(seen_for(bp::IntListOrString({0, 4})) == R"([0, 4] "max" None)");
  BOOST_TEST(seen_for(bp::IntListOrString(0)) == R"([0] "max" None)");
  BOOST_TEST(seen_for(bp::IntListOrString("valid")) == R"("valid" "max" None)");
  CHECK_FAILS(seen_for(0.5), "widths must be int[] or str, but is float");
}

BOOST_AUTO_TEST_CASE(a_backward_gets_the_string_after_the_caller_has_changed_it) {
  const bp::Tensor x = leaf({1.0});
  std::string widths = "same";
  const bp::Tensor y = Margins::apply(x, widths, 3, "new");
  widths = "gone";
  Margins::seen.clear();
  y.backward();
  BOOST_TEST(Margins::seen == R"("same" 3 "new")");
}

BOOST_AUTO_TEST_CASE(a_function_that_would_misread_a_string_is_refused) {
  CHECK_FAILS(DeafToStrings::apply(bp::ones({2}), 1), "deaf_to_strings", "C++ type of widths");
}
