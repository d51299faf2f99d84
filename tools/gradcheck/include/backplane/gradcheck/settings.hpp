// What a check can be told about a function, and how hard it is to try.
#pragma once

#include <string>

namespace backplane::gradcheck {

enum class Effort { quick, normal, deep };

/// A precision in which a function may compute, whatever the dtype of its tensors.
enum class NumberFormat { float64, float32, float16, bfloat16 };

/// The checks beside finite differences. docs/gradcheck-method.md describes them.
struct GuardSet {
  /// Buffers that are never written, or overrun. It replaces the process's allocator.
  bool memory = true;
  /// Tensors that nothing releases. It needs `memory`.
  bool leaks = true;
  /// Loops that are split among threads. It changes the process's thread count.
  bool threads = true;
  bool mutation = true;
  bool hidden_state = true;
  bool linearity = true;
  /// Only some inputs need gradients.
  bool subsets = true;
  /// Inputs and upstream gradients that are transposed, stepped, reversed or broadcast.
  bool views = true;
  /// One tensor as two arguments.
  bool repeated_tensor = true;
  /// Recycled buffers and partial gradients.
  bool memory_reuse = true;
  /// The differentiable backward against the fast one, and float32 against float64.
  bool alternatives = true;
};

/// Departures from the usual rules that a function makes on purpose. Each is accepted by giving a reason, which the
/// report repeats.
struct Conventions {
  /// The gradient may be NaN or infinite at a kink, and at the end of a closed range.
  std::string nan_at_kink{};
  /// It may be any finite value there.
  std::string any_value_at_kink{};
  /// A relative error up to `rtol` is no fault.
  std::string looser_tolerance{};
  double rtol = 0;
};

}  // namespace backplane::gradcheck
