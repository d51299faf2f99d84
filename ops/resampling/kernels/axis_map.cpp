#include "resampling/kernels/axis_map.hpp"

#include <backplane/kernels/pack.hpp>
#include <boost/container/static_vector.hpp>
#include <numeric>

#include "kernels/lines.hpp"
#include "kernels/round_up.hpp"
#include "kernels/transposed_copy.hpp"
#include "nn/kernels/buffers.hpp"

namespace backplane::kernels {
namespace {

/// One map, applied to the middle dim of [outer, inputs, inner].
template <class T>
class AxisPass {
 public:
  /// `plane` is the shape of the dims that are resized, as this pass finds them.
  AxisPass(const AxisMap& map, Lines plane)
      : plane_(plane),
        outputs_(map.outputs),
        starts_(map.starts.data<int64_t>()),
        sources_(map.sources.data<int64_t>()),
        weights_({map.tap_count()}) {
    std::copy_n(map.weights.data<double>(), map.tap_count(), weights_.data());
  }

  int64_t output_area() const { return plane_.outer * outputs_ * plane_.inner; }

  void run(const T* x, T* y, int64_t planes) const {
    const int64_t outer = planes * plane_.outer;
    const int64_t inner = plane_.inner;
    if (inner < Pack::lanes && outer >= 4) return run_transposed(x, y, outer);
    parallel_for(outer * outputs_, grain_for(inner * (starts_[outputs_] / outputs_ + 1)),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t item = begin / outputs_; item * outputs_ < end; ++item) {
                     const int64_t first = item * outputs_;
                     combine_rows(x + item * plane_.length * inner, y + first * inner, inner,
                                  std::max<int64_t>(begin - first, 0), std::min(end - first, outputs_));
                   }
                 });
  }

 private:
  using Pack = simd::Pack<T>;

  /// Rows that cannot fill a pack, as on the last axis: several items are transposed, so that each lane takes one.
  void run_transposed(const T* x, T* y, int64_t outer) const {
    const int64_t block = std::max<int64_t>(2 * Pack::lanes, 8);
    const int64_t x_length = plane_.length * plane_.inner;
    const int64_t y_length = outputs_ * plane_.inner;
    parallel_for(divide_up(outer, block), grain_for(block * (x_length + y_length)), [&](int64_t begin, int64_t end) {
      const Workspace<T> from({x_length, std::min(block, outer)});
      const Workspace<T> to({y_length, std::min(block, outer)});
      for (int64_t item = begin * block; item < std::min(end * block, outer); item += block) {
        const int64_t count = std::min(block, outer - item);
        copy_transposed(from.data(), count, x + item * x_length, x_length, count, x_length);
        combine_rows(from.data(), to.data(), plane_.inner * count, 0, outputs_);
        copy_transposed(y + item * y_length, y_length, to.data(), count, y_length, count);
      }
    });
  }

  /// Writes the rows [begin, end) of y. Rows are `width` long.
  HWY_NOINLINE void combine_rows(const T* x, T* y, int64_t width, int64_t begin, int64_t end) const {
    const int64_t* sources = sources_;
    const T* weights = weights_.data();
    for (int64_t row = begin; row < end; ++row) {
      const int64_t first = starts_[row];
      const int64_t last = starts_[row + 1];
      T* out = y + row * width;
      if (first == last) {
        std::fill_n(out, width, 0);
        continue;
      }
      const auto combine = [&]<std::size_t Packs>(int64_t column) __attribute__((always_inline)) {
        std::array<Pack, Packs> sums;
        const auto term = [&](int64_t tap, std::size_t i) {
          return Pack::load(x + sources[tap] * width + column + i * Pack::lanes);
        };
#pragma GCC unroll 4
        for (std::size_t i = 0; i < Packs; ++i) sums[i] = term(first, i) * weights[first];
        for (int64_t tap = first + 1; tap < last; ++tap) {
#pragma GCC unroll 4
          for (std::size_t i = 0; i < Packs; ++i) sums[i] = mul_add(term(tap, i), weights[tap], sums[i]);
        }
#pragma GCC unroll 4
        for (std::size_t i = 0; i < Packs; ++i) sums[i].store(out + column + i * Pack::lanes);
      };
      int64_t column = 0;
      for (; column + 4 * Pack::lanes <= width; column += 4 * Pack::lanes) combine.template operator()<4>(column);
      for (; column + 2 * Pack::lanes <= width; column += 2 * Pack::lanes) combine.template operator()<2>(column);
      if (width >= Pack::lanes) {
        // The last pack overlaps the one before it.
        for (; column < width; column += Pack::lanes)
          combine.template operator()<1>(std::min(column, width - Pack::lanes));
      }
      for (; column < width; ++column) {
        T sum = x[sources[first] * width + column] * weights[first];
        for (int64_t tap = first + 1; tap < last; ++tap) sum += x[sources[tap] * width + column] * weights[tap];
        out[column] = sum;
      }
    }
  }

