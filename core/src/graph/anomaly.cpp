#include "graph/anomaly.hpp"

#include <cmath>

#include "graph/extras.hpp"
#include "tensor/kernels.hpp"

namespace backplane::core {
namespace {

std::string current_site() {
  return this_thread.site_file != nullptr ? message(this_thread.site_file, ':', this_thread.site_line) : "";
}

}  // namespace

constinit uint32_t anomaly_threads = 0;

void set_detect_anomalies(bool on) noexcept {
  if (std::exchange(this_thread.detects_anomalies, on) != on)
    __atomic_add_fetch(&anomaly_threads, on ? 1 : -1, __ATOMIC_RELAXED);
  this_thread.update_watches_calls();
}

void set_call_site(const char* file, uint32_t line) noexcept {
  if (!checks_for_anomalies()) return;
  this_thread.site_file = file;
  this_thread.site_line = line;
}

bool has_nan(std::span<bp_tensor* const> tensors) {
  bool found = false;
  for (const bp_tensor* handle : tensors) {
    const TensorImpl* tensor = impl(handle);
    if (tensor == nullptr || !can_have_gradient(tensor->type())) continue;
    for_each_element(*tensor, [&](auto value) { found |= std::isnan(value); });
  }
  return found;
}

void note_call_site(Node& node) { extras_of(node).site = current_site(); }

std::string where_called() { return this_thread.site_file != nullptr ? "; it was called at " + current_site() : ""; }

void check_for_new_nan(std::span<bp_tensor* const> inputs, std::span<bp_tensor* const> outputs) {
  // The outputs come first, so that reading one row of a large input costs only that row.
  if (has_nan(outputs) && !has_nan(inputs)) fail("its result has a NaN, and its inputs have none", where_called());
}

void fail_with_anomaly(Node& node, std::size_t input) {
  const std::string& site = extras_of(node).site;
  fail("the gradient of ", node.op->input_name(node.args, input), " has a NaN, and the upstream gradient has none; ",
       site.empty() ? "run the forward under DetectAnomalies too, to learn where it was called"
                    : "the forward was called at ",
       site);
}

}  // namespace backplane::core
