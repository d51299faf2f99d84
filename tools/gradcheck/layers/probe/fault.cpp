#include "probe/fault.hpp"

#include <algorithm>
#include <new>

namespace backplane::gradcheck {

void throw_fault(Fault fault) {
  throw std::move(fault);  // NOLINT(*-throw-by-value-catch-by-reference)
}

bool is_graver(const Fault& a, const Fault& b) {
  using enum FaultKind;
  static constexpr std::array by_gravity{crash,      hang,         overrun,     unwritten, mutation,
                                         error,      hidden_state, nonlinear,   reference, mismatch,
                                         not_finite, inconsistent, subgradient, leak};
  const auto rank = [](const Fault& fault) {
    return std::tuple{fault.order, fault.is_slight, std::ranges::find(by_gravity, fault.kind)};
  };
  return rank(a) < rank(b);
}

ErrorKind kind_of(const std::exception& error) {
  if (const auto* ours = dynamic_cast<const Error*>(&error)) return ours->kind();
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? ErrorKind::out_of_memory : ErrorKind::refused_input;
}

bool aborts_check(const std::exception& error) {
  const ErrorKind kind = kind_of(error);
  return kind == ErrorKind::out_of_memory || kind == ErrorKind::interrupted;
}

void rethrow_unless_refusal(const std::exception& error) {
  if (aborts_check(error)) throw;
  if (kind_of(error) == ErrorKind::broken_contract) report_fault(FaultKind::error, "forward", error.what(), '.');
}

}  // namespace backplane::gradcheck
