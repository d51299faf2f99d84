#include "calls/steps.hpp"

#include <algorithm>

namespace backplane::gradcheck {
namespace {

Input* find_input(Problem& problem, const std::string& name) {
  const auto found = std::ranges::find(problem.inputs, name, &Input::name);
  return found != problem.inputs.end() ? &*found : nullptr;
}

void narrow(Input& input, std::size_t element, Range to) {
  if (input.ranges.size() == 1)
    input.ranges.resize(static_cast<std::size_t>(input.value.numel()), Range(input.ranges[0]));
  Range& range = input.ranges[element];
  range = {std::max(range.low, to.low), std::min(range.high, to.high)};
}

/// Two values that must stay in order may each go half of the way to the other.
void keep_apart(Input& lower, std::size_t i, double low, Input& upper, std::size_t j, double high) {
  const double middle = low + (high - low) / 2;
  narrow(lower, i, {.high = middle});
  narrow(upper, j, {.low = middle});
}

/// One matrix of an input, dense or sparse.
struct Matrix {
  struct Entry {
    std::size_t row;
    std::size_t column;
    /// Its flat position in the input.
    std::size_t element;
  };
  std::size_t rows = 0;
  std::vector<Entry> entries;
};

std::vector<Matrix> matrices_of(Problem& problem, const Input& input, const Constraint& constraint) {
  std::vector<Matrix> matrices;
  if (constraint.csr) {
    const auto pointers = find_input(problem, constraint.csr->row_pointers)->value.to_vector<std::size_t>();
    const auto columns = find_input(problem, constraint.csr->columns)->value.to_vector<std::size_t>();
    require(!pointers.empty() && std::ranges::is_sorted(pointers) && pointers.back() == columns.size() &&
                std::ssize(columns) == input.value.numel(),
            input.name, " and its indices are no matrix in CSR form");
    Matrix& matrix = matrices.emplace_back(Matrix{pointers.size() - 1, {}});
    for (std::size_t row = 0; row < matrix.rows; ++row) {
      for (std::size_t at = pointers[row]; at < pointers[row + 1]; ++at)
        matrix.entries.push_back({row, columns[at], at});
    }
    return matrices;
  }
  require(input.value.rank() >= 2, input.name, " is no matrix");
  const auto rows = static_cast<std::size_t>(input.value.size(-2));
  const auto columns = static_cast<std::size_t>(input.value.size(-1));
  for (std::size_t at = 0; std::cmp_less(at, input.value.numel()); ++at) {
    if (at % (rows * columns) == 0) matrices.push_back({rows, {}});
    matrices.back().entries.push_back({at / columns % rows, at % columns, at});
  }
  return matrices;
}

void tie_to_transpose(Input& input, const Matrix& matrix) {
  input.copies.resize(static_cast<std::size_t>(input.value.numel()));
  // The entries are in order of row and column.
  const auto place = [](const Matrix::Entry& entry) { return std::pair{entry.row, entry.column}; };
  for (const Matrix::Entry& entry : matrix.entries) {
    const std::pair lower{std::max(entry.row, entry.column), std::min(entry.row, entry.column)};
    const auto found = std::ranges::lower_bound(matrix.entries, lower, {}, place);
    require(found != matrix.entries.end() && place(*found) == lower, input.name, " is not symmetric");
    input.copies[entry.element] = found->element;
  }
}

/// The trace of the inverse, by Cholesky's factor; not finite unless the matrix is positive definite.
double trace_of_inverse(const Matrix& matrix, const Vector& values) {
  const std::size_t n = matrix.rows;
  std::vector<Vector> factor(n, Vector(n));
  for (const Matrix::Entry& entry : matrix.entries) factor[entry.row].at(entry.column) = values[entry.element];
  const auto head = [](const Vector& row, std::size_t count) { return std::span(row).first(count); };
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      const double rest = factor[i][j] - dot(head(factor[i], j), head(factor[j], j));
      factor[i][j] = j < i ? rest / factor[j][j] : std::sqrt(rest);
    }
  }
  double trace = 0;
  for (std::size_t k = 0; k < n; ++k) {
    Vector column(n);
    for (std::size_t i = k; i < n; ++i)
      column[i] = ((i == k ? 1 : 0) - dot(head(factor[i], i).subspan(k), head(column, i).subspan(k))) / factor[i][i];
    trace += dot(column, column);
  }
  return trace;
}

