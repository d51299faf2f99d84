// Overrides matmul with one that counts its calls and hands them on.
#include <atomic>
#include <backplane/plugin.hpp>
namespace bp = backplane;

namespace {

std::atomic<int64_t> calls = 0;

struct CountingMatmul : bp::Function<CountingMatmul> {
  static constexpr auto signature = "matmul(Tensor a, Tensor b) -> Tensor";
  static constexpr bp::Traits traits{.dtypes = bp::numeric_dtypes, .strided = true};

  static bp::Tensor compose(const bp::Tensor& a, const bp::Tensor& b) {
    ++calls;
    return as_operator().replaced()(a, b);
  }
};

struct TakeCount : bp::Function<TakeCount> {
  static constexpr auto signature = "take_matmul_count() -> Tensor<int64>";

  static bp::Tensor compose() { return bp::scalar(calls.exchange(0)); }
};

}  // namespace

BACKPLANE_PLUGIN(plugin) { plugin.add<CountingMatmul, TakeCount>(); }
