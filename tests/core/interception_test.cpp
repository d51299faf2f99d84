#include <backplane/interceptor.hpp>

#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(interception)

namespace {

/// Lists the calls that it sees, and answers those of one operator with `substitutes`.
class CallLog final : public bp::Interceptor {
 public:
  std::string calls;
  std::string substituted;
  std::vector<bp::Tensor> substitutes;

 private:
  std::vector<bp::Tensor> call(const bp::BoundCall& call) override {
    calls += bp::message(call.op.name(), '/', call.args.size(), ' ');
    return call.op.name() == substituted ? substitutes : call.run();
  }
  void before_pass(bp::TensorList inputs) override { calls += bp::message("pass/", inputs.size(), ' '); }
};

}  // namespace

BOOST_AUTO_TEST_CASE(interceptors_see_whole_calls_and_the_parts_of_composites_from_the_inside_out) {
  const bp::Tensor x = leaf({{1.0, 2.0}, {3.0, 4.0}});
  CallLog outer;
  CallLog inner;
  bp::Tensor y;
  outer.intercept([&] { inner.intercept([&] { y = bp::call("trace", x); }); });
  BOOST_TEST(y.item() == 5);
  BOOST_TEST(inner.calls == "diagonal/4 sum/3 ");
  BOOST_TEST(outer.calls == inner.calls);

  inner.substituted = "neg";
  inner.substitutes = {x};
  outer.calls.clear();
  outer.intercept([&] { inner.intercept([&] { BOOST_TEST(is_close(-x, x)); }); });
  static_cast<void>(bp::exp(x));
  BOOST_TEST(outer.calls.find("neg") == std::string::npos);
  BOOST_TEST(outer.calls.find("exp") == std::string::npos);

  outer.calls.clear();
  outer.intercept([&] { bp::grad(y, x); });
  BOOST_TEST(outer.calls.starts_with("pass/1 "));
}

BOOST_AUTO_TEST_CASE(an_interceptor_must_give_as_many_results_as_the_operator) {
  CallLog log;
  log.substituted = "neg";
  CHECK_FAILS_AS(log.intercept([] { static_cast<void>(-bp::ones({2})); }), broken_contract);
}

BOOST_AUTO_TEST_CASE(an_annotation_lasts_as_long_as_its_node_and_a_history_can_be_forgotten) {
  const bp_interception_extension& core = bp::detail::interception();
  const bp::Tensor x = leaf(2.0);
  int freed = 0;
  const auto count = [](void* counter) { ++*static_cast<int*>(counter); };
  bp::Tensor square = x * x;
  BOOST_TEST(core.annotate(square.handle(), &freed, &freed, count) == BP_OK);
  BOOST_TEST(core.annotation(square.handle(), &freed) == &freed);
  BOOST_TEST(core.annotation(square.handle(), &core) == nullptr);
  const bp::Tensor y = bp::sin(square);
  square = {};
  BOOST_TEST(freed == 0);
  BOOST_TEST(core.forget_history(y.handle()) == BP_OK);
  BOOST_TEST(freed == 1);
  BOOST_TEST(bp::grad(y * x, x).item() == y.item());
  CHECK_FAILS(bp::grad(y * x, y), "input 0", "keeps no graph");
  BOOST_TEST(core.forget_history(x.handle()) == BP_FAILED);
  BOOST_TEST(core.annotate(x.detach().handle(), &freed, &freed, count) == BP_FAILED);
  BOOST_TEST(freed == 2);
}

BOOST_AUTO_TEST_SUITE_END()
