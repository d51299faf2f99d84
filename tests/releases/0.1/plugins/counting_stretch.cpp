// Overrides an operator that has gained parameters since, and counts its calls.
#include <atomic>
#include <backplane/plugin.hpp>
namespace bp = backplane;

namespace {

std::atomic<int64_t> calls = 0;

struct CountingStretch : bp::Function<CountingStretch> {
  static constexpr auto signature = "stretch(Tensor x, float factor=2) -> Tensor";

  static bp::Tensor compose(const bp::Tensor& x, double factor) {
    ++calls;
    return as_operator().replaced()(x, factor);
  }
};

struct TakeCount : bp::Function<TakeCount> {
  static constexpr auto signature = "take_stretch_count() -> Tensor<int64>";

  static bp::Tensor compose() { return bp::scalar(calls.exchange(0)); }
};

}  // namespace

BACKPLANE_PLUGIN(plugin) { plugin.add<CountingStretch, TakeCount>(); }
