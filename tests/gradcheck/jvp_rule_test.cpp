#include <backplane/gradcheck.hpp>

#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(forward_rules)

namespace {

enum class Mistake { none, factor, first_term_only, needs_both };

template <Mistake Made>
struct ScaledProduct : bp::Function<ScaledProduct<Made>> {
  using Tensor = bp::Tensor;
  static constexpr auto signature = "scaled_product(Tensor a, Tensor b, float scale=2) -> Tensor";

  static Tensor forward(bp::Context& ctx, const Tensor& a, const Tensor& b, double scale) {
    bp::require(a.shape() == b.shape(), "the shapes differ");
    ctx.save(a, b);
    return scale * a * b;
  }
  static bp::Tensors<2> backward(const bp::Context& ctx, const Tensor& grad, double scale) {
    return {scale * grad * ctx.saved(1), scale * grad * ctx.saved(0)};
  }
  static Tensor jvp(const bp::JvpContext& ctx, const Tensor& a, const Tensor& b, double scale) {
    if (Made == Mistake::first_term_only && ctx.tangent(0).defined()) return scale * ctx.tangent(0) * b;
    if (Made == Mistake::needs_both) return scale * (ctx.tangent(0) * b + a * ctx.tangent(1));
    return (Made == Mistake::factor ? 1.001 * scale : scale) *
           ctx.sum_of_terms([&](const Tensor& da) { return da * b; }, [&](const Tensor& db) { return a * db; });
  }
};

struct NotLinear : bp::Function<NotLinear> {
  static constexpr auto signature = "not_linear(Tensor a, Tensor b) -> Tensor";
  static constexpr auto jvp = bp::linear_jvp;
  static constexpr bp::Traits traits{.broadcasts = true};

  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& a, const bp::Tensor& b) { return a + b + 1; }
  static bp::Tensors<2> backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) { return {grad, grad}; }
};

template <class Op>
bp::gradcheck::Result searched() {
  const std::vector examples{bp::tensor({1.0, 2.0}), bp::tensor({0.5, -1.0})};
  return bp::gradcheck::search(Op::as_operator(), examples, {.effort = bp::gradcheck::Effort::quick});
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_right_rule_passes) {
  const auto result = searched<ScaledProduct<Mistake::none>>();
  BOOST_TEST(result.passed(), bp::gradcheck::to_string(result));
}

BOOST_AUTO_TEST_CASE(a_rule_that_differs_from_the_backward_is_caught) {
  for (const auto& result : {searched<ScaledProduct<Mistake::factor>>(),
                             searched<ScaledProduct<Mistake::first_term_only>>(), searched<NotLinear>()}) {
    BOOST_REQUIRE(!result.findings.empty());
    BOOST_TEST(result.findings[0].is_forward_mode, bp::gradcheck::to_string(result));
  }
}

BOOST_AUTO_TEST_CASE(a_rule_that_forgets_that_a_tangent_may_be_undefined_is_caught) {
  const auto result = searched<ScaledProduct<Mistake::needs_both>>();
  BOOST_REQUIRE(!result.findings.empty());
  BOOST_TEST(result.findings[0].message.find("scaled_product forward rule") != std::string::npos);
}

BOOST_AUTO_TEST_SUITE_END()
