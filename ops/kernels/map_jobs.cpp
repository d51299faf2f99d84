#include "kernels/map_jobs.hpp"

#include <backplane/kernels/detail/wide.hpp>
#include <backplane/parallel.hpp>
#include <boost/container/static_vector.hpp>
#include <memory>
#include <optional>

#include "kernels/chunk_reader.hpp"
#include "kernels/thread_scratch.hpp"
#include "kernels/transposed_copy.hpp"

namespace backplane::kernels {
namespace {

// Unlike an array of optionals, this does not begin by zeroing all the buffers that it has room for.
using boost::container::static_vector;

template <class T>
HWY_INLINE double strided_sum(const T* terms, int64_t step, int64_t count) {
  double even = count % 2 == 1 ? terms[(count - 1) * step] : 0;
  double odd = 0;
  for (int64_t i = 0; i + 1 < count; i += 2) {
    even += terms[i * step];
    odd += terms[(i + 1) * step];
  }
  return even + odd;
}

template <class T>
HWY_INLINE double wide_sum(const T* terms, int64_t count) {
  Wide even = 0;
  Wide odd = 0;
  int64_t i = 0;
  for (; i + 2 * Wide::lanes <= count; i += 2 * Wide::lanes) {
    even += load_wide(terms + i);
    odd += load_wide(terms + i + Wide::lanes);
  }
  return sum_of_lanes(even + odd) + strided_sum(terms + i, 1, count - i);
}

template <class T>
HWY_INLINE void add_wide(double* totals, const T* terms, int64_t count) {
  int64_t i = 0;
  for (; i + Wide::lanes <= count; i += Wide::lanes) (Wide::load(totals + i) + load_wide(terms + i)).store(totals + i);
  for (; i < count; ++i) totals[i] += terms[i];
}

/// Adds dense rows of terms to their totals, whose step along a row is 0 or 1.
template <class T>
void add_block(double* totals, int64_t row_step, int64_t step, const T* terms, int64_t rows, int64_t length) {
  if (step == 0 && row_step == 1 && length <= 32 && rows >= 2 * simd::Pack<T>::lanes) {
    // Short rows are transposed, so that each lane sums one row.
    alignas(64) std::array<T, chunk_length> columns;
    copy_transposed(columns.data(), rows, terms, length, rows, length);
    for (int64_t i = 0; i < length; ++i) add_wide(totals, columns.data() + i * rows, rows);
    return;
  }
  if (length >= 2 * Wide::lanes) {
    for (int64_t row = 0; row < rows; ++row, totals += row_step, terms += length) {
      if (step == 0) {
        *totals += wide_sum(terms, length);
      } else {
        add_wide(totals, terms, length);
      }
    }
    return;
  }
  // Rows are short, so the inner loop runs over the rows.
  for (int64_t i = 0; i < length; ++i, totals += step, ++terms) {
    if (row_step == 0) {
      *totals += strided_sum(terms, length, rows);
    } else {
#pragma GCC unroll 4
      for (int64_t row = 0; row < rows; ++row) totals[row * row_step] += terms[row * length];
    }
  }
}

void add_chunk(DType dtype, void* sums, const void* terms, int64_t count) {
  static constexpr auto plus = [](auto a, auto b) { return a + b; };
  const std::array<const void*, 2> in{sums, terms};
  const DenseLoop loop = pack_loop<2>(dtype, plus);
  loop.run(loop.formula, sums, in.data(), count);
}

/// One thread's readers and buffers for a job.
class Worker {
 public:
  /// `target` is the job's output, or for a sum this thread's own totals.
  Worker(const MapJob& job, Dims shape, void* target) : job_(job), target_(target) {
    for (const Tensor* input : job.inputs) readers_.emplace_back(*input, shape);
    if (job.store != Store::sum) return;
    std::fill_n(static_cast<double*>(target), job.out.numel(), 0.0);
    const Shape spread = broadcast_strides(job.out.shape(), job.out.strides(), shape.rank());
    totals_layout_.emplace(shape, spread);
  }

  int64_t max_count_at(int64_t begin) {
    int64_t count = chunk_length;
    for (ChunkReader& reader : readers_) count = std::min(count, reader.max_count_at(begin));
    return count;
  }

  void run(int64_t begin, int64_t count) {
    std::array<const void*, max_map_inputs> in{};
    for (std::size_t k = 0; k < readers_.size(); ++k) in[k] = readers_[k].read(begin, count);
    const DenseLoop& loop = job_.loop;
    if (job_.store == Store::overwrite) return loop.run(loop.formula, output_at(begin), in.data(), count);
    loop.run(loop.formula, results_.data(), in.data(), count);
    if (job_.store == Store::add) return add_chunk(loop.result, output_at(begin), results_.data(), count);
    dispatch_floating(loop.result,
                      [&]<class T> { add_to_totals(reinterpret_cast<T*>(results_.data()), begin, count); });
  }

