#include <backplane/create.hpp>
#include <backplane/signal.hpp>
#include <numbers>

#include "checks.hpp"

namespace backplane {
namespace {

void require_length_and_dtype(std::string_view who, int64_t length, DType dtype) {
  host::require_at_least(who, "the length", length, 0);
  require(can_have_gradient(dtype), who, ": the dtype must be floating or complex, but is ", dtype);
}

Tensor raised_cosine(int64_t length, bool periodic, double alpha, double beta) {
  const auto period = static_cast<double>(periodic ? length : length - 1);
  return detail::generate({length}, [&](int64_t i) {
    return length == 1 ? 1 : alpha - beta * std::cos(2 * std::numbers::pi * static_cast<double>(i) / period);
  });
}

/// Bins from `first_negative` on count back from n.
Tensor bin_frequencies(int64_t bins, int64_t first_negative, int64_t n, double d) {
  return detail::generate({bins}, [&](int64_t i) {
    return static_cast<double>(i < first_negative ? i : i - n) / (static_cast<double>(n) * d);
  });
}

}  // namespace

Tensor hamming_window(int64_t length, bool periodic, double alpha, double beta, DType dtype) {
  require_length_and_dtype("hamming_window", length, dtype);
  return raised_cosine(length, periodic, alpha, beta).to(dtype);
}

Tensor hann_window(int64_t length, bool periodic, DType dtype) {
  require_length_and_dtype("hann_window", length, dtype);
  return raised_cosine(length, periodic, 0.5, 0.5).to(dtype);
}

Tensor fftfreq(int64_t n, double d, DType dtype) {
  require_length_and_dtype("fftfreq", n, dtype);
  return bin_frequencies(n, n - n / 2, n, d).to(dtype);
}

Tensor rfftfreq(int64_t n, double d, DType dtype) {
  require_length_and_dtype("rfftfreq", n, dtype);
  return bin_frequencies(n / 2 + 1, n / 2 + 1, n, d).to(dtype);
}

}  // namespace backplane
