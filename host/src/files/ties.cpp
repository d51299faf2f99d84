#include "ties.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace backplane::files {
namespace {

/// The memory that a tensor spans, from its lowest byte to beyond its highest.
struct Extent {
  DType dtype;
  uintptr_t begin;
  uintptr_t end;
  /// Whether every byte of it belongs to exactly one element.
  bool has_no_gaps;
  /// Whether it is laid out as a new tensor is.
  bool is_contiguous;
  std::size_t position;
};

Extent extent_of(const Tensor& tensor, std::size_t position) {
  const std::size_t size = element_size(tensor.dtype());
  const auto first = reinterpret_cast<uintptr_t>(tensor.handle()->data);
  Extent extent{tensor.dtype(), first, first + size, true, tensor.is_contiguous(), position};
  std::vector<std::pair<int64_t, int64_t>> steps_and_sizes;
  for (int64_t dim = 0; dim < tensor.rank(); ++dim) {
    if (tensor.size(dim) == 1) continue;
    (tensor.stride(dim) < 0 ? extent.begin : extent.end) += (tensor.size(dim) - 1) * tensor.stride(dim) * size;
    steps_and_sizes.emplace_back(std::abs(tensor.stride(dim)), tensor.size(dim));
  }
  std::ranges::sort(steps_and_sizes);
  int64_t covered = 1;
  for (const auto& [step, count] : steps_and_sizes) {
    extent.has_no_gaps = extent.has_no_gaps && step == covered;
    covered *= count;
  }
  return extent;
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.handle()->data == b.handle()->data && a.shape() == b.shape() &&
         a.strides() == b.strides();
}

}  // namespace

std::vector<std::size_t> find_holders(TensorList tensors, std::size_t candidates) {
  std::vector<std::size_t> holders(tensors.size());
  std::iota(holders.begin(), holders.end(), 0);
  std::vector<Extent> extents;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].defined() && tensors[i].numel() > 0) extents.push_back(extent_of(tensors[i], i));
  }
  // In this order, whatever can hold a tensor comes before it.
  std::ranges::sort(extents, {}, [&](const Extent& each) {
    return std::tuple(each.dtype, each.begin, ~each.end, each.position >= candidates, !each.has_no_gaps,
                      !each.is_contiguous, each.position);
  });
  const Extent* widest = nullptr;
  const Extent* latest = nullptr;
  for (const Extent& each : extents) {
    if (widest != nullptr && widest->dtype == each.dtype && each.end <= widest->end) {
      holders[each.position] = widest->position;
    } else if (latest != nullptr && is_same_view(tensors[latest->position], tensors[each.position])) {
      holders[each.position] = latest->position;
    } else if (each.position < candidates) {
      latest = &each;
      if (each.has_no_gaps) widest = &each;
    }
  }
  return holders;
}

}  // namespace backplane::files
