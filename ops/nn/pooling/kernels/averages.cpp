#include "nn/pooling/kernels/averages.hpp"

#include <numeric>

#include "nn/kernels/buffers.hpp"

namespace backplane::kernels {
namespace {

struct Bin {
  int64_t begin;
  int64_t end;
  int64_t count;
};

/// One dim's part of a table.
struct Bins {
  static constexpr std::array<int64_t, 3> of_missing_dim{0, 1, 1};

  int64_t inputs = 1;
  int64_t outputs = 1;
  const int64_t* table = of_missing_dim.data();

  Bin operator[](int64_t out) const { return {table[3 * out], table[3 * out + 1], table[3 * out + 2]}; }
  bool is_one_for_all() const { return outputs == 1 && (*this)[0].begin == 0 && (*this)[0].end == inputs; }
};

Tensor empty_table(Dims outputs) {
  return empty({std::accumulate(outputs.begin(), outputs.end(), int64_t{0}), 3}, int64);
}

int64_t* append_bin(int64_t* table, Bin bin) {
  return std::ranges::copy(std::array{bin.begin, bin.end, bin.count}, table).out;
}

/// The boxes of all planes, for tensors that are not empty.
struct Boxes {
  Boxes(Dims x, Dims y, const Tensor& bins, int64_t rank) : planes(x.first(x.rank() - rank).product()) {
    const auto* table = bins.data<int64_t>();
    const std::array<Bins*, 3> dims{&depth, &vertical, &horizontal};
    for (int64_t dim = 0; dim < rank; table += 3 * y.last(rank)[dim++])
      *dims[3 - rank + dim] = {x.last(rank)[dim], y.last(rank)[dim], table};
  }

  int64_t input_area() const { return depth.inputs * vertical.inputs * horizontal.inputs; }
  bool is_global() const { return depth.is_one_for_all() && vertical.is_one_for_all() && horizontal.is_one_for_all(); }
  double global_weight() const {
    return 1 / (count_of(depth[0], vertical[0]) * static_cast<double>(horizontal[0].count));
  }
  static double count_of(Bin slices, Bin rows) {
    return static_cast<double>(slices.count) * static_cast<double>(rows.count);
  }

  template <class Visit>
  void for_each_plane(const Visit& visit) const {
    parallel_for(planes, grain_for(input_area()), [&](int64_t begin, int64_t end) {
      for (int64_t plane = begin; plane < end; ++plane) visit(plane);
    });
  }

  /// A row of outputs.
  struct Row {
    int64_t plane;
    /// Where it starts in y.
    int64_t out;
    bool opens_plane;
    Bin slices;
    Bin rows;
    /// The inverse of each box's count.
    const double* weights;
  };

  /// Calls visit(row, line) on the host's threads, with a line of zeros as wide as the input. The means add the rows
  /// under a row of boxes into that line, and then its columns. Their transpose does the reverse.
  template <class Sum, class Visit>
  void for_each_row(const Visit& visit) const {
    parallel_for(planes, grain_for(input_area()), [&](int64_t begin, int64_t end) {
      const Workspace<Sum> line({horizontal.inputs});
      const Workspace<double> weights({horizontal.outputs});
      double weighed_count = 0;
      int64_t out = begin * depth.outputs * vertical.outputs * horizontal.outputs;
      for (int64_t plane = begin; plane < end; ++plane) {
        for (int64_t slice = 0; slice < depth.outputs; ++slice) {
          for (int64_t row = 0; row < vertical.outputs; ++row, out += horizontal.outputs) {
            const double count = count_of(depth[slice], vertical[row]);
            for (int64_t i = 0; count != weighed_count && i < horizontal.outputs; ++i)
              weights.data()[i] = 1 / (count * static_cast<double>(horizontal[i].count));
            weighed_count = count;
            std::fill_n(line.data(), horizontal.inputs, 0);
            visit(Row{plane, out, slice == 0 && row == 0, depth[slice], vertical[row], weights.data()}, line.data());
          }
        }
      }
    });
  }

  /// Calls visit(where it starts in x) for each row of inputs under a row of outputs.
  template <class Visit>
  void for_each_line(const Row& row, const Visit& visit) const {
    for (int64_t slice = row.slices.begin; slice < row.slices.end; ++slice) {
      for (int64_t i = row.rows.begin; i < row.rows.end; ++i)
        visit(((row.plane * depth.inputs + slice) * vertical.inputs + i) * horizontal.inputs);
    }
  }

