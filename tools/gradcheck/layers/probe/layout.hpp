// The same values in different memory layouts.
#pragma once

#include <backplane/core.hpp>

namespace backplane::gradcheck {

/// `broadcast` needs values that are equal along the first dim.
enum class Layout { dense, transposed, spaced, reversed, broadcast };

/// As in a Condition.
inline constexpr std::array<std::string_view, 5> layout_names{"", "transposed", "stepped", "reversed", "broadcast"};
inline std::string name_of(Layout layout) { return std::string(layout_names.at(static_cast<std::size_t>(layout))); }

inline Tensor laid_out(const Tensor& dense, Layout layout) {
  if (layout == Layout::dense || dense.rank() == 0 || dense.numel() == 0) return dense;
  Shape strides = dense.strides();
  if (layout == Layout::broadcast) {
    strides[0] = 0;
    return dense.as_strided(dense.shape(), strides);
  }
  int64_t stride = layout == Layout::spaced ? 2 : 1;
  for (int64_t i = 0; i < dense.rank(); ++i) {
    const int64_t dim = layout == Layout::transposed ? i : dense.rank() - 1 - i;
    strides[dim] = layout == Layout::reversed ? -stride : stride;
    stride = stride * dense.size(dim) + (layout == Layout::spaced ? 1 : 0);
  }
  const int64_t offset = layout == Layout::reversed ? dense.numel() - 1 : layout == Layout::spaced ? 1 : 0;
  // The gaps stay unwritten, so that the guards catch an operator that reads one.
  Tensor view = empty({stride}, dense.dtype()).as_strided(dense.shape(), strides, offset);
  view.copy_from(dense);
  return view;
}

}  // namespace backplane::gradcheck
