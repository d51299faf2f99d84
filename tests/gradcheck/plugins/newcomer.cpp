// Built twice: as a standard operator that a later release adds, and as somebody's plugin that had its name first.
#include <backplane/ops.hpp>
#include <backplane/plugin.hpp>

namespace bp = backplane;

namespace {

#ifdef AS_STANDARD
struct Newcomer : bp::Function<Newcomer> {
  static constexpr auto signature = "newcomer(Tensor x) -> Tensor";
  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) { return x * 2; }
  // Wrong for long inputs, so that the verdict tells which hint was used.
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) {
    return grad * (grad.numel() > 40 ? 3 : 2);
  }
};
#else
struct Newcomer : bp::Function<Newcomer> {
  static constexpr auto signature = "newcomer(Tensor a, Tensor b) -> Tensor";
  static bp::Tensor compose(const bp::Tensor& a, const bp::Tensor& b) { return a * b; }
};
#endif

}  // namespace

BACKPLANE_PLUGIN(plugin) {
#ifdef AS_STANDARD
  plugin.add_qualified(Newcomer::as_operator(), "backplane");
#else
  plugin.add<Newcomer>();
#endif
}
