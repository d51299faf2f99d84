#include "shape/subscript.hpp"

#include <boost/container/small_vector.hpp>
#include <charconv>

namespace backplane::kernels {
namespace {

struct SubscriptItem {
  enum class Kind : uint8_t { integer, slice, ellipsis, new_axis, tensor };

  Kind kind = Kind::integer;
  /// An integer is the first.
  std::array<std::optional<int64_t>, 3> numbers{};
  int64_t covered = 1;
};

using SubscriptItems = boost::container::small_vector<SubscriptItem, 8>;

class SubscriptParser {
 public:
  SubscriptParser(std::string_view text, TensorList tensors) : text_(text), rest_(text), tensors_(tensors) {}

  SubscriptItems parse() {
    SubscriptItems items{item()};
    while (take(",")) items.push_back(item());
    require(rest_.empty(), "expected a comma at position ", position(), " of \"", text_, '"');
    require(used_ == tensors_.size(), '"', text_, "\" is for ", used_, " tensors, but got ", tensors_.size());
    return items;
  }

 private:
  using Kind = SubscriptItem::Kind;

  SubscriptItem item() {
    if (take("...")) return {.kind = Kind::ellipsis, .covered = 0};
    if (take("None")) return {.kind = Kind::new_axis, .covered = 0};
    if (take("?"))
      return {.kind = Kind::tensor, .covered = ++used_ <= tensors_.size() ? dims_covered(tensors_[used_ - 1]) : 0};
    SubscriptItem found{.numbers = {number()}};
    for (std::size_t i = 1; i < found.numbers.size() && take(":"); ++i) {
      found.kind = Kind::slice;
      found.numbers[i] = number();
    }
    require(found.kind == Kind::slice || found.numbers[0], R"(expected an int64, a slice, "...", "None" or "?")",
            " at position ", position(), " of \"", text_, '"');
    return found;
  }

  std::optional<int64_t> number() {
    skip_spaces();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc()) return {};
    rest_ = {end, rest_.end()};
    return value;
  }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void skip_spaces() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  }
  std::size_t position() const { return text_.size() - rest_.size(); }

  std::string_view text_;
  std::string_view rest_;
  TensorList tensors_;
  std::size_t used_ = 0;
};

/// The number of dims that the ellipsis stands for.
int64_t dims_left_over(const SubscriptItems& items, Dims shape) {
  const auto ellipses = std::ranges::count(items, SubscriptItem::Kind::ellipsis, &SubscriptItem::kind);
  require(ellipses <= 1, "there may be one ellipsis, but there are ", ellipses);
  int64_t covered = 0;
  for (const SubscriptItem& item : items) covered += item.covered;
  require(covered <= shape.rank(), "the indices cover ", covered, " dims, but the tensor is ", shape);
  return shape.rank() - covered;
}

}  // namespace

Subscripted apply_items(const Layout& whole, std::string_view items, TensorList tensors) {
  using Kind = SubscriptItem::Kind;
  const SubscriptItems parsed = SubscriptParser(items, tensors).parse();
  const int64_t left_over = dims_left_over(parsed, whole.shape);
  Subscripted result;
  Layout& window = result.window;
  int64_t dim = 0;
  int64_t indexed = 0;
  const auto keep = [&](int64_t count) {
    for (; count > 0; --count, ++dim) window.push_back(whole.shape[dim], whole.strides[dim]);
  };
  const SubscriptItem* last_picker = nullptr;
  for (const SubscriptItem& item : parsed) {
    // Beside a tensor, an integer counts as one more.
    if (item.kind == Kind::integer || item.kind == Kind::tensor) {
      result.destination = last_picker == nullptr ? window.rank() : last_picker + 1 == &item ? result.destination : 0;
      last_picker = &item;
    }
    switch (item.kind) {
      case Kind::integer:
        window.offset += normalize_index(item.numbers[0].value_or(0), dim, whole.shape[dim]) * whole.strides[dim];
        ++dim;
        break;
      case Kind::slice:
        keep(1);
        window.slice(window.rank() - 1, item.numbers[0], item.numbers[1], item.numbers[2].value_or(1));
        break;
      case Kind::ellipsis:
        keep(left_over);
        break;
      case Kind::new_axis:
        window.push_back(1, 0);
        break;
      case Kind::tensor:
        for (int64_t i = 0; i < item.covered; ++i, ++dim)
          window.insert(indexed++, whole.shape[dim], whole.strides[dim]);
        break;
    }
  }
  keep(whole.rank() - dim);
  return result;
}

}  // namespace backplane::kernels
