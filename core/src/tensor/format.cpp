#include "tensor/format.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <vector>

namespace backplane::core {
namespace {

constexpr int64_t abridge_above = 1000;
constexpr int64_t edge_items = 3;
/// All that NumPy shows of any tensor with six dims.
constexpr int64_t max_shown = 46656;
constexpr std::size_t line_width = 75;
constexpr std::size_t max_decimals = 8;
constexpr int64_t gap = -1;

using Cells = std::vector<std::string>;

/// The indices that are shown of one dim, with `gap` for those left out.
std::vector<int64_t> shown_indices(const TensorImpl& tensor, int64_t dim) {
  const int64_t size = tensor.shape[dim];
  // Many short dims would otherwise be shown whole, and a broadcast view has any number of elements.
  int64_t shown = 1;
  for (const int64_t each : tensor.dims().from(dim)) shown *= std::min(each, 2 * edge_items);
  if (shown > max_shown && size > 1) return {0, gap};
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < size; ++i) {
    if (tensor.numel > abridge_above && size > 2 * edge_items && i == edge_items) {
      indices.push_back(gap);
      i = size - edge_items;
    }
    indices.push_back(i);
  }
  return indices;
}

template <class T>
void collect(const TensorImpl& tensor, int64_t dim, const T* data, std::vector<T>& values) {
  if (dim == tensor.rank) return values.push_back(*data);
  for (const int64_t i : shown_indices(tensor, dim)) {
    if (i != gap) collect(tensor, dim + 1, data + i * tensor.strides[dim], values);
  }
}

struct Digits {
  std::string whole;
  std::string fraction;
  std::string exponent;
};

/// The shortest digits that read back as `value`, rounded to at most `decimals`.
template <class T>
Digits digits_of(T value, std::chars_format style, std::size_t decimals) {
  std::array<char, 512> buffer{};
  const auto split = [&](char* end) {
    const std::string text(buffer.data(), end);
    const std::size_t exponent = std::min(text.find('e'), text.size());
    const std::size_t point = std::min(text.find('.'), exponent);
    Digits digits{text.substr(0, point), point < exponent ? text.substr(point + 1, exponent - point - 1) : "",
                  text.substr(exponent)};
    digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
    return digits;
  };
  Digits shortest = split(std::to_chars(buffer.begin(), buffer.end(), value, style).ptr);
  if (shortest.fraction.size() <= decimals) return shortest;
  return split(std::to_chars(buffer.begin(), buffer.end(), value, style, static_cast<int>(decimals)).ptr);
}

template <class T>
std::string non_finite_text(T value) {
  return std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
}

template <class T>
std::string scalar_text(T value) {
  if constexpr (ComplexNumber<T>) {
    const std::string imaginary = scalar_text(value.imag());
    return message('(', scalar_text(value.real()), imaginary.starts_with('-') ? "" : "+", imaginary, "j)");
  } else if constexpr (std::is_floating_point_v<T>) {
    if (!std::isfinite(value)) return non_finite_text(value);
    const bool plain = value == 0 || (std::abs(value) >= T(1e-4) && std::abs(value) < T(1e16));
    const Digits digits = digits_of(value, plain ? std::chars_format::fixed : std::chars_format::scientific, SIZE_MAX);
    if (digits.fraction.empty()) return digits.whole + (plain ? ".0" : digits.exponent);
    return digits.whole + '.' + digits.fraction + digits.exponent;
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? "True" : "False";
  } else {
    return message(value);
  }
}

/// All numbers share one notation, and line up at the decimal point.
template <class T>
Cells floating_cells(const std::vector<T>& values) {
  T smallest = INFINITY;
  T largest = 0;
  for (const T value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    smallest = std::min(smallest, std::abs(value));
    largest = std::max(largest, std::abs(value));
  }
  const bool scientific = largest >= T(1e8) || smallest < T(1e-4) || largest / smallest > 1000;
  std::vector<Digits> all;
  std::size_t decimals = 0;
  std::size_t exponent_size = 0;
  for (const T value : values) {
    const auto style = scientific ? std::chars_format::scientific : std::chars_format::fixed;
    all.push_back(std::isfinite(value) ? digits_of(value, style, max_decimals) : Digits{});
    decimals = std::max(decimals, all.back().fraction.size());
    exponent_size = std::max(exponent_size, all.back().exponent.size());
  }
  Cells cells;
  for (std::size_t i = 0; i < values.size(); ++i) {
    Digits& digits = all[i];
    digits.fraction.resize(decimals, scientific ? '0' : ' ');
    if (!digits.exponent.empty()) digits.exponent.insert(2, exponent_size - digits.exponent.size(), '0');
    cells.push_back(std::isfinite(values[i]) ? digits.whole + '.' + digits.fraction + digits.exponent
                                             : non_finite_text(values[i]));
  }
  return cells;
}

void align_right(Cells& cells, std::size_t width = 0) {
  for (const std::string& cell : cells) width = std::max(width, cell.size());
  for (std::string& cell : cells) cell.insert(0, width - cell.size(), ' ');
}

/// The real parts line up, and so do the imaginary ones.
template <class T>
Cells complex_cells(const std::vector<std::complex<T>>& values) {
  std::vector<T> real;
  std::vector<T> imaginary;
  for (const std::complex<T> value : values) {
    real.push_back(value.real());
    imaginary.push_back(value.imag());
  }
  Cells cells = floating_cells(imaginary);
  for (std::string& cell : cells) {
    if (!cell.starts_with('-')) cell.insert(0, 1, '+');
    cell.insert(cell.find_last_not_of(' ') + 1, 1, 'j');
  }
  align_right(cells);
  const Cells real_cells = floating_cells(real);
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i].insert(0, real_cells[i]);
  return cells;
}

