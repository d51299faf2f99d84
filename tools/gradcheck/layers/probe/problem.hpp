// What is checked: any function of tensors, at one point.
#pragma once

#include <backplane/gradcheck.hpp>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "probe/fault.hpp"

namespace backplane::gradcheck {

using Vector = std::vector<double>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Input {
  std::string name;
  /// Contiguous. The function only ever gets copies of it.
  Tensor value;
  /// Whether its gradient is checked.
  bool varied = false;
  /// The valid values: one range for all elements, or one for each.
  std::vector<Range> ranges{Range{}};
};

/// Whether the caller still needs the inputs (borrowed), or the function may reuse their memory (expiring).
enum class Ownership : bool { borrowed, expiring };

struct Problem {
  std::function<std::vector<Tensor>(const std::vector<Tensor>&, Ownership)> function;
  std::vector<Input> inputs;
  /// These two describe the first outputs. Any further output is unnamed, and is checked if it is floating.
  std::vector<std::string> output_names;
  std::vector<bool> constant_outputs;
  /// False if the core makes everything dense before the function sees it.
  bool sees_strides = true;
  bool claims_second_order = true;
  /// An input must keep a structure, such as full rank, which repeating its values would destroy.
  bool is_structured = false;
};

/// The limits of a floating dtype.
struct Precision {
  double epsilon;
  /// A relative error below this is never a fault.
  double rtol;
  /// The smallest normal number, and the largest finite one.
  double smallest;
  double largest;

  /// A little above the square root of epsilon, which is what is left of a formula that loses half of its digits.
  static constexpr double float32_rtol = 1e-3;
  static constexpr double float64_rtol = 1e-7;

  static Precision of(DType dtype) {
    return dispatch_floating(dtype, []<class T> {
      using Limits = std::numeric_limits<T>;
      return Precision{Limits::epsilon(), std::is_same_v<T, float> ? float32_rtol : float64_rtol, Limits::min(),
                       Limits::max()};
    });
  }
};

inline double rounded(double value, DType dtype) { return dtype == float32 ? static_cast<float>(value) : value; }

inline double between(Generator& random, double low, double high) { return low + (high - low) * random.uniform(); }
inline double random_sign(Generator& random) { return random.below(2) == 0 ? -1 : 1; }

inline double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}
inline double norm(std::span<const double> a) { return std::sqrt(dot(a, a)); }

/// The largest finite magnitude.
inline double largest_of(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

/// Is notified of every call of the function or its backward, so that another process can time them.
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
