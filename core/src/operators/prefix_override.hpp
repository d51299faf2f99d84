// Overrides that were compiled before their operator gained parameters.
//
// Suppose that `f(Tensor x)` has become `f(Tensor x, int n=1)`. Its name then finds an adapter with the new signature,
// which sends f(x) and f(x, 1) to the old override, and f(x, 2) to the operator that it replaced. If `int n` has
// become `int|str n`, strings go to that operator in the same way, as do floating tensors if `Tensor<int64>` has
// become `Tensor<int64|float64>`.
#pragma once

#include <span>

#include "operators/implementation.hpp"

namespace backplane::core {

/// Whether the signature of `op` is that of `earlier`, but for any last parameters that have defaults, any
/// `|str`, and any dtypes that a `Tensor<...>` lacks.
bool can_override(const Implementation& op, const Implementation& earlier);

/// What the name finds once `op` overrides `earlier`: `op` itself if it has the same parameters, else an adapter.
Implementation& as_override(Implementation& op, const Implementation& earlier);

struct RoutedCall {
  const Implementation& op;
  std::span<const bp_value> args;
};

/// Where a call of an adapter goes.
RoutedCall route_call(const Implementation& adapter, std::span<const bp_value> args);

}  // namespace backplane::core
