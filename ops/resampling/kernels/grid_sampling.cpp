#include "resampling/kernels/grid_sampling.hpp"

#include <backplane/parallel.hpp>
#include <new>

#include "kernels/round_up.hpp"
#include "kernels/thread_scratch.hpp"
#include "resampling/kernels/grid_loops.hpp"

namespace backplane::kernels {
namespace {

/// `Layout` is ChannelRows or ChannelPacks.
template <class T, class Layout>
struct GridSampler {
  using Taps = GridTaps<T>;

  GridSampling sampling;
  const T* x;
  const T* grid;

  int64_t image_size() const { return sampling.channels * sampling.area(); }
  int64_t result_size() const { return sampling.channels * sampling.points; }
  int64_t point_work() const { return sampling.side * sampling.side * (sampling.channels + 4); }
  Layout image_layout(bool is_used = true) const {
    return {sampling.channels, is_used ? sampling.area() : 0, sampling.area()};
  }

  /// The threads take whole images if there are enough to deal out evenly. Otherwise they share each image's points.
  int64_t image_grain(bool can_share_points) const {
    const bool is_even = sampling.images % threads() == 0 || sampling.images >= 8 * threads();
    const int64_t work = std::min(sampling.points, default_grain) * point_work();
    return can_share_points && !is_even && work >= 4 * default_grain ? sampling.images : grain_for(work);
  }

  /// Calls visit(taps, a layout for the block's points, the first point).
  template <class Visit>
  void for_each_block(int64_t image, bool with_slopes, bool in_parallel, const Visit& visit) const {
    const auto run = [&](int64_t begin, int64_t end) {
      static_assert(sizeof(Taps) <= thread_scratch_bytes);
      Taps& taps = *new (thread_scratch()) Taps(sampling);
      const Layout layout(sampling.channels, std::min(Taps::block, sampling.points), sampling.points);
      for (int64_t first = begin * Taps::block; first < std::min(end * Taps::block, sampling.points);
           first += Taps::block) {
        const int64_t points = std::min(Taps::block, sampling.points - first);
        taps.place(grid + (image * sampling.points + first) * sampling.axes, points, with_slopes);
        visit(taps, layout, first);
      }
    };
    const int64_t blocks = divide_up(sampling.points, Taps::block);
    in_parallel ? parallel_for(blocks, grain_for(Taps::block * point_work()), run) : run(0, blocks);
  }

  void sample(T* y) const {
    parallel_for(sampling.images, image_grain(true), [&](int64_t begin, int64_t end) {
      const Layout of_image = image_layout();
      for (int64_t image = begin; image < end; ++image) {
        const T* pixels = of_image.read(x + image * image_size(), sampling.area());
        for_each_block(image, false, true, [&](const Taps& taps, const Layout& layout, int64_t first) {
          layout.sample(taps, pixels, y + image * result_size() + first);
        });
      }
    });
  }

  /// Either result may be null.
  void differentiate(const T* grad, T* of_x, T* of_grid) const {
    // Any two points may add to the same pixel, so one thread takes all those of an image.
    const bool shares_points = of_x == nullptr;
    parallel_for(sampling.images, image_grain(shares_points), [&](int64_t begin, int64_t end) {
      const Layout of_image = image_layout(of_grid != nullptr);
      const Layout of_sums = image_layout(of_x != nullptr);
      for (int64_t image = begin; image < end; ++image) {
        const T* pixels = of_grid != nullptr ? of_image.read(x + image * image_size(), sampling.area()) : nullptr;
        const auto run = [&](T* sums) {
          const auto visit = [&](Taps& taps, const Layout& layout, int64_t first) {
            const T* upstream = layout.read(grad + image * result_size() + first, taps.points());
            if (of_x != nullptr) layout.scatter(taps, upstream, sums);
            if (of_grid == nullptr) return;
            layout.differentiate_weights(taps, upstream, pixels);
            taps.store_grid_gradient(of_grid + (image * sampling.points + first) * sampling.axes);
          };
          for_each_block(image, of_grid != nullptr, shares_points, visit);
        };
        of_x != nullptr ? of_sums.accumulate(of_x + image * image_size(), sampling.area(), run) : run(nullptr);
      }
    });
  }
};

/// Calls use.operator()<T>(sampler). Packs of channels pay if they are not mostly padding, and if there are enough
/// points to make up for copying the image.
template <class Use>
void with_grid_sampler(const GridSampling& sampling, const Tensor& x, const Tensor& grid, const Use& use) {
  dispatch_floating(grid.dtype(), [&]<class T> {
    const auto with = [&]<class Layout>() {
      use.template operator()<T>(GridSampler<T, Layout>{sampling, data_or_null<T>(x), grid.data<T>()});
    };
    constexpr std::size_t lanes = simd::Pack<T>::lanes;
    if (lanes == 1 || sampling.channels < 3 ||
        sampling.points < sampling.area() / (2 * sampling.side * sampling.side)) {
      with.template operator()<ChannelRows<T>>();
    } else if (sampling.channels <= 4) {
      with.template operator()<ChannelPacks<T, std::min<std::size_t>(4, lanes)>>();
    } else {
      with.template operator()<ChannelPacks<T, lanes>>();
    }
  });
}

}  // namespace

void sample_at_grid(const GridSampling& sampling, const Tensor& x, const Tensor& grid, const Tensor& y) {
  with_grid_sampler(sampling, x, grid, [&]<class T>(const auto& sampler) { sampler.sample(y.mutable_data<T>()); });
}

void differentiate_grid_sampling(const GridSampling& sampling, const Tensor& x, const Tensor& grid, const Tensor& grad,
                                 const Tensor& of_x, const Tensor& of_grid) {
  with_grid_sampler(sampling, x, grid, [&]<class T>(const auto& sampler) {
    sampler.differentiate(grad.data<T>(), mutable_data_or_null<T>(of_x), mutable_data_or_null<T>(of_grid));
  });
}

}  // namespace backplane::kernels
