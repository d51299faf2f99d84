// What the method checks: any function of tensors, at one point.
#pragma once

#include <backplane/gradcheck.hpp>
#include <cmath>
#include <string>
#include <vector>

namespace backplane::gradcheck {

using Vector = std::vector<double>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Input {
  std::string name;
  /// Dense, and never passed to the function.
  Tensor value;
  /// Whether its gradient is checked.
  bool varied = false;
  /// One for all elements, or one for each.
  std::vector<Range> ranges{Range{}};
};

enum class Lending : bool { borrowed, expiring };

struct Problem {
  /// It may recycle the memory of expiring inputs.
  std::function<std::vector<Tensor>(const std::vector<Tensor>&, Lending)> function;
  std::vector<Input> inputs;
  /// For the first outputs; any further ones are unnamed, and have gradients if they are floating.
  std::vector<std::string> output_names;
  std::vector<bool> constant_outputs;
  /// False if the core makes everything dense before the function sees it.
  bool sees_strides = true;
  bool claims_second_order = true;
  /// An input must keep a structure, such as full rank, which repeating its values would destroy.
  bool is_structured = false;
};

/// Thrown from wherever a fault shows.
struct Fault {
  Finding finding;
};

template <class... Parts>
[[noreturn]] void report(const char* kind, const std::string& subject, const Parts&... parts) {
  Fault fault;
  fault.finding.kind = kind;
  fault.finding.subject = subject;
  fault.finding.message = message(parts...);
  throw std::move(fault);  // NOLINT(*-throw-by-value-catch-by-reference)
}

/// A forward's error is a refusal of its arguments, unless the core has found the forward at fault.
inline void report_if_at_fault(const std::exception& error) {
  if (std::string_view(error.what()).find(": breaks its contract: ") != std::string_view::npos)
    report("error", "forward", error.what(), '.');
}

struct Precision {
  double epsilon;
  /// A difference below this share of a derivative is never a fault.
  double rtol;
  double smallest;
  double largest;

  static Precision of(DType dtype) {
    return dispatch_floating(dtype, []<class T> {
      using Limits = std::numeric_limits<T>;
      return Precision{Limits::epsilon(), std::is_same_v<T, float> ? 1e-3 : 1e-7, Limits::min(), Limits::max()};
    });
  }
};

inline double rounded(double value, DType dtype) { return dtype == float32 ? static_cast<float>(value) : value; }

inline double between(Generator& random, double low, double high) { return low + (high - low) * random.uniform(); }
inline double random_sign(Generator& random) { return random.below(2) == 0 ? -1 : 1; }

/// The largest finite magnitude.
inline double largest_of(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

/// Told of every call of the function or its backward, so that another process can time them.
class CallWatcher {
 public:
  virtual void enter(const char* phase) = 0;
  virtual void leave() = 0;

  static inline CallWatcher* current = nullptr;

 protected:
  ~CallWatcher() = default;
};

class WatchedCall {
 public:
  explicit WatchedCall(const char* phase) {
    if (CallWatcher::current != nullptr) CallWatcher::current->enter(phase);
  }
  WatchedCall(const WatchedCall&) = delete;
  WatchedCall& operator=(const WatchedCall&) = delete;
  ~WatchedCall() {
    if (CallWatcher::current != nullptr) CallWatcher::current->leave();
  }
};

}  // namespace backplane::gradcheck
