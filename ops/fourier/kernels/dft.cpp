#include "fourier/kernels/dft.hpp"

#include <backplane/create.hpp>
#include <backplane/parallel.hpp>
#include <backplane/strided.hpp>

#include "fourier/kernels/lanes.hpp"
#include "fourier/kernels/plan.hpp"
#include "kernels/round_up.hpp"

namespace backplane::kernels {
namespace {

/// A pack of lines costs about as much as three single ones. The longest would take too much memory.
template <class T>
int64_t lanes_for(int64_t lines, int64_t length) {
  constexpr int64_t lanes = simd::Pack<T>::lanes;
  constexpr int64_t longest = int64_t{1} << 17;
  return lines > 1 && 4 * lines >= lanes && length <= longest ? lanes : 1;
}

/// The lines that are worth a thread.
int64_t grain_of_lines(int64_t length, int64_t lanes) { return round_up(grain_for(2 * length), lanes); }

/// The lines along the last dim of a tensor, in row-major order.
template <class T>
class TensorLines {
 public:
  explicit TensorLines(const Tensor& x)
      : starts_(x.shape().first(x.rank() - 1), {x.strides()}),
        parts_(is_complex(x.dtype()) ? 2 : 1),
        size_(x.size(-1)),
        step_(size_ > 1 ? x.stride(-1) : 1) {}

  int64_t count() const { return starts_.count(); }
  int64_t size() const { return size_; }

  /// How many lines from `first` on should go together. Columns move quickly only while they lie side by side.
  int64_t group_size(int64_t first, int64_t lanes) const {
    const int64_t run = starts_.run_length();
    return step_ != 1 && 2 * run >= lanes ? std::min(lanes, run - first % run) : lanes;
  }
  LineGroup<T> group(int64_t first, int64_t count, int64_t lanes) const {
    LineGroup<T> lines{.lanes = lanes, .parts = parts_, .step = step_ * parts_};
    starts_.for_each(first, first + count, [&](const auto& start, int64_t run) {
      for (int64_t i = 0; i < run; ++i) lines.starts[lines.count++] = (start[0] + i * starts_.steps()[0]) * parts_;
    });
    return lines;
  }

 private:
  StridedRuns<1> starts_;
  int64_t parts_;
  int64_t size_;
  int64_t step_;
};

/// One thread's buffer, and what is done in it to a group of lines.
template <class T>
class GroupTransform {
 public:
  /// The window, which may be null, multiplies the real side.
  GroupTransform(const Dft& dft, FourierPlan<T>& plan, const T* window, int64_t lanes)
      : dft_(dft), plan_(plan), window_(window), lanes_(lanes) {
    // The spectrum, the room that lanes.hpp asks for, and one vector more to align them.
    memory_ = empty({2 * dft.bins() + lanes + 1, lanes}, dtype_of<T>);
    void* start = memory_.raw_mutable_data();
    std::size_t room = memory_.numel() * sizeof(T);
    buffer_ = static_cast<T*>(std::align(lanes * sizeof(T), room - lanes * sizeof(T), start, room));
  }

  /// Transforms lines of `size` elements, and returns the results in the buffer's layout.
  const T* run(const T* data, const LineGroup<T>& lines, int64_t size) const {
    // A real line starts at number 1. Its spectrum then lacks only the first real part and two zeros to be complex.
    T* input = at(dft_.kind == Dft::Kind::from_real ? 1 : 0);
    const int64_t taken = std::min(size, dft_.input_size());
    load_lanes(data, lines, taken, input);
    std::fill(input + taken * lines.parts * lanes_, input + dft_.input_size() * lines.parts * lanes_, T(0));
    if (dft_.kind == Dft::Kind::from_real) return from_real();
    if (dft_.kind == Dft::Kind::to_real) return to_real();
    plan_.run(buffer_, lanes_, static_cast<T>(dft_.scale), dft_.is_forward());
    return buffer_;
  }

 private:
  T* at(int64_t number) const { return buffer_ + number * lanes_; }

  const T* from_real() const {
    apply_window();
    plan_.run(at(1), lanes_, static_cast<T>(dft_.mirrors ? 2 * dft_.scale : dft_.scale), true);
    if (dft_.mirrors) scale_unpaired_bins(0.5);
    std::copy_n(at(1), lanes_, at(0));
    std::fill_n(at(1), lanes_, T(0));
    if (dft_.length % 2 == 0) std::fill_n(at(dft_.length + 1), lanes_, T(0));
    return at(0);
  }

  /// The plan always mirrors.
  const T* to_real() const {
    std::copy_n(at(0), lanes_, at(1));
    if (!dft_.mirrors) scale_unpaired_bins(2);
    plan_.run(at(1), lanes_, static_cast<T>(dft_.mirrors ? dft_.scale : dft_.scale / 2), false);
    apply_window();
    return at(1);
  }

  /// Bin 0, and the last one of an even length, have no mirror image.
  void scale_unpaired_bins(T factor) const {
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      at(1)[lane] *= factor;
      if (dft_.length % 2 == 0) at(dft_.length)[lane] *= factor;
    }
  }

