// Trading channels for resolution, and back.
#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "kernels/family.hpp"

namespace backplane::kernels {
namespace {

void require_shuffle_arguments(const Tensor& x, const char* name, int64_t factor) {
  require(x.rank() >= 3, "x must be [..., channels, height, width], but is ", x.shape());
  require(factor > 0 && factor < (int64_t{1} << 31), name, " must be positive and below 2^31, but is ", factor);
}

/// x as a stack of `split`, with those dims permuted, and then with `image` in place of its last three dims.
Tensor shuffled(const Tensor& x, Dims split, Dims order, Dims image) {
  Shape shape = x.shape().first(x.rank() - 3);
  shape.append(image);
  if (x.numel() == 0) return reshape(x, shape);
  Shape stack{-1};
  stack.append(split);
  return reshape(permute(reshape(x, stack), order).clone(), shape);
}

struct PixelShuffle : Function<PixelShuffle> {
  static constexpr auto signature = "pixel_shuffle(Tensor x, int upscale_factor) -> Tensor";
  static constexpr auto description = "[..., c * r * r, h, w] rearranged to [..., c, h * r, w * r]";
  static constexpr Traits traits{.dtypes = known_dtypes, .strided = true};

  static Tensor compose(const Tensor& x, int64_t factor) {
    require_shuffle_arguments(x, "upscale_factor", factor);
    require(x.size(-3) % (factor * factor) == 0, "the channels of x, which is ", x.shape(),
            ", must be a multiple of the square of upscale_factor, ", factor * factor);
    const auto scaled = [&](int64_t dim) { return Dims{x.size(dim), factor}.product(); };
    return shuffled(x, {factor, factor, x.size(-2), x.size(-1)}, {0, 3, 1, 4, 2},
                    {x.size(-3) / (factor * factor), scaled(-2), scaled(-1)});
  }
};

struct PixelUnshuffle : Function<PixelUnshuffle> {
  static constexpr auto signature = "pixel_unshuffle(Tensor x, int downscale_factor) -> Tensor";
  static constexpr auto description = "[..., c, h * r, w * r] rearranged to [..., c * r * r, h, w]";
  static constexpr Traits traits{.dtypes = known_dtypes, .strided = true};

  static Tensor compose(const Tensor& x, int64_t factor) {
    require_shuffle_arguments(x, "downscale_factor", factor);
    require(x.size(-2) % factor == 0 && x.size(-1) % factor == 0, "the height and width of x, which is ", x.shape(),
            ", must be multiples of downscale_factor, ", factor);
    const int64_t height = x.size(-2) / factor;
    const int64_t width = x.size(-1) / factor;
    return shuffled(x, {height, factor, width, factor}, {0, 2, 4, 1, 3},
                    {Dims{x.size(-3), factor, factor}.product(), height, width});
  }
};

const Registered<PixelShuffle, PixelUnshuffle> pixel_shuffles;

}  // namespace
}  // namespace backplane::kernels
