#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "kernels/family.hpp"

namespace backplane::linalg {
namespace {

struct Kron : Function<Kron> {
  static constexpr auto signature = "kron(Tensor a, Tensor b) -> Tensor";
  static constexpr auto description = "The Kronecker product: each element of a times b, as one block of the result";
  static constexpr Traits traits{.dtypes = known_dtypes, .strided = true};

  static Tensor compose(const Tensor& a, const Tensor& b) {
    // Each dim of the result is a dim of a and then one of b. Those of size 1 are left out, to keep the rank low.
    Shape a_shape;
    Shape b_shape;
    Shape shape;
    for (int64_t back = std::max(a.rank(), b.rank()); back > 0; --back) {
      const int64_t of_a = back <= a.rank() ? a.size(-back) : 1;
      const int64_t of_b = back <= b.rank() ? b.size(-back) : 1;
      if (of_a != 1) {
        a_shape.push_back(of_a);
        b_shape.push_back(1);
      }
      if (of_b != 1) {
        a_shape.push_back(1);
        b_shape.push_back(of_b);
      }
      shape.push_back(Dims{of_a, of_b}.product());
    }
    return reshape(reshape(a, a_shape) * reshape(b, b_shape), shape);
  }
};

/// One operand of tensordot, with its dims in two groups.
struct Contracted {
  Contracted(Tensor x, Dims dims, std::string_view name) : tensor(std::move(x)) {
    for (const int64_t given : dims) {
      require(given >= -tensor.rank() && given < tensor.rank(), "dim ", given, " is out of range for ", name,
              ", which is ", tensor.shape());
      const int64_t dim = normalize_dim(given, tensor.rank());
      require(std::ranges::count(summed, dim) == 0, "dim ", dim, " of ", name, " is listed twice");
      summed.push_back(dim);
    }
    for (int64_t dim = 0; dim < tensor.rank(); ++dim) {
      if (std::ranges::count(summed, dim) == 0) kept.push_back(dim);
    }
  }

  Shape sizes_of(Dims dims) const {
    Shape shape;
    for (const int64_t dim : dims) shape.push_back(tensor.size(dim));
    return shape;
  }

  Tensor as_matrix(Dims rows, Dims columns) const {
    Shape order = rows;
    order.append(columns);
    return reshape(permute(tensor, order), {sizes_of(rows).product(), sizes_of(columns).product()});
  }

  Tensor tensor;
  Shape summed;
  Shape kept;
};

struct Tensordot : Function<Tensordot> {
  static constexpr auto signature = "tensordot(Tensor a, Tensor b, int[] dims=[2], int[]? dims_b=None) -> Tensor";
  static constexpr auto description =
      "Sums products over dims of a and dims_b of b. Alone, dims counts the last dims of a and the first of b";
  static constexpr Traits traits{.dtypes = numeric_dtypes | complex_dtypes, .strided = true};

  static Tensor compose(const Tensor& a, const Tensor& b, Dims dims, std::optional<Dims> dims_b) {
    if (dims_b || dims.empty()) return contract(a, b, dims, dims_b.value_or(Dims()));
    require(dims.size() == 1, "without dims_b, dims must be one count, but is ", dims);
    require(dims[0] >= 0 && dims[0] <= std::min(a.rank(), b.rank()), "cannot sum over ", dims[0], " dims: a is ",
            a.shape(), ", b is ", b.shape());
    Shape last;
    Shape first;
    for (int64_t dim = 0; dim < dims[0]; ++dim) {
      last.push_back(a.rank() - dims[0] + dim);
      first.push_back(dim);
    }
    return contract(a, b, last, first);
  }

 private:
  static Tensor contract(const Tensor& a, const Tensor& b, Dims dims, Dims dims_b) {
    require(dims.size() == dims_b.size(), "dims and dims_b must be equally long, but are ", dims, " and ", dims_b);
    Contracted left(a, dims, "a");
    Contracted right(b, dims_b, "b");
    for (int64_t k = 0; k < dims.rank(); ++k) {
      const int64_t of_a = a.size(dims[k]);
      const int64_t of_b = b.size(dims_b[k]);
      if (of_a == of_b) continue;
      require(of_a == 1 || of_b == 1, "dim ", dims[k], " of a and dim ", dims_b[k], " of b differ in size: a is ",
              a.shape(), ", b is ", b.shape());
      // A size of 1 broadcasts, so the other operand can be summed by itself.
      Contracted& longer = of_a == 1 ? right : left;
      longer.tensor = sum(longer.tensor, longer.summed[k], true);
    }
    Shape shape = left.sizes_of(left.kept);
    shape.append(right.sizes_of(right.kept));
    return reshape(matmul(left.as_matrix(left.kept, left.summed), right.as_matrix(right.summed, right.kept)), shape);
  }
};

const kernels::Registered<Kron, Tensordot> tensor_products;

}  // namespace
}  // namespace backplane::linalg
