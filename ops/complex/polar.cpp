// Complex numbers by length and angle.
#include <backplane/ops.hpp>

#include "kernels/family.hpp"

namespace backplane::kernels {
namespace {

struct Angle : Function<Angle> {
  static constexpr auto signature = "angle(Tensor x) -> Tensor";
  static constexpr auto description = "The angle to the positive real axis, from -pi to pi. Its gradient at 0 is 0";
  static constexpr Traits traits{.dtypes = gradient_dtypes, .strided = true};

  static Tensor compose(const Tensor& x) { return is_complex(x.dtype()) ? atan2(imag(x), real(x)) : atan2(0, x); }
};

struct Polar : Function<Polar> {
  static constexpr auto signature = "polar(Tensor abs, Tensor angle) -> Tensor";
  static constexpr auto description = "The complex numbers that have these lengths and angles";
  static constexpr Traits traits{.strided = true};

  static Tensor compose(const Tensor& length, const Tensor& phase) {
    return make_complex(length * cos(phase), length * sin(phase));
  }
};

const Registered<Angle, Polar> polar_forms;

}  // namespace
}  // namespace backplane::kernels
