#include "support/expect.hpp"

#include <cmath>

namespace backplane::testing {
namespace {

template <class... Parts>
Verdict refuted(const Parts&... parts) {
  Verdict verdict(false);
  verdict.message() << message(parts...);
  return verdict;
}

}  // namespace

Verdict is_close(const Tensor& got, const Tensor& want, double rtol, double atol) {
  if (!got.defined()) return refuted("the tensor is undefined");
  if (got.shape() != want.shape() || got.dtype() != want.dtype()) {
    return refuted("got ", got.dtype(), ' ', got.shape(), ", want ", want.dtype(), ' ', want.shape());
  }
  if (is_complex(got.dtype())) return is_close(view_as_real(got.detach()), view_as_real(want.detach()), rtol, atol);
  if (!is_floating(got.dtype())) {
    if (got.to_vector<int64_t>() == want.to_vector<int64_t>()) return true;
    return refuted("got ", to_string(got), ", want ", to_string(want));
  }
  const std::vector<double> values = got.detach().to_vector();
  const std::vector<double> wanted = want.detach().to_vector();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] == wanted[i] || (std::isnan(values[i]) && std::isnan(wanted[i]))) continue;
    if (std::isfinite(wanted[i]) && std::abs(values[i] - wanted[i]) <= atol + rtol * std::abs(wanted[i])) continue;
    return refuted("element ", i, " is ", values[i], ", want ", wanted[i], ", in ", to_string(got));
  }
  return true;
}

Verdict is_close(const Tensor& got, const NestedList& want, double rtol, double atol) {
  if (!got.defined()) return refuted("the tensor is undefined");
  return is_close(got, tensor(want, got.dtype()), rtol, atol);
}

Verdict fails_with(const std::function<void()>& action, std::initializer_list<std::string_view> parts) {
  try {
    action();
  } catch (const Error& error) {
    for (const std::string_view part : parts) {
      if (std::string_view(error.what()).find(part) == std::string_view::npos) {
        return refuted('"', error.what(), "\" lacks \"", part, '"');
      }
    }
    return true;
  }
  return refuted("nothing was thrown");
}

Verdict fails_as(const std::function<void()>& action, ErrorKind kind) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind) return true;
    return refuted('"', error.what(), "\" is of kind ", static_cast<int>(error.kind()));
  }
  return refuted("nothing was thrown");
}

Tensor leaf(const NestedList& values) { return tensor(values, float64).requires_grad(true); }

}  // namespace backplane::testing
