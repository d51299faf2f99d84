// Overrides matmul with one that counts its calls, and whose behaviour a test chooses with set_matmul_mode.
#include <backplane/extensions/gemm.h>

#include <atomic>
#include <backplane/ops.hpp>
#include <backplane/plugin.hpp>
#include <string>
namespace bp = backplane;

namespace {

std::atomic<int64_t> operator_calls = 0;
std::atomic<int64_t> extension_calls = 0;
/// Without the extension: "delegate" or "call_linear". With it: "gemm_computes", "gemm_declines" or "gemm_fails".
std::string mode = "delegate";

template <class T>
void multiply_plainly(const bp_gemm_call& call) {
  const auto at = [](const bp_gemm_operand& x, int64_t i, int64_t j) {
    return static_cast<const T*>(x.data)[i * x.row_stride + j * x.column_stride];
  };
  for (int64_t i = 0; i < call.rows; ++i) {
    for (int64_t j = 0; j < call.columns; ++j) {
      double sum = 0;
      for (int64_t k = 0; k < call.depth; ++k) sum += at(call.a, i, k) * at(call.b, k, j);
      T& result = static_cast<T*>(call.c)[i * call.c_row_stride + j];
      result = static_cast<T>(call.alpha * sum + (call.beta == 0 ? 0 : call.beta * result));
    }
  }
}

bp_status counting_gemm(void* count, const bp_gemm_call* call, int32_t* done) {
  ++*static_cast<std::atomic<int64_t>*>(count);
  if (mode == "gemm_fails") return bp::api().fail_as(BP_ERROR_OUT_OF_MEMORY, "no room for a workspace");
  if (mode == "gemm_declines") return BP_OK;
  call->dtype == BP_FLOAT32 ? multiply_plainly<float>(*call) : multiply_plainly<double>(*call);
  *done = 1;
  return BP_OK;
}

struct CountingMatmul : bp::Function<CountingMatmul> {
  static constexpr auto signature = "matmul(Tensor a, Tensor b) -> Tensor";
  static constexpr bp::Traits traits{.dtypes = bp::numeric_dtypes, .strided = true};

  static bp::Tensor compose(const bp::Tensor& a, const bp::Tensor& b) {
    ++operator_calls;
    return mode == "call_linear" && b.rank() == 2 ? bp::linear(a, b.T()) : as_operator().replaced()(a, b);
  }

  static const void* extension(std::string_view name) {
    static constexpr bp_gemm_extension gemm{sizeof(bp_gemm_extension), &extension_calls, counting_gemm};
    return name == BP_GEMM_EXTENSION && mode.starts_with("gemm") ? &gemm : nullptr;
  }
};

struct TakeCounts : bp::Function<TakeCounts> {
  static constexpr auto signature = "take_matmul_counts() -> Tensor<int64>";

  static bp::Tensor compose() { return bp::tensor({operator_calls.exchange(0), extension_calls.exchange(0)}); }
};

struct SetMode : bp::Function<SetMode> {
  static constexpr auto signature = "set_matmul_mode(str mode) -> Tensor<int64>";

  static bp::Tensor compose(std::string_view chosen) {
    mode = chosen;
    return TakeCounts::compose();
  }
};

}  // namespace

BACKPLANE_PLUGIN(plugin) { plugin.add<CountingMatmul, TakeCounts, SetMode>(); }