  int64_t planes;
  Bins depth;
  Bins vertical;
  Bins horizontal;
};

template <class To, class From>
void add_converted(To* sums, const From* terms, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) sums[i] += static_cast<To>(terms[i]);
}

/// The least int64 over -1 wraps around, where a division would trap.
int64_t truncated_quotient(int64_t sum, int64_t count) { return count == -1 ? -sum : sum / count; }

template <class T>
void average_each_box(const Boxes& boxes, const T* x, T* y) {
  using Sum = std::conditional_t<std::is_integral_v<T>, T, double>;
  const Bins horizontal = boxes.horizontal;
  boxes.for_each_row<Sum>([&](const Boxes::Row& row, Sum* line) {
    boxes.for_each_line(row, [&](int64_t start) { add_converted(line, x + start, horizontal.inputs); });
    for (int64_t column = 0; column < horizontal.outputs; ++column) {
      const Bin columns = horizontal[column];
      Sum sum = std::accumulate(line + columns.begin, line + columns.end, Sum{0});
      if constexpr (std::is_integral_v<T>) {
        // The product of the counts may be beyond int64.
        for (const int64_t count : {row.slices.count, row.rows.count, columns.count})
          sum = truncated_quotient(sum, count);
      } else {
        sum *= row.weights[column];
      }
      y[row.out + column] = static_cast<T>(sum);
    }
  });
}

template <class T>
void average_each_plane(const Boxes& boxes, const T* x, T* y) {
  boxes.for_each_plane([=, area = boxes.input_area(), weight = boxes.global_weight()](int64_t plane) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < area; ++i) sum += x[plane * area + i];
    y[plane] = static_cast<T>(weight * sum);
  });
}

template <class T>
void distribute(const Boxes& boxes, const T* y, T* x) {
  const int64_t area = boxes.input_area();
  if (boxes.is_global()) {
    return boxes.for_each_plane([=, weight = boxes.global_weight()](int64_t plane) {
      std::fill_n(x + plane * area, area, static_cast<T>(weight * y[plane]));
    });
  }
  const Bins horizontal = boxes.horizontal;
  boxes.for_each_row<double>([&](const Boxes::Row& row, double* line) {
    if (row.opens_plane) std::fill_n(x + row.plane * area, area, 0);
    for (int64_t column = 0; column < horizontal.outputs; ++column) {
      const Bin columns = horizontal[column];
      const double share = row.weights[column] * y[row.out + column];
      for (int64_t j = columns.begin; j < columns.end; ++j) line[j] += share;
    }
    boxes.for_each_line(row, [&](int64_t start) { add_converted(x + start, line, horizontal.inputs); });
  });
}

}  // namespace

Tensor sliding_bins(const Pooling& pool, bool counts_padding, std::optional<int64_t> divisor) {
  Tensor bins = empty_table(pool.each(&WindowAxis::output));
  auto* next = bins.mutable_data<int64_t>();
  const std::array<WindowAxis, 3> axes{pool.depth, pool.vertical, pool.horizontal};
  for (const WindowAxis& axis : std::span(axes).last(pool.rank)) {
    for (int64_t out = 0; out < axis.output; ++out) {
      const Interval inputs = axis.inputs_of(out);
      // What ceil_mode lets stick out beyond the padding never counts.
      const int64_t padded = std::min(axis.kernel, axis.input + axis.padding - axis.position(out, 0));
      next = append_bin(next, {inputs.begin, inputs.end, divisor.value_or(counts_padding ? padded : inputs.size())});
    }
    if (divisor) divisor = 1;
  }
  return bins;
}

Tensor adaptive_bins(Dims inputs, Dims outputs) {
  Tensor bins = empty_table(outputs);
  auto* next = bins.mutable_data<int64_t>();
  for (int64_t dim = 0; dim < inputs.rank(); ++dim) {
    // The edges are the multiples of inputs / outputs, kept as a whole part and a rest so that nothing overflows.
    for (int64_t out = 0, edge = 0, rest = 0; out < outputs[dim]; ++out) {
      const int64_t begin = edge;
      edge += (rest + inputs[dim]) / outputs[dim];
      rest = (rest + inputs[dim]) % outputs[dim];
      const int64_t end = edge + (rest > 0 ? 1 : 0);
      next = append_bin(next, {begin, end, end - begin});
    }
  }
  return bins;
}

void average_boxes(const Tensor& x, const Tensor& bins, int64_t rank, const Tensor& y) {
  if (y.numel() == 0) return;
  const Boxes boxes(x.shape(), y.shape(), bins, rank);
  if (x.dtype() == int64) return average_each_box(boxes, x.data<int64_t>(), y.mutable_data<int64_t>());
  dispatch_floating(x.dtype(), [&]<class T> {
    (boxes.is_global() ? average_each_plane<T> : average_each_box<T>)(boxes, x.data<T>(), y.mutable_data<T>());
  });
}

void distribute_over_boxes(const Tensor& y, const Tensor& bins, int64_t rank, const Tensor& x) {
  dispatch_floating(x.dtype(), [&]<class T> {
    if (y.numel() > 0) return distribute(Boxes(x.shape(), y.shape(), bins, rank), y.data<T>(), x.mutable_data<T>());
    std::fill_n(x.mutable_data<T>(), x.numel(), 0);
  });
}

}  // namespace backplane::kernels
