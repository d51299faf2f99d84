#include "kernels/packed_matrix.hpp"

#include <backplane/create.hpp>
#include <backplane/parallel.hpp>

#include "kernels/gemm/panel.hpp"
#include "kernels/gemm/tile.hpp"
#include "kernels/round_up.hpp"

namespace backplane::kernels {
namespace {

constexpr int64_t min_products_to_pack = 3;
/// So many rows of a panel stay in the second-level cache while all of a passes by.
constexpr int64_t max_depth = 512;

}  // namespace

template <class T>
PackedMatrix<T>::PackedMatrix(MatrixView<const T> b, int64_t products) : b_(b) {
  if (products < min_products_to_pack || b.rows == 0 || b.columns == 0) return;
  const int64_t packs = divide_up(b.columns, simd::Pack<T>::lanes);
  // The threads get as many panels each, unless those would be of one pack, which is slow.
  const int64_t fewest = divide_up(packs, tile_packs);
  panel_count_ = std::max(fewest, std::min(round_up(fewest, threads()), packs / 2));
  memory_ = empty({packs, b.rows, simd::Pack<T>::lanes}, dtype_of<T>);
  panels_ = memory_.mutable_data<T>();
  parallel_for(panel_count_, grain_for(b.rows * start_of(1)), [&](int64_t begin, int64_t end) {
    for (int64_t panel = begin; panel < end; ++panel) {
      const int64_t first = start_of(panel);
      const int64_t pitch = start_of(panel + 1) - first;
      copy_panel(b.block(0, first, b.rows, std::min(pitch, b.columns - first)), panels_ + first * b.rows, pitch);
    }
  });
}

template <class T>
int64_t PackedMatrix<T>::start_of(int64_t panel) const {
  constexpr int64_t lanes = simd::Pack<T>::lanes;
  return divide_up(b_.columns, lanes) * panel / panel_count_ * lanes;
}

template <class T>
void PackedMatrix<T>::multiply(MatrixView<T> c, MatrixView<const T> a, const T* bias) const {
  const bool has_bias = bias != nullptr;
  const MatrixView<const T> addend = has_bias ? MatrixView<const T>{bias, c.rows, c.columns, 0, 1} : c.as_const();
  if (panels_ == nullptr || c.rows == 0) return has_bias ? gemm_plus(c, a, b_, addend) : gemm(c, a, b_);
  const Product<T> whole{c, a, b_, addend, 1, static_cast<T>(has_bias)};
  if (multiply_with_override(whole)) return;

  // A few rows wait for the panel to be read, and take as long as half a tile.
  const int64_t work = std::max<int64_t>(c.rows, tile_rows / 2) * b_.rows * start_of(1) / 8;
  parallel_for(panel_count_, grain_for(work), [&](int64_t begin, int64_t end) {
    for (int64_t panel = begin; panel < end; ++panel) {
      const int64_t first = start_of(panel);
      const int64_t pitch = start_of(panel + 1) - first;
      Product<T> part = whole.columns(first, std::min(first + pitch, c.columns));
      part.b = {panels_ + first * b_.rows, b_.rows, part.c.columns, pitch, 1};
      for (int64_t k = 0; k < b_.rows; k += max_depth)
        multiply_by_panel(part.terms(k, std::min(k + max_depth, b_.rows)));
    }
  });
}

template class PackedMatrix<float>;
template class PackedMatrix<double>;

}  // namespace backplane::kernels
