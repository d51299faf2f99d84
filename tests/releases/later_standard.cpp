// A family of standard operators as a later release might have it, registered as ops/plugin.cpp does.
#include <backplane/ops.hpp>
#include <backplane/plugin.hpp>
namespace bp = backplane;

namespace {

struct Cube : bp::Function<Cube> {
  static constexpr auto signature = "cube(Tensor x) -> Tensor";

  static bp::Tensor compose(const bp::Tensor& x) { return x * x * x; }
};

struct Quartic : bp::Function<Quartic> {
  static constexpr auto signature = "quartic(Tensor x) -> Tensor";

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x) {
    ctx.save(x);
    return x * x * x * x;
  }
  /// It looks the name up at each call, so that it would meet a plugin's `cube` if it could.
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad) {
    return 4 * grad * bp::standard_operator("cube")(ctx.saved(0));
  }
};

/// An old operator, whose name is reserved. It has gained all the parameters after `factor`, which has come
/// to take a string.
struct Stretch : bp::Function<Stretch> {
  static constexpr auto signature =
      "stretch(Tensor x, float|str factor=2, float shift=0, int[] dims=[0, 1], str unit='m', Tensor? bias=None) -> "
      "Tensor";

  static bp::Tensor compose(const bp::Tensor& x, bp::OrString<double> given, double shift, bp::Dims /*dims*/,
                            std::string_view /*unit*/, const bp::Tensor& bias) {
    const double factor = given.string ? 0.5 : given.value;
    return bias.defined() ? factor * x + shift + bias : factor * x + shift;
  }
};

}  // namespace

BACKPLANE_PLUGIN(plugin) {
  for (const bp::Operator op : {Cube::as_operator(), Quartic::as_operator()})
    plugin.add_qualified(op, bp::standard_scope, bp::detail::is_reserved_name(op.name()));
  plugin.add_qualified(Stretch::as_operator(), bp::standard_scope, /*reserves_name=*/true);
}