template <class T>
Cells aligned_cells(const TensorImpl& tensor) {
  std::vector<T> values;
  collect(tensor, 0, static_cast<const T*>(tensor.data), values);
  Cells cells;
  if constexpr (ComplexNumber<T>) {
    cells = complex_cells(values);
  } else if constexpr (std::is_floating_point_v<T>) {
    cells = floating_cells(values);
  } else {
    for (const T value : values) cells.push_back(scalar_text(value));
  }
  align_right(cells, std::is_same_v<T, bool> ? scalar_text(false).size() : 0);
  return cells;
}

void lay_out(const TensorImpl& tensor, int64_t dim, Cells::const_iterator& cell, std::string& text) {
  const auto dims_within = static_cast<std::size_t>(tensor.rank - dim - 1);
  const std::string indent(static_cast<std::size_t>(dim) + 1, ' ');
  text += '[';
  bool first = true;
  for (const int64_t i : shown_indices(tensor, dim)) {
    if (dims_within > 0) {
      if (!first) text.append(dims_within, '\n').append(indent);
      if (i == gap) {
        text += "...";
      } else {
        lay_out(tensor, dim + 1, cell, text);
      }
    } else {
      const std::string word = i == gap ? "..." : *cell++;
      const std::size_t column = text.size() - (text.rfind('\n') + 1);
      if (!first && column + 1 + word.size() > line_width - indent.size()) {
        text.erase(text.find_last_not_of(' ') + 1).append("\n").append(indent);
      } else if (!first) {
        text += ' ';
      }
      text += word;
    }
    first = false;
  }
  text += ']';
}

}  // namespace

std::string format_tensor(const TensorImpl& tensor) {
  if (tensor.numel == 0) return "[]";
  return dispatch_any(tensor.type(), [&]<class T> {
    if (tensor.rank == 0) return scalar_text(*static_cast<const T*>(tensor.data));
    const Cells cells = aligned_cells<T>(tensor);
    auto next = cells.begin();
    std::string text;
    lay_out(tensor, 0, next, text);
    return text;
  });
}

}  // namespace backplane::core
