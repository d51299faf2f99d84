#include "graph/default_float32.hpp"

#include <bit>
#include <cmath>

#include "graph/anomaly.hpp"
#include "operators/arguments.hpp"
#include "tensor/kernels.hpp"

namespace backplane::core {
namespace {

using Precision = Storage::Precision;

/// Rounding nearly always leaves a 1 among the last bits, and halves, quarters and the like leave none.
bool seems_rounded(float value) {
  constexpr uint32_t last_bits = 0x3F;
  constexpr float max_exact_integer = 0x1p24F;
  if (!std::isfinite(value)) return false;
  if (value == std::trunc(value)) return std::abs(value) > max_exact_integer;
  return (std::bit_cast<uint32_t>(value) & last_bits) != 0;
}

bool has_lost_digits(const TensorImpl& tensor) {
  if (tensor.storage->precision == Precision::chosen) return false;
  bool found = tensor.storage->precision == Precision::by_default_and_rounded;
  for_each_element(tensor, [&](auto value) { found |= seems_rounded(static_cast<float>(value)); });
  return found;
}

bool has_dtype(std::span<bp_tensor* const> tensors, DType dtype) {
  return std::ranges::any_of(tensors,
                             [&](const bp_tensor* each) { return each != nullptr && impl(each)->type() == dtype; });
}

}  // namespace

void track_default_float32(const Implementation& op, std::span<const bp_value> given,
                           std::span<bp_tensor* const> inputs, std::span<bp_tensor* const> outputs) {
  const bool ran_in_float64 = has_dtype(inputs, float64);
  bool is_by_default = !ran_in_float64 && has_dtype(inputs, float32);
  bool is_rounded = false;
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (op.parameters[i].kind == BP_KIND_TENSOR && given[i].kind == BP_KIND_FLOAT)
      is_rounded |= std::isfinite(given[i].as.real) && static_cast<float>(given[i].as.real) != given[i].as.real;
    for (const bp_tensor* handle : tensors_of(given[i])) {
      const TensorImpl& tensor = *impl(handle);
      if (tensor.type() != float32) continue;
      if (ran_in_float64 && op.parameters[i].dtypes == 0 && has_lost_digits(tensor)) {
        fail(op.parameters[i].name, " was rounded to float32 before it met float64, because it was computed from ",
             "integers or bools; convert those with to(float64) first", where_called());
      }
      is_by_default &= tensor.storage->precision != Precision::chosen;
      is_rounded |= tensor.storage->precision == Precision::by_default_and_rounded;
    }
  }
  for (bp_tensor* output : is_by_default ? outputs : outputs.first(0)) {
    if (impl(output)->type() == float32)
      impl(output)->storage->precision = is_rounded ? Precision::by_default_and_rounded : Precision::by_default;
  }
}

}  // namespace backplane::core
