// Operators whose errors have misleading words, to show that only an error's kind counts.
#include <backplane/ops.hpp>
#include <backplane/plugin.hpp>
#include <backplane/shapes.hpp>
#include <cfenv>
#include <new>

namespace bp = backplane;

namespace {

/// What the core says for the kinds of error that are no refusal.
constexpr auto misleading_words =
    "f: breaks its contract: it is first-order only, a tensor has been overwritten since, out of memory, interrupted, "
    "and the elements were asked for as int64, but they are float64";

/// Doubles its input, but first calls `Derived::on_large` for a long one.
template <class Derived>
struct FailsWhenLarge : bp::Function<Derived> {
  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) {
    if (x.rank() > 0 && x.size(-1) > 40) Derived::on_large();
    return x * 2;
  }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) { return grad * 2; }
};

struct Refuses : FailsWhenLarge<Refuses> {
  static constexpr auto signature = "refuses(Tensor x) -> Tensor";
  static void on_large() { bp::fail(misleading_words); }
};

struct BreaksContract : FailsWhenLarge<BreaksContract> {
  static constexpr auto signature = "breaks_contract(Tensor x) -> Tensor";
  static void on_large() { bp::fail(bp::ErrorKind::broken_contract, "too long"); }
};

struct OutOfMemory : FailsWhenLarge<OutOfMemory> {
  static constexpr auto signature = "out_of_memory(Tensor x) -> Tensor";
  static void on_large() { bp::fail(bp::ErrorKind::out_of_memory, "too long"); }
};

struct ThrowsBadAlloc : FailsWhenLarge<ThrowsBadAlloc> {
  static constexpr auto signature = "throws_bad_alloc(Tensor x) -> Tensor";
  static void on_large() { throw std::bad_alloc(); }
};

struct Interrupted : FailsWhenLarge<Interrupted> {
  static constexpr auto signature = "interrupted(Tensor x) -> Tensor";
  static void on_large() { bp::fail(bp::ErrorKind::interrupted, "too long"); }
};

struct OptsOut : FailsWhenLarge<OptsOut> {
  static constexpr auto signature = "opts_out(Tensor x) -> Tensor";
  static constexpr bp::Traits traits{.contract_checks = false};
  static void on_large() { std::fesetround(FE_UPWARD); }
};

/// Its rule is right for all but long inputs.
struct WrongShapes : FailsWhenLarge<WrongShapes> {
  static constexpr auto signature = "wrong_shapes(Tensor x) -> Tensor";
  static void on_large() {}
  static bp::TensorType shapes(const bp::Tensor& x) {
    bp::TensorType type = bp::type_of(x);
    if (x.rank() > 0) type.shape.back() = std::min<int64_t>(x.size(-1), 40);
    return type;
  }
  static const void* extension(const char* name) { return bp::offer_shapes<WrongShapes>(name); }
};

struct RefusesAll : bp::Function<RefusesAll> {
  static constexpr auto signature = "refuses_all(Tensor x) -> Tensor";
  static bp::Tensor compose(const bp::Tensor& /*x*/) { bp::fail(misleading_words); }
};

}  // namespace

BACKPLANE_PLUGIN(plugin) {
  plugin.add<Refuses, BreaksContract, OutOfMemory, ThrowsBadAlloc, Interrupted, OptsOut, WrongShapes, RefusesAll>();
}