  Lines plane_;
  int64_t outputs_;
  const int64_t* starts_;
  const int64_t* sources_;
  Workspace<T> weights_;
};

template <class T>
using AxisPasses = boost::container::static_vector<AxisPass<T>, 3>;

/// Axes shrink first and grow last, so that little lies in between. The last axis costs most, and gets the fewest rows.
template <class T>
AxisPasses<T> passes_in_order(std::span<const std::optional<AxisMap>> maps, Shape plane) {
  AxisPasses<T> passes;
  const auto add_if = [&](int64_t dim, bool shrinks) {
    if (!maps[dim] || (maps[dim]->outputs < maps[dim]->inputs) != shrinks) return;
    passes.emplace_back(*maps[dim], Lines::along(plane, dim));
    plane[dim] = maps[dim]->outputs;
  };
  for (int64_t dim = 0; dim < plane.rank(); ++dim) add_if(dim, true);
  for (int64_t dim = plane.rank() - 1; dim >= 0; --dim) add_if(dim, false);
  return passes;
}

template <class T>
void run_passes(const AxisPasses<T>& passes, const T* x, int64_t x_area, T* y, int64_t planes) {
  if (passes.size() == 1) return passes[0].run(x, y, planes);
  // A group of planes goes through all the passes while it is in the cache.
  constexpr int64_t group_elements = 1 << 15;
  const int64_t y_area = passes.back().output_area();
  const int64_t area = std::max(x_area, y_area);
  const int64_t group = std::clamp<int64_t>(group_elements / area, 1, planes);
  // A few large planes cannot be dealt out evenly, so there each pass shares its own work among the threads.
  const bool shares_planes = planes >= 8 * threads() || area < 4 * group_elements;
  parallel_for(planes, shares_planes ? grain_for(area) : planes, [&](int64_t begin, int64_t end) {
    boost::container::static_vector<Workspace<T>, 2> between;
    for (std::size_t i = 0; i + 1 < passes.size(); ++i) between.emplace_back(Dims{group, passes[i].output_area()});
    for (int64_t plane = begin; plane < end; plane += group) {
      for (std::size_t i = 0; i < passes.size(); ++i) {
        passes[i].run(i == 0 ? x + plane * x_area : between[i - 1].data(),
                      i < between.size() ? between[i].data() : y + plane * y_area, std::min(group, end - plane));
      }
    }
  });
}

}  // namespace

AxisMap AxisMap::transposed() const {
  const int64_t taps = tap_count();
  const AxisMap result{outputs, inputs, zeros({inputs + 1}, int64), empty({taps}, int64), empty({taps}, float64)};
  const auto* old_starts = starts.data<int64_t>();
  const auto* old_sources = sources.data<int64_t>();
  const auto* old_weights = weights.data<double>();
  auto* new_starts = result.starts.mutable_data<int64_t>();
  auto* new_sources = result.sources.mutable_data<int64_t>();
  auto* new_weights = result.weights.mutable_data<double>();
  // A counting sort. Each row is filled from its end, which leaves its counter at its start.
  for (int64_t tap = 0; tap < taps; ++tap) ++new_starts[old_sources[tap]];
  std::partial_sum(new_starts, new_starts + inputs + 1, new_starts);
  for (int64_t output = outputs - 1; output >= 0; --output) {
    for (int64_t tap = old_starts[output + 1] - 1; tap >= old_starts[output]; --tap) {
      const int64_t place = --new_starts[old_sources[tap]];
      new_sources[place] = output;
      new_weights[place] = old_weights[tap];
    }
  }
  return result;
}

void apply_axis_maps(std::span<const std::optional<AxisMap>> maps, const Tensor& x, const Tensor& y) {
  const Dims plane = x.shape().last(std::ssize(maps));
  dispatch_floating(x.dtype(), [&]<class T> {
    const AxisPasses<T> passes = passes_in_order<T>(maps, plane);
    if (passes.empty()) {
      std::copy_n(x.data<T>(), x.numel(), y.mutable_data<T>());
    } else {
      run_passes(passes, x.data<T>(), plane.product(), y.mutable_data<T>(), x.numel() / plane.product());
    }
  });
}

}  // namespace backplane::kernels
