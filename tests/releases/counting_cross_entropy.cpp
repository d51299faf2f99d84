// An override with the signature that cross_entropy had in release 0.1, against whose headers it is built.
#include <atomic>
#include <backplane/plugin.hpp>
namespace bp = backplane;

namespace {

std::atomic<int64_t> calls = 0;

struct CountingCrossEntropy : bp::Function<CountingCrossEntropy> {
  static constexpr auto signature =
      "cross_entropy(Tensor x, Tensor<int64> target, str reduction='mean', int ignore_index=-100, "
      "float label_smoothing=0) -> Tensor";

  static bp::Tensor compose(const bp::Tensor& x, const bp::Tensor& target, std::string_view reduction,
                            int64_t ignore_index, double label_smoothing) {
    ++calls;
    return as_operator().replaced()(x, target, reduction, ignore_index, label_smoothing);
  }
};

struct TakeCount : bp::Function<TakeCount> {
  static constexpr auto signature = "take_cross_entropy_count() -> Tensor<int64>";

  static bp::Tensor compose() { return bp::scalar(calls.exchange(0)); }
};

}  // namespace

BACKPLANE_PLUGIN(plugin) { plugin.add<CountingCrossEntropy, TakeCount>(); }
