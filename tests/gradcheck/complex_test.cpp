#include <backplane/gradcheck.hpp>

#include "support/expect.hpp"

namespace gc = backplane::gradcheck;
using namespace std::complex_literals;

BOOST_AUTO_TEST_SUITE(gradcheck_complex)

namespace {

/// Without the conjugate, its backward is right only for real numbers.
bp::OwnedOperator complex_square(bool conjugates, bp::DTypes dtypes) {
  return bp::make_operator(
      "squared(Tensor z) -> Tensor",
      [](bp::Context& ctx, const bp::Tensor& z) {
        ctx.save(z);
        return z * z;
      },
      [conjugates](const bp::Context& ctx, const bp::Tensor& grad) {
        return 2 * grad * (conjugates ? bp::conj(ctx.saved(0)) : ctx.saved(0));
      },
      {.dtypes = dtypes});
}

}  // namespace

BOOST_AUTO_TEST_CASE(the_search_finds_a_missing_conjugate) {
  for (const bp::DTypes dtypes : {bp::gradient_dtypes, bp::complex_dtypes, bp::DTypes(bp::complex64)}) {
    const gc::Options quick{.effort = gc::Effort::quick};
    const gc::Result right = gc::search(complex_square(true, dtypes), {}, quick);
    BOOST_TEST(right.passed(), right);
    const gc::Result wrong = gc::search(complex_square(false, dtypes), {}, quick);
    BOOST_TEST_REQUIRE(!wrong.findings.empty());
    BOOST_TEST(wrong.findings[0].subject == "gradient of z");
    BOOST_TEST(wrong.findings[0].message.find("imag(") != std::string::npos, wrong);
  }
}

BOOST_AUTO_TEST_CASE(a_function_may_mix_real_and_complex_inputs) {
  const std::vector example{bp::tensor({1.0 + 2i, -0.5i}), bp::tensor({0.3, 0.7})};
  for (const bool conjugates : {true, false}) {
    const bp::OwnedOperator square = complex_square(conjugates, bp::complex_dtypes);
    const auto function = [&](const std::vector<bp::Tensor>& x) { return square(x[0]) * bp::gelu(x[1]); };
    BOOST_TEST(gc::check(function, example).passed() == conjugates);
    const gc::Result searched = gc::search(function, example, {.effort = gc::Effort::quick});
    BOOST_TEST(searched.passed() == conjugates, searched);
    BOOST_TEST(searched.findings.empty() == conjugates);
  }
}

BOOST_AUTO_TEST_SUITE_END()