  void apply_window() const {
    using Pack = simd::Pack<T>;
    if (window_ == nullptr) return;
    T* line = at(1);
    const T* window = window_;
    const int64_t length = dft_.length;
    if (lanes_ == 1) {
#pragma omp simd
      for (int64_t i = 0; i < length; ++i) line[i] *= window[i];
    } else {
      for (int64_t i = 0; i < length; ++i, line += Pack::lanes) (Pack::load(line) * window[i]).store(line);
    }
  }

  Dft dft_;
  FourierPlan<T>& plan_;
  const T* window_;
  int64_t lanes_;
  Tensor memory_;
  T* buffer_;
};

template <class T>
void transform_lines_as(const Dft& dft, const Tensor& x, const Tensor& y, const T* window) {
  const TensorLines<T> inputs(x);
  const TensorLines<T> outputs(y);
  const auto* from = static_cast<const T*>(x.raw_data());
  auto* to = static_cast<T*>(y.raw_mutable_data());
  const int64_t lanes = lanes_for<T>(inputs.count(), dft.length);
  const auto plan = FourierPlan<T>::of(dft.length, dft.is_real());
  parallel_for(inputs.count(), grain_of_lines(dft.length, lanes), [&](int64_t first, int64_t end) {
    const GroupTransform<T> transform(dft, *plan, window, lanes);
    for (int64_t count = 0; first < end; first += count) {
      count = std::min({end - first, inputs.group_size(first, lanes), outputs.group_size(first, lanes)});
      const T* results = transform.run(from, inputs.group(first, count, lanes), inputs.size());
      store_lanes(results, std::min(outputs.size(), dft.output_size()), outputs.group(first, count, lanes), to);
    }
  });
}

// Each thread owns the samples from the start of its first frame to the start of the next thread's. It transforms again
// the few earlier frames that reach into those, so no sample is shared, and each is summed in the order of its frames.
template <class T>
void transform_and_overlap_as(const Dft& dft, const Tensor& spectra, const T* window, int64_t hop,
                              const Tensor& signal) {
  const TensorLines<T> inputs(spectra);
  const auto* from = static_cast<const T*>(spectra.raw_data());
  T* sums = signal.mutable_data<T>();
  const int64_t frames = spectra.size(-2);
  const int64_t samples = signal.size(-1);
  const auto start_of = [&](int64_t frame) { return frame / frames * samples + frame % frames * hop; };
  const int64_t overlapping = std::min((dft.length - 1) / hop, frames - 1);
  const int64_t lanes = lanes_for<T>(inputs.count(), dft.length);
  const int64_t grain = std::max(grain_of_lines(dft.length, lanes), 2 * overlapping);
  const auto plan = FourierPlan<T>::of(dft.length, true);
  parallel_for(inputs.count(), grain, [&](int64_t begin, int64_t end) {
    const GroupTransform<T> transform(dft, *plan, window, lanes);
    // A cache line between the rows keeps those of a length such as 1024 from competing for one set of the cache.
    const int64_t pitch = dft.length + 64 / sizeof(T);
    const Tensor memory = empty({lanes, pitch}, dtype_of<T>);
    T* rows = memory.mutable_data<T>();
    LineGroup<T> in_rows{.lanes = lanes};
    for (int64_t lane = 0; lane < lanes; ++lane) in_rows.starts[lane] = lane * pitch;

    const int64_t owned_begin = start_of(begin);
    const int64_t owned_end = start_of(end);
    int64_t cleared = owned_begin;
    for (int64_t first = begin - std::min(overlapping, begin % frames); first < end; first += in_rows.count) {
      in_rows.count = std::min(end - first, inputs.group_size(first, lanes));
      const T* results = transform.run(from, inputs.group(first, in_rows.count, lanes), inputs.size());
      store_lanes(results, dft.length, in_rows, rows);

      const int64_t reached = std::min(start_of(first + in_rows.count - 1) + dft.length, owned_end);
      std::fill(sums + cleared, sums + reached, T(0));
      cleared = reached;
      for (int64_t lane = 0; lane < in_rows.count; ++lane) {
        const int64_t start = start_of(first + lane);
        const int64_t stop = std::min(dft.length, owned_end - start);
        const T* row = rows + lane * pitch;
#pragma omp simd
        for (int64_t i = std::max<int64_t>(owned_begin - start, 0); i < stop; ++i) sums[start + i] += row[i];
      }
    }
    std::fill(sums + cleared, sums + owned_end, T(0));
  });
}

}  // namespace

void transform_lines(const Dft& dft, const Tensor& x, const Tensor& y, const Tensor& window) {
  if (y.size(-1) > dft.output_size()) y.copy_from(scalar(0, y.dtype()));
  dispatch_floating(real_dtype(x.dtype()),
                    [&]<class T> { transform_lines_as(dft, x, y, window.defined() ? window.data<T>() : nullptr); });
}

void transform_and_overlap(const Dft& dft, const Tensor& spectra, const Tensor& window, int64_t hop,
                           const Tensor& signal) {
  dispatch_floating(signal.dtype(),
                    [&]<class T> { transform_and_overlap_as(dft, spectra, window.data<T>(), hop, signal); });
}

}  // namespace backplane::kernels
