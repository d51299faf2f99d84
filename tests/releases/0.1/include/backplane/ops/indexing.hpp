// NumPy's indexing for tensors: `x[1]`, `x[mask]`, `x[{ellipsis, Slice(1, 3), new_axis}]`.
// Integers, slices, the ellipsis and new axes give a view. A tensor among the indices makes the result a copy.
#pragma once

#include <backplane/ops/shape.hpp>

namespace backplane {

/// Python's start:stop:step. `Slice()` is `:`, `Slice(2)` is `2:`, and `Slice({}, {}, -1)` is `::-1`.
struct Slice {
  explicit Slice(std::optional<int64_t> from = {}, std::optional<int64_t> to = {}, std::optional<int64_t> by = {})
      : start(from), stop(to), step(by.value_or(1)) {}

  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step;
};

struct Ellipsis {};
struct NewAxis {};

/// Stands for all the dims that the other indices leave.
inline constexpr Ellipsis ellipsis;
/// Adds a dim of size 1.
inline constexpr NewAxis new_axis;

namespace detail {
class Indexer;
}

/// One item between the brackets. A tensor holds int64 positions, or is a bool mask of as many dims as it has.
class Index {
 public:
  template <std::integral N>
    requires(!std::is_same_v<N, bool>)
  Index(N position) : kind_(Kind::integer), position_(static_cast<int64_t>(position)) {}
  Index(const Slice& slice) : kind_(Kind::slice), slice_(slice) {}
  Index(Ellipsis /*tag*/) : kind_(Kind::other_dims) {}
  Index(NewAxis /*tag*/) : kind_(Kind::new_dim) {}
  Index(Tensor tensor) : kind_(Kind::tensor), tensor_(std::move(tensor)) {}

 private:
  friend class detail::Indexer;
  enum class Kind : uint8_t { integer, slice, other_dims, new_dim, tensor };

  int64_t dims_covered() const {
    if (kind_ == Kind::tensor) return tensor_.dtype() == boolean ? tensor_.rank() : 1;
    return kind_ == Kind::integer || kind_ == Kind::slice ? 1 : 0;
  }

  Kind kind_;
  int64_t position_ = 0;
  Slice slice_;
  Tensor tensor_;
};

namespace detail {

/// Takes the views that the items ask for one by one, and leaves the tensors among them to the last.
class Indexer {
 public:
  Indexer(const Tensor& x, const Index* items, std::size_t count) : view_(x), items_(items, count) {
    int64_t covered = 0;
    int ellipses = 0;
    for (const Index& item : items_) {
      covered += item.dims_covered();
      ellipses += item.kind_ == Kind::other_dims ? 1 : 0;
    }
    require(ellipses <= 1, "index: there may be one ellipsis, but there are ", ellipses);
    require(covered <= x.rank(), "index: the indices cover ", covered, " dims, but the tensor is ", x.shape());
    uncovered_ = x.rank() - covered;
  }

  Tensor run() && {
    for (const Index& item : items_) take(item);
    return tensors_.empty() ? std::move(view_) : index_by_tensors();
  }

 private:
  using Kind = Index::Kind;

  void take(const Index& item) {
    // Beside a tensor, an integer counts as one more.
    if (item.kind_ == Kind::integer || item.kind_ == Kind::tensor) {
      destination_ = last_picker_ == nullptr ? dim_ : last_picker_ + 1 == &item ? destination_ : 0;
      last_picker_ = &item;
    }
    const Slice& range = item.slice_;
    switch (item.kind_) {
      case Kind::integer:
        view_ = select(view_, dim_, item.position_);
        break;
      case Kind::slice:
        if (range.start || range.stop || range.step != 1)
          view_ = slice(view_, dim_, range.start, range.stop, range.step);
        ++dim_;
        break;
      case Kind::other_dims:
        dim_ += uncovered_;
        break;
      case Kind::new_dim:
        view_ = unsqueeze(view_, dim_++);
        break;
      case Kind::tensor:
        tensors_.push_back(item.tensor_);
        for (int64_t i = 0; i < item.dims_covered(); ++i) indexed_dims_.push_back(dim_++);
        break;
    }
  }

  Tensor index_by_tensors() const {
    const Tensor picked = index(with_dims_first(view_, indexed_dims_), tensors_);
    const int64_t broadcast_rank = picked.rank() - (view_.rank() - indexed_dims_.rank());
    Shape leading;
    for (int64_t i = 0; i < destination_; ++i) leading.push_back(broadcast_rank + i);
    return with_dims_first(picked, leading);
  }

  /// `first` is ascending.
  static Tensor with_dims_first(const Tensor& x, const Shape& first) {
    if (first.empty() || first.back() == first.rank() - 1) return x;
    Shape order = first;
    for (int64_t dim = 0, next = 0; dim < x.rank(); ++dim) {
      if (next < first.rank() && first[next] == dim) {
        ++next;
      } else {
        order.push_back(dim);
      }
    }
    return permute(x, order);
  }

  Tensor view_;
  std::span<const Index> items_;
  int64_t uncovered_ = 0;
  /// The dim of the view that the next item applies to.
  int64_t dim_ = 0;
  std::vector<Tensor> tensors_;
  Shape indexed_dims_;
  const Index* last_picker_ = nullptr;
  /// Where the tensors' broadcast dims go: in their place if they are adjacent, else first.
  int64_t destination_ = 0;
};

}  // namespace detail

inline Tensor Tensor::T() const { return rank() < 2 ? *this : transpose(*this); }

inline Tensor Tensor::operator[](const Index& index) const { return detail::Indexer(*this, &index, 1).run(); }

inline Tensor Tensor::operator[](std::initializer_list<Index> indices) const {
  return detail::Indexer(*this, indices.begin(), indices.size()).run();
}

}  // namespace backplane
