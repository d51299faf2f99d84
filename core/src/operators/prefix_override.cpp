#include "operators/prefix_override.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "operators/arguments.hpp"

namespace backplane::core {
namespace {

/// In doubt it says no, which sends the call to the operator that knows the parameter.
bool is_default(const bp_value& value, const bp_value& fallback) {
  if (value.kind == BP_KIND_DEFAULT) return true;
  if (value.kind == BP_KIND_INT && fallback.kind == BP_KIND_FLOAT)
    return static_cast<double>(value.as.integer) == fallback.as.real;
  if (value.kind != fallback.kind) return false;
  if (value.kind == BP_KIND_NONE) return true;
  if (value.kind == BP_KIND_FLOAT)
    return std::bit_cast<uint64_t>(value.as.real) == std::bit_cast<uint64_t>(fallback.as.real);
  if (value.kind == BP_KIND_INT || value.kind == BP_KIND_BOOL) return value.as.integer == fallback.as.integer;
  const std::size_t bytes = value.count * (value.kind == BP_KIND_STRING ? 1 : sizeof(int64_t));
  return value.count == fallback.count &&
         (bytes == 0 || (value.as.string != nullptr && std::memcmp(value.as.string, fallback.as.string, bytes) == 0));
}

bool is_same_or_narrower(internal::Parameter own, const internal::Parameter& earlier) {
  own.or_string = own.or_string || earlier.or_string;
  // No dtypes at all would mean that the tensor is promoted, which is another thing.
  if (own.kind == BP_KIND_TENSOR && own.dtypes != 0) own.dtypes |= earlier.dtypes;
  return own == earlier;
}

/// Whether only the wider of two forms of a parameter takes the value.
bool needs_wider(const bp_value& value, const bp_parameter& narrow, const bp_parameter& wide) {
  if (value.kind == BP_KIND_STRING) return wide.or_string > narrow.or_string;
  if (wide.dtypes == narrow.dtypes) return false;
  if (is_number(value.kind)) return !DTypes(narrow.dtypes).contains(number_dtype(value.kind));
  return value.kind == BP_KIND_TENSOR && value.as.tensor != nullptr && (value.as.tensor->dtype & narrow.dtypes) == 0;
}

}  // namespace

bool can_override(const Implementation& op, const Implementation& earlier) {
  const auto& all = earlier.signature.parameters;
  const auto [unmatched, later] = std::ranges::mismatch(op.signature.parameters, all, is_same_or_narrower);
  const auto is_required = [](const internal::Parameter& each) {
    return std::holds_alternative<internal::NoDefault>(each.default_value);
  };
  return unmatched == op.signature.parameters.end() && std::none_of(later, all.end(), is_required) &&
         op.signature.results == earlier.signature.results;
}

Implementation& as_override(Implementation& op, const Implementation& earlier) {
  op.info.replaced = &earlier.own_slot;
  op.info.qualified_name = earlier.info.qualified_name;
  if (op.signature.parameters == earlier.signature.parameters) return op;

  bp_operator_def def = op.def;
  def.signature = earlier.signature_text.c_str();
  def.description = op.description.c_str();
  // The override's extensions know nothing of what the signature has gained.
  def.extension = nullptr;
  Implementation& adapter = define_operator(def);
  adapter.prefix_override = &op;
  // Only the general path of a call looks for an adapter.
  adapter.leading_tensors = 0;
  adapter.set_library(op.library);
  return as_override(adapter, earlier);
}

RoutedCall route_call(const Implementation& adapter, std::span<const bp_value> args) {
  const std::size_t known = adapter.prefix_override->parameters.size();
  const auto is_beyond_override = [&](std::size_t i) {
    if (i >= adapter.parameters.size()) return true;
    const bp_parameter& parameter = adapter.parameters[i];
    if (i >= known) return !is_default(args[i], parameter.default_value);
    return needs_wider(args[i], adapter.prefix_override->parameters[i], parameter);
  };
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (is_beyond_override(i)) return {adapter.info.replaced->get(), args};
  }
  return {*adapter.prefix_override, args.first(std::min(known, args.size()))};
}

}  // namespace backplane::core
