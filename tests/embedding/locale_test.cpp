#include <backplane/gradcheck.hpp>
#include <clocale>
#include <locale>
#include <sstream>

#include "support/expect.hpp"
#include "support/scratch.hpp"

// Null without LeakSanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] void __lsan_disable();
extern "C" [[gnu::weak]] void __lsan_enable();
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

BOOST_FIXTURE_TEST_SUITE(locales, Scratch)

namespace {

/// It has a decimal comma, points between thousands, translated messages, and an I whose small letter is not i.
constexpr auto turkish = "tr_TR.UTF-8";

/// Makes it the global locale of both C and C++ for a scope.
class InTurkish {
 public:
  InTurkish() {
    setenv("LOCPATH", BUILD_DIR "/tests/locales", 1);
    // glibc's newlocale leaks its copy of LOCPATH.
    if (__lsan_disable != nullptr) __lsan_disable();
    std::locale::global(std::locale(turkish));
    if (__lsan_enable != nullptr) __lsan_enable();
    unsetenv("LOCPATH");
  }
  InTurkish(const InTurkish&) = delete;
  InTurkish& operator=(const InTurkish&) = delete;
  ~InTurkish() { std::locale::global(std::locale::classic()); }
};

boost::test_tools::assertion_result has_turkish(boost::unit_test::test_unit_id /*test*/) { return HAS_LOCALE != 0; }

template <class Action>
std::string refusal_of(const Action& action) {
  try {
    action();
  } catch (const bp::Error& error) {
    return error.what();
  }
  bp::fail("nothing was thrown");
}

struct SlightlyWrong : bp::Function<SlightlyWrong> {
  static constexpr auto signature = "slightly_wrong(Tensor x) -> Tensor";

  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) { return x * 1234.5; }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) { return grad * 1250.25; }
};

std::string defaults_of(const char* signature) {
  bp_operator_def def{};
  def.struct_size = sizeof def;
  def.signature = signature;
  def.forward = [](void*, const bp_call*, bp_tensor**) -> bp_status { return BP_FAILED; };
  const bp::Operator op(bp::detail::check(bp::api().define_operator(&def)));
  return bp::message(op.parameters()[0]->default_value.as.real, ' ', op.parameters()[1]->default_value.as.integer, ' ',
                     op.parameters()[2]->default_value.as.reals[1]);
}

/// Every kind of text and file that we write, and what we make of those that we read.
std::vector<std::string> transcript(const Scratch& scratch) {
  const bp::Tensor x = leaf({1234.5, -0.001}).named("Input");
  const bp::Tensor long_one = bp::arange(12345) / 2;
  const bp::Tensor loss = bp::sum(bp::leaky_relu(x * 1500.25, 0.125)) + bp::sum(long_one * x[0]);
  std::ostringstream printed;
  printed << x << long_one << bp::arange(10000, 10003) << bp::tensor(1e-7) << long_one.shape() << x.dtype();

  bp::save_npy(scratch.path("a.npy"), long_one);
  bp::save_safetensors(scratch.path("a.safetensors"), {{"I", long_one}, {"i", x}}, {{"rate", "1.5"}});
  const std::string hints = "[[plugin]]\nlibrary = 'swish'\n[[check]]\noperators = ['swish']\nargs.beta = [0.5, 1e3]\n";
  const auto load = [&](const std::string& text) { return bp::load(scratch.write("ops.toml", text)); };

  return {printed.str(),
          bp::expression(loss),
          bp::graphviz(loss),
          defaults_of("f(float RATE=1234.5, int N=12345, float[] at=[1,2.5e-3]) -> Tensor"),
          bp::to_string(bp::einsum("Ii,iJ->IJ", {bp::ones({2, 3}), bp::ones({3, 1})})),
          read_file(scratch.path("a.npy")),
          read_file(scratch.path("a.safetensors")),
          bp::to_string(bp::load_npy(scratch.path("a.npy"))),
          bp::to_string(bp::load_safetensors(scratch.path("a.safetensors"))["I"]),
          std::string(load(hints).operators.at(0).name()),
          refusal_of([&] { load(std::string(1234, '\n') + "format = 1.5"); }),
          refusal_of([&] { load(std::string(1234, '\n') + "format = 1.5e"); }),
          refusal_of([&] { bp::load(scratch.path("absent.toml")); }),
          refusal_of([&] { bp::load(test_plugin("plugin_undefined")); }),
          refusal_of([&] { bp::load_npy(scratch.path("absent.npy")); }),
          refusal_of([&] { bp::save_npy(scratch.path("absent/a.npy"), x); }),
          refusal_of([&] { bp::Operator("SIN"); }),
          refusal_of([&] { long_one + bp::ones({1000}); }),
          refusal_of([&] { bp::Sgd({x}, {.learning_rate = -1234.5}); }),
          to_string(bp::gradcheck::check([](const std::vector<bp::Tensor>& in) { return SlightlyWrong::apply(in[0]); },
                                         {x}))};
}

}  // namespace

BOOST_AUTO_TEST_CASE(nothing_depends_on_the_locale, *boost::unit_test::precondition(has_turkish)) {
  const std::vector<std::string> plain = transcript(*this);
  const InTurkish scope;
  std::ostringstream number;
  number << 1234.5;
  BOOST_TEST_REQUIRE(number.str() == "1.234,5");
  BOOST_TEST_REQUIRE(std::to_string(0.5) == "0,500000");

  const std::vector<std::string> translated = transcript(*this);
  for (std::size_t i = 0; i < plain.size(); ++i) BOOST_TEST(translated[i] == plain[i]);
  BOOST_TEST(std::string(std::setlocale(LC_ALL, nullptr)) == turkish);
  BOOST_TEST(std::to_string(0.5) == "0,500000");
}

BOOST_AUTO_TEST_SUITE_END()
