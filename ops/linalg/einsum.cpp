#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "kernels/family.hpp"
#include "linalg/einsum_equation.hpp"
#include "linalg/einsum_order.hpp"

namespace backplane::linalg {
namespace {

/// -1 if it is not there.
int64_t position_of(int64_t index, Dims indices) {
  const auto* found = std::ranges::find(indices, index);
  return found == indices.end() ? -1 : found - indices.begin();
}

Tensor reshaped(const Tensor& x, Dims shape) { return x.shape() == shape ? x : reshape(x, shape); }

/// A tensor, with the index of each dim.
struct Factor {
  Tensor tensor;
  Shape indices;

  bool has(int64_t index) const { return position_of(index, indices) >= 0; }

  /// Its dims in the order of the indices in `groups`, which list each of them once.
  Tensor arranged(std::initializer_list<Dims> groups) const {
    Shape dims;
    for (const Dims group : groups) {
      for (const int64_t index : group) dims.push_back(position_of(index, indices));
    }
    return std::ranges::is_sorted(dims) ? tensor : permute(tensor, dims);
  }

  void take_diagonals() {
    for (int64_t dim = 1; dim < indices.rank(); ++dim) {
      const int64_t index = indices[dim];
      const int64_t first = position_of(index, indices);
      if (first == dim) continue;
      if (tensor.size(first) != tensor.size(dim)) {
        fail(index_name(index), " is repeated in one operand with sizes ", tensor.size(first), " and ",
             tensor.size(dim));
      }
      tensor = diagonal(tensor, 0, first, dim);
      indices.erase(dim);
      indices.erase(first);
      indices.push_back(index);
      dim = 0;
    }
  }

  /// A factor is constant along a dim of size 1, however far that is broadcast.
  void drop_single_dims() {
    Shape shape = tensor.shape();
    for (int64_t dim = shape.rank() - 1; dim >= 0; --dim) {
      if (shape[dim] != 1) continue;
      shape.erase(dim);
      indices.erase(dim);
    }
    tensor = reshaped(tensor, shape);
  }
};

/// Multiplies factors two at a time, summing over each index as soon as no other factor has it.
class Contraction {
 public:
  Contraction(const Equation& equation, TensorList operands) : result_(equation.result) {
    sizes_.fill(1);
    for (const int64_t index : result_) ++holders_[index];
    for (std::size_t k = 0; k < operands.size(); ++k) add_operand({operands[k], equation.operands[k]}, k);
    for (Factor& factor : factors_) sum_unshared(factor);
  }

  Tensor run() {
    if (factors_.size() == 2) {
      factors_[0] = multiply(factors_[0], factors_[1]);
    } else if (factors_.size() > 2) {
      for (const auto& [first, second] : best_order())
        factors_[first] = multiply(factors_[first], std::exchange(factors_[second], {}));
    }
    Shape present;
    for (const int64_t index : result_) {
      if (factors_.front().has(index)) present.push_back(index);
    }
    return reshaped(factors_.front().arranged({present}), sizes_of(result_));
  }

 private:
  /// The roles of two factors' indices in their product.
  struct Roles {
    Shape batch;
    Shape rows;
    Shape summed;
    Shape columns;
  };

  void add_operand(Factor factor, std::size_t number) {
    factor.take_diagonals();
    factor.drop_single_dims();
    for (int64_t dim = 0; dim < factor.indices.rank(); ++dim) {
      const int64_t index = factor.indices[dim];
      const int64_t size = factor.tensor.size(dim);
      if (sizes_[index] != 1 && sizes_[index] != size) {
        fail(index_name(index), " has size ", size, " in operand ", number, ", but ", sizes_[index],
             " in an earlier one");
      }
      sizes_[index] = size;
      ++holders_[index];
    }
    factors_.push_back(std::move(factor));
  }

  void sum_unshared(Factor& factor) const {
    Shape dims;
    for (int64_t dim = factor.indices.rank() - 1; dim >= 0; --dim) {
      if (holders_[factor.indices[dim]] > 1) continue;
      dims.push_back(dim);
      factor.indices.erase(dim);
    }
    if (!dims.empty()) factor.tensor = sum(factor.tensor, dims);
  }

  Shape sizes_of(Dims indices) const {
    Shape shape;
    for (const int64_t index : indices) shape.push_back(sizes_[index]);
    return shape;
  }

  Roles roles(const Factor& a, const Factor& b) const {
    Roles found;
    for (const int64_t index : a.indices) {
      if (b.has(index)) {
        (holders_[index] > 2 ? found.batch : found.summed).push_back(index);
      } else {
        found.rows.push_back(index);
      }
    }
    for (const int64_t index : b.indices) {
      if (!a.has(index)) found.columns.push_back(index);
    }
    return found;
  }

  ContractionOrder best_order() const {
    const auto set_of = [](Dims indices) {
      IndexSet set;
      for (const int64_t index : indices) set.set(static_cast<std::size_t>(index));
      return set;
    };
    std::vector<IndexSet> sets;
    sets.reserve(factors_.size());
    for (const Factor& factor : factors_) sets.push_back(set_of(factor.indices));
    return contraction_order(sets, set_of(result_), sizes_);
  }

  Factor multiply(const Factor& a, const Factor& b) {
    const Roles pair = roles(a, b);
    const auto as_matrices = [&](const Factor& factor, Dims rows, Dims columns) {
      Shape shape = sizes_of(pair.batch);
      shape.append({sizes_of(rows).product(), sizes_of(columns).product()});
      return reshaped(factor.arranged({pair.batch, rows, columns}), shape);
    };
    const Tensor left = as_matrices(a, pair.rows, pair.summed);
    const Tensor right = as_matrices(b, pair.summed, pair.columns);
    for (const int64_t index : pair.batch) --holders_[index];
    Shape indices = pair.batch;
    indices.append(pair.rows);
    indices.append(pair.columns);
    return {reshaped(pair.summed.empty() ? left * right : matmul(left, right), sizes_of(indices)), indices};
  }

  Shape result_;
  std::vector<Factor> factors_;
  IndexSizes sizes_;
  /// How many factors have each index. The result counts as one.
  std::array<int64_t, index_count> holders_{};
};

struct Einsum : Function<Einsum> {
  static constexpr auto signature = "einsum(str equation, Tensor[] operands) -> Tensor";
  static constexpr auto description = "A sum of products in Einstein's notation, such as \"bij,bjk->bik\"";
  static constexpr Traits traits{.dtypes = known_dtypes, .strided = true};

  static Tensor compose(std::string_view equation, TensorList operands) {
    return Contraction(parse_equation(equation, operands), operands).run();
  }
};

const kernels::Registered<Einsum> einstein_sum;

}  // namespace
}  // namespace backplane::linalg
