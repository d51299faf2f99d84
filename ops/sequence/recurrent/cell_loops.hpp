// A cell's formulas as SIMD loops over one sequence's units. Every array is blocks of `units` elements, one for each
// gate or activation. A step's record is its activations and then the memory that it started from.
#pragma once

#include <backplane/kernels/math.hpp>

#include "nn/kernels/segments.hpp"
#include "sequence/recurrent/cells.hpp"

namespace backplane::kernels {

inline constexpr int64_t record_blocks = activation_count + 1;
/// The cost of a cell for one unit, in simple operations.
inline constexpr int64_t cell_work = 16;

template <int Blocks, class T>
HWY_INLINE std::array<simd::Pack<T>, Blocks> load_blocks(const T* from, int64_t units, int64_t count) {
  std::array<simd::Pack<T>, Blocks> packs;
#pragma GCC unroll 4
  for (int block = 0; block < Blocks; ++block) packs[block] = simd::Pack<T>::load(from + block * units, count, 0);
  return packs;
}

template <class T, std::size_t Blocks>
HWY_INLINE void store_blocks(const std::array<simd::Pack<T>, Blocks>& packs, T* to, int64_t units, int64_t count) {
#pragma GCC unroll 4
  for (int64_t block = 0; block < int64_t{Blocks}; ++block) packs[block].store(to + block * units, count);
}

/// `record` comes with the terms from x. `memory` is updated in place.
template <class Cell, class T>
HWY_FLATTEN void cell_forward(int64_t units, T* record, const T* from_h, T* memory, T* output) {
  using Pack = simd::Pack<T>;
  for_each_pack<T>(units, [&](int64_t i, int64_t count) {
    const Activations<Pack> activations = Cell::activate(load_blocks<Cell::gates>(record + i, units, count),
                                                         load_blocks<Cell::gates>(from_h + i, units, count));
    store_blocks(activations, record + i, units, count);
  });
  // A loop of its own, since one long chain of dependent operations would leave the processor idle.
  for_each_pack<T>(units, [&](int64_t i, int64_t count) {
    const Activations<Pack> activations = load_blocks<activation_count>(record + i, units, count);
    const Pack before = Pack::load(memory + i, count, 0);
    const Pack after = Cell::next_memory(activations, before);
    before.store(record + activation_count * units + i, count);
    after.store(memory + i, count);
    Cell::output(activations, after).store(output + i, count);
  });
}

/// `of_memory` is updated in place. `of_from_h` is not written if the cell sums its terms.
template <class Cell, class T>
HWY_FLATTEN void cell_backward(int64_t units, const T* record, const T* of_output, T* of_memory, T* of_from_x,
                               T* of_from_h) {
  using Pack = simd::Pack<T>;
  for_each_pack<T>(units, [&](int64_t i, int64_t count) {
    const auto gradients = Cell::gradients(load_blocks<activation_count>(record + i, units, count),
                                           Pack::load(record + activation_count * units + i, count, 0),
                                           Pack::load(of_output + i, count, 0), Pack::load(of_memory + i, count, 0));
    store_blocks(gradients.from_x, of_from_x + i, units, count);
    if (!Cell::sums_terms) store_blocks(gradients.from_h, of_from_h + i, units, count);
    gradients.memory.store(of_memory + i, count);
  });
}

/// The output of a recorded step, before any projection.
template <class Cell, class T>
HWY_FLATTEN void cell_output(int64_t units, const T* record, T* output) {
  for_each_pack<T>(units, [&](int64_t i, int64_t count) {
    const auto activations = load_blocks<activation_count>(record + i, units, count);
    const auto before = simd::Pack<T>::load(record + activation_count * units + i, count, 0);
    Cell::output(activations, Cell::next_memory(activations, before)).store(output + i, count);
  });
}

/// With the cell behind pointers, the loops over time are compiled once for all cells.
template <class T>
struct CellLoops {
  bool sums_terms;
  decltype(&cell_forward<LstmCell, T>) forward;
  decltype(&cell_backward<LstmCell, T>) backward;
  decltype(&cell_output<LstmCell, T>) output;
};

template <class Cell, class T>
inline constexpr CellLoops<T> loops_of{Cell::sums_terms, cell_forward<Cell, T>, cell_backward<Cell, T>,
                                       cell_output<Cell, T>};

}  // namespace backplane::kernels
