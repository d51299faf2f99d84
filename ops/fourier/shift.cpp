#include <backplane/ops/shape.hpp>

#include "kernels/family.hpp"

namespace backplane::kernels {
namespace {

/// Rolls each dim by half its size, rounded down, in the direction of `Sign`.
template <class Op, int Sign>
struct HalfRoll : Function<Op> {
  static constexpr Traits traits{.dtypes = known_dtypes, .strided = true};

  static Tensor compose(const Tensor& x, std::optional<Dims> dim) {
    std::vector<int64_t> dims;
    std::vector<int64_t> shifts;
    for (int64_t i = 0; i < (dim ? dim->rank() : x.rank()); ++i) {
      dims.push_back(dim ? (*dim)[i] : i);
      shifts.push_back(Sign * (x.size(dims.back()) / 2));
    }
    require(!dims.empty(), "there must be a dim to shift, and x is ", x.shape());
    return roll(x, shifts, dims);
  }
};

struct Fftshift : HalfRoll<Fftshift, 1> {
  static constexpr auto signature = "fftshift(Tensor x, int[]? dim=None) -> Tensor";
  static constexpr auto description = "A spectrum with frequency 0 moved to the middle of these dims, or of all";
};

struct Ifftshift : HalfRoll<Ifftshift, -1> {
  static constexpr auto signature = "ifftshift(Tensor x, int[]? dim=None) -> Tensor";
  static constexpr auto description = "The inverse of fftshift, from which it differs for odd sizes";
};

const Registered<Fftshift, Ifftshift> spectrum_shifts;

}  // namespace
}  // namespace backplane::kernels