/// How far the entries of each row may move, all at once, and leave the matrix in its set.
Vector room_by_row(const Matrix& matrix, const Vector& values, Structure structure) {
  Vector margins(matrix.rows);
  if (structure == Structure::spd) {
    // The least eigenvalue is at least 1 / trace. Steps of random signs have a norm of about sqrt(n) times their size.
    margins.assign(matrix.rows, 1 / (trace_of_inverse(matrix, values) * std::sqrt(static_cast<double>(matrix.rows))));
    return margins;
  }
  Vector counts(matrix.rows);
  for (const Matrix::Entry& entry : matrix.entries) {
    margins[entry.row] += (entry.row == entry.column ? 1 : -1) * std::abs(values[entry.element]);
    ++counts[entry.row];
  }
  // A row of a tall matrix may have no diagonal entry.
  for (std::size_t row = 0; row < matrix.rows; ++row)
    margins[row] = margins[row] > 0 ? margins[row] / counts[row] : infinity;
  return margins;
}

void confine_matrices(Problem& problem, Input& input, const Constraint& constraint) {
  const Vector values = input.value.to_vector();
  for (const Matrix& matrix : matrices_of(problem, input, constraint)) {
    if (constraint.structure != Structure::diagonally_dominant) tie_to_transpose(input, matrix);
    if (constraint.structure == Structure::symmetric) continue;
    const Vector room = room_by_row(matrix, values, constraint.structure);
    for (const Matrix::Entry& entry : matrix.entries) {
      const double distance = room[entry.row] > 0 ? room[entry.row] : 0;
      narrow(input, entry.element, {values[entry.element] - distance, values[entry.element] + distance});
    }
  }
}

void confine_simplex(Input& input) {
  const Vector values = input.value.to_vector();
  input.simplex_size = static_cast<std::size_t>(input.value.size(-1));
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double largest = largest_of(std::span(values).subspan(i - i % input.simplex_size, input.simplex_size));
    narrow(input, i, {0, values[i] + largest / static_cast<double>(input.simplex_size)});
  }
}

void confine_increasing(Input& input) {
  const Vector values = input.value.to_vector();
  const auto width = static_cast<std::size_t>(input.value.size(-1));
  for (std::size_t i = 1; i < values.size(); ++i) {
    if (i % width != 0) keep_apart(input, i - 1, values[i - 1], input, i, values[i]);
  }
}

void confine_above(Input& upper, Input& lower) {
  const Vector highs = upper.value.to_vector();
  const Vector lows = lower.value.to_vector();
  for_each_broadcast_pair(lower.value.shape(), upper.value.shape(),
                          [&](std::size_t i, std::size_t j) { keep_apart(lower, i, lows[i], upper, j, highs[j]); });
}

}  // namespace

void for_each_broadcast_pair(Dims a, Dims b, const std::function<void(std::size_t, std::size_t)>& visit) {
  const Shape both = broadcast_shapes(a, b);
  const auto positions = [&](Dims shape) {
    return detail::generate(shape, [](int64_t i) { return i; }).broadcast_to(both).to_vector<std::size_t>();
  };
  const std::vector<std::size_t> in_a = positions(a);
  const std::vector<std::size_t> in_b = positions(b);
  for (std::size_t k = 0; k < in_a.size(); ++k) visit(in_a[k], in_b[k]);
}

void confine_steps(Problem& problem, const std::map<std::string, Constraint>& constraints) {
  for (const auto& [name, constraint] : constraints) {
    Input* input = find_input(problem, name);
    if (input == nullptr || input->value.numel() == 0) continue;
    problem.is_structured |= !constraint.has_free_elements();
    if (is_complex(input->value.dtype())) continue;
    if (Input* lower = find_input(problem, constraint.above)) confine_above(*input, *lower);
    if (!is_floating(input->value.dtype())) continue;
    using enum Structure;
    if (constraint.structure == increasing) confine_increasing(*input);
    if (constraint.structure == simplex) confine_simplex(*input);
    if (constraint.structure == spd || constraint.structure == symmetric || constraint.structure == diagonally_dominant)
      confine_matrices(problem, *input, constraint);
  }
}

bool keeps_constraints(const Call& call) {
  try {
    for (const Input& input : problem_of(call).inputs) {
      if (!can_have_gradient(input.value.dtype())) continue;
      // A constant may be infinite, as a mask is.
      const bool is_unbounded = input.ranges[0].low == -infinity && input.ranges[0].high == infinity;
      if (!input.varied && input.ranges.size() == 1 && is_unbounded && input.copies.empty()) continue;
      const Vector values = reals_of(input.value);
      const double rounding = std::sqrt(Precision::of(input.value.dtype()).epsilon);
      for (std::size_t i = 0; i < values.size(); ++i) {
        const Constraint own{input.ranges[input.ranges.size() == 1 ? 0 : i], input.closed};
        const double copied = input.copies.empty() ? values[i] : values[input.copies[i]];
        if (!own.admits(values[i]) || std::abs(copied - values[i]) > rounding * std::abs(copied)) return false;
      }
    }
    return true;
  } catch (const Error& error) {
    if (aborts_check(error)) throw;
    return false;
  }
}

}  // namespace backplane::gradcheck
