#include "formats/expected.hpp"

#include "formats/json.hpp"
#include "probe/inspect.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

/// An element matches within atol + rtol |want|. The defaults allow for another order of summation and another libm.
struct Tolerance {
  double rtol;
  double atol;
};
constexpr Tolerance float32_tolerance{1e-4, 1e-5};
constexpr Tolerance float64_tolerance{1e-9, 1e-11};

void require_match(const Tensor& got, const Tensor& want, const std::string& name, const Json& json) {
  if (got.dtype() != want.dtype() || got.shape() != want.shape()) {
    report_fault(FaultKind::reference, name, "The ", name, " is ", got.dtype(), ' ', got.shape(), ", but should be ",
                 want.dtype(), ' ', want.shape(), '.');
  }
  const Tolerance usual = real_dtype(got.dtype()) == float32 ? float32_tolerance : float64_tolerance;
  const double rtol = json.value("rtol", usual.rtol);
  const double atol = json.value("atol", usual.atol);
  const Tensor dense = got.detach().contiguous();
  visit_reals(dense, [&]<class T>(std::span<const T> values) {
    const auto* wanted = static_cast<const T*>(want.raw_data());
    // A part of a complex number is only as accurate as the whole.
    const auto size_of = [&](int64_t i) {
      const double other = is_complex(got.dtype()) ? static_cast<double>(wanted[i ^ 1]) : 0;
      return std::hypot(static_cast<double>(wanted[i]), std::isfinite(other) ? other : 0);
    };
    const auto differs = [&](int64_t i) {
      if constexpr (std::is_floating_point_v<T>) {
        const double target = wanted[i];
        if (std::isnan(target)) return !std::isnan(values[i]);
        if (std::isfinite(target)) return !(std::abs(values[i] - target) <= atol + rtol * size_of(i));
      }
      return values[i] != wanted[i];
    };
    int64_t wrong = 0;
    int64_t first = 0;
    for (int64_t i = std::ssize(values) - 1; i >= 0; --i) {
      if (!differs(i)) continue;
      ++wrong;
      first = i;
    }
    if (wrong == 0) return;
    report_fault(FaultKind::reference, name, "The ", real_text(name, got.shape(), got.dtype(), first), " is ",
                 values[first], ", but should be ", wanted[first], ". ", wrong, " of ", values.size(),
                 is_complex(got.dtype()) ? " parts differ." : " elements differ.");
  });
}

struct ExpectedGradient {
  std::string name;
  Tensor leaf;
  Tensor gradient;
};

/// Makes leaves of the inputs whose gradients the case gives.
std::vector<ExpectedGradient> expected_gradients(Call& call, const Json& json) {
  std::vector<ExpectedGradient> expected;
  const Json grads = json.value("grads", Json::object());
  for (const auto& [name, given] : grads.items()) {
    const std::size_t parameter = call.op.position_of(name);
    std::size_t items = 0;
    for (const TensorSlot& slot : tensors_of(call)) {
      if (slot.parameter != parameter) continue;
      require(++items <= (given.is_array() ? given.size() : 1), "grads.", name, " has too few tensors");
      const Json& each = given.is_array() ? given[slot.item] : given;
      if (each.is_null()) continue;
      Tensor gradient = tensor_from_json(each, "grads." + slot.name);
      // A list may mix dtypes, and its integers get no gradient.
      if (can_have_gradient(slot.tensor->dtype()))
        expected.push_back({slot.name, slot.tensor->requires_grad(true), std::move(gradient)});
    }
    require(items == (given.is_array() ? given.size() : 1), "grads.", name, " has more tensors than args.", name);
  }
  return expected;
}

void require_gradients(const std::vector<Tensor>& outputs, const std::vector<ExpectedGradient>& expected,
                       const Json& json) {
  const Json& upstream = json["grad_outputs"];
  if (upstream.size() != outputs.size())
    report_fault(FaultKind::reference, "outputs", "There are ", outputs.size(), " outputs, but ", upstream.size(),
                 " grad_outputs.");
  std::vector<Tensor> roots;
  std::vector<Tensor> seeds;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (upstream[i].is_null() || !outputs[i].requires_grad()) continue;
    roots.push_back(outputs[i]);
    seeds.push_back(tensor_from_json(upstream[i], message("grad_outputs[", i, ']')));
  }
  std::vector<Tensor> leaves;
  leaves.reserve(expected.size());
  for (const ExpectedGradient& each : expected) leaves.push_back(each.leaf);
  std::vector<Tensor> grads;
  try {
    const WatchedCall watched("backward");
    grads = grad(roots, leaves, seeds, {.allow_unused = true});
  } catch (const Error& error) {
    if (aborts_check(error)) throw;
    report_fault(FaultKind::reference, "backward", "The backward fails: ", error.what());
  }
  for (std::size_t i = 0; i < grads.size(); ++i) {
    require_written(grads[i], "gradient of " + expected[i].name, "backward");
    require_match(grads[i], expected[i].gradient, "gradient of " + expected[i].name, json);
  }
}

void require_expected_results(Call call, const Json& json) {
  const bool must_refuse = json.value("error", false);
  const std::vector<ExpectedGradient> gradients = expected_gradients(call, json);
  std::vector<Tensor> outputs;
  try {
    outputs = run(call);
  } catch (const Error& error) {
    rethrow_unless_refusal(error);
    if (must_refuse) return;
    report_fault(FaultKind::reference, "forward", "The forward refuses the case: ", error.what());
  }
  if (must_refuse) report_fault(FaultKind::reference, "forward", "The forward takes a case that it should refuse.");
  if (json.contains("outputs")) {
    const Json& wanted = json["outputs"];
    if (wanted.size() != outputs.size())
      report_fault(FaultKind::reference, "outputs", "There are ", outputs.size(), " outputs, but should be ",
                   wanted.size(), '.');
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::string name = outputs.size() == 1 ? "output" : message("output", i);
      require_written(outputs[i], name, "forward");
      require_match(outputs[i], tensor_from_json(wanted[i], message("outputs[", i, ']')), name, json);
    }
  }
  if (!gradients.empty()) require_gradients(outputs, gradients, json);
}

}  // namespace

std::optional<Fault> check_expected_results(const Call& call, const ReferenceCase& reference) {
  try {
    require_expected_results(call, Json::parse(reference.line));
    require_no_freed_overrun("operator");
    return std::nullopt;
  } catch (Fault& fault) {
    return std::move(fault);
  }
}

}  // namespace backplane::gradcheck