 private:
  void* output_at(int64_t index) const {
    return static_cast<std::byte*>(target_) + index * static_cast<int64_t>(element_size(job_.loop.result));
  }

  template <class T>
  void add_to_totals(const T* terms, int64_t begin, int64_t count) {
    const StridedBlocks& layout = *totals_layout_;
    layout.for_each(begin, begin + count, [&](int64_t offset, int64_t rows, int64_t length) {
      add_block(static_cast<double*>(target_) + offset, layout.row_step(), layout.step(), terms, rows, length);
      terms += rows * length;
    });
  }

  alignas(64) std::array<std::byte, chunk_length * sizeof(double)> results_;
  static_vector<ChunkReader, max_map_inputs> readers_;
  const MapJob& job_;
  void* target_;
  std::optional<StridedBlocks> totals_layout_;
};

using Targets = std::array<void*, max_map_jobs>;

void run_range(Dims shape, List<MapJob> jobs, const Targets& targets, int64_t begin, int64_t end) {
  using Workers = static_vector<Worker, max_map_jobs>;
  static_assert(sizeof(Workers) <= thread_scratch_bytes && alignof(Workers) <= thread_scratch_alignment);
  const auto destroy = [](Workers* placed) { std::destroy_at(placed); };
  const std::unique_ptr<Workers, decltype(destroy)> placed(new (thread_scratch()) Workers);
  Workers& workers = *placed;
  for (std::size_t j = 0; j < jobs.size(); ++j) workers.emplace_back(jobs[j], shape, targets[j]);
  for (int64_t count = 0; begin < end; begin += count) {
    count = end - begin;
    for (Worker& worker : workers) count = std::min(count, worker.max_count_at(begin));
    for (Worker& worker : workers) worker.run(begin, count);
  }
}

/// Adds up the rows of `totals` in order, so that the result does not depend on which thread finished first.
void finish_sum(const MapJob& job, const Tensor& totals) {
  const int64_t count = job.out.numel();
  auto* first = totals.mutable_data<double>();
  for (int64_t part = 1; part < totals.size(0); ++part) add_wide(first, first + part * totals.size(1), count);
  dispatch_floating(job.out.dtype(), [&]<class T> {
    T* out = job.out.mutable_data<T>();
    const double repeats = job.repeats;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<T>(first[i] * repeats);
  });
}

/// The work is split among threads at multiples of this, so that their packs do not straddle cache lines.
constexpr int64_t block = 16;

/// Each thread has totals of its own. They are float64, since a long sum in float32 would lose its small terms.
void run_with_sums(Dims shape, List<MapJob> jobs, const Targets& outputs) {
  const int64_t count = shape.product();
  int64_t parts = std::clamp<int64_t>(count / default_grain, 1, threads());
  for (const MapJob& job : jobs) {
    // More threads would spend longer on clearing and merging their totals than on the terms.
    if (job.store == Store::sum) parts = std::clamp<int64_t>(count / job.out.numel() / 2, 1, parts);
  }
  std::array<Tensor, max_map_jobs> totals;
  for (std::size_t j = 0; j < jobs.size(); ++j) {
    if (jobs[j].store == Store::sum) totals[j] = empty({parts, (jobs[j].out.numel() / block + 1) * block}, float64);
  }
  const auto boundary = [&](int64_t part) { return part == parts ? count : count / block / parts * part * block; };
  parallel_for(parts, 1, [&](int64_t first, int64_t last) {
    for (int64_t part = first; part < last; ++part) {
      Targets targets = outputs;
      for (std::size_t j = 0; j < jobs.size(); ++j) {
        if (totals[j].defined()) targets[j] = totals[j].mutable_data<double>() + part * totals[j].size(1);
      }
      run_range(shape, jobs, targets, boundary(part), boundary(part + 1));
    }
  });
  for (std::size_t j = 0; j < jobs.size(); ++j) {
    if (totals[j].defined()) finish_sum(jobs[j], totals[j]);
  }
}

}  // namespace

void run_jobs(Dims shape, List<MapJob> jobs) {
  Targets outputs{};
  bool has_sums = false;
  for (std::size_t j = 0; j < jobs.size(); ++j) {
    outputs[j] = jobs[j].out.raw_mutable_data();
    has_sums = has_sums || jobs[j].store == Store::sum;
  }
  if (has_sums) return run_with_sums(shape, jobs, outputs);
  const int64_t count = shape.product();
  parallel_for((count - 1) / block + 1, default_grain / block, [&](int64_t first, int64_t last) {
    run_range(shape, jobs, outputs, first * block, std::min(last * block, count));
  });
}

}  // namespace backplane::kernels
