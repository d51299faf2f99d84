// The sum over stored entries of a[i, j] left[i, k] right[j, k] is linear in each of its three operands. Its gradients
// by them are the three products here, so the backward of each is made of the other two, at every order.
#include <backplane/ops.hpp>
#include <backplane/parallel.hpp>
#include <backplane/shapes.hpp>

#include "operators.hpp"
#include "pattern.hpp"

namespace backplane::sparse {
namespace {

Shape with_row_count(const Tensor& dense, int64_t row_count) {
  Shape shape = dense.shape();
  shape[0] = row_count;
  return shape;
}

template <class Visit>
void for_each_row(const Pattern& a, int64_t width, const Visit& visit) {
  if (a.row_count == 0) return;
  parallel_for(a.row_count, grain_for((a.entry_count / a.row_count + 1) * std::max<int64_t>(width, 1)),
               [&](int64_t begin, int64_t end) {
                 for (int64_t row = begin; row < end; ++row) visit(row);
               });
}

template <class T>
void add_multiple(T* __restrict to, T factor, const T* __restrict from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] += factor * from[i];
}

/// aᵀ b, for an `a` of `column_count` columns.
Tensor transposed_product(const Tensor& values, const Tensor& row_pointers, const Tensor& columns, const Tensor& b,
                          int64_t column_count);

struct Product : Function<Product> {
  static constexpr auto signature =
      "sparse_matmul(Tensor values, Tensor<int64> row_pointers, Tensor<int64> columns, Tensor b) -> Tensor";
  static constexpr auto description = "A matrix in compressed sparse rows times a dense vector or matrix";

  static TensorType shapes(const Tensor& values, const Tensor& row_pointers, const Tensor& columns, const Tensor& b) {
    checked_width(b);
    return {with_row_count(b, checked_row_count(values, row_pointers, columns)), b.dtype()};
  }
  static const void* extension(const char* name) { return offer_shapes<Product>(name); }

  template <class T>
  static Tensor forward(Context& ctx, const Tensor& values, const Tensor& row_pointers, const Tensor& columns,
                        const Tensor& b) {
    const int64_t width = checked_width(b);
    const Pattern a = checked_pattern(values, row_pointers, columns, b.size(0));
    ctx.save(values, row_pointers, columns, b);
    Tensor result = empty(with_row_count(b, a.row_count), b.dtype());
    const T* entries = values.data<T>();
    const T* in = b.data<T>();
    T* out = result.mutable_data<T>();
    if (width == 1) {
      for_each_row(a, 1, [=](int64_t row) {
        double total = 0;
        for (int64_t k = a.starts[row]; k < a.starts[row + 1]; ++k) total += double{entries[k]} * in[a.columns[k]];
        out[row] = static_cast<T>(total);
      });
      return result;
    }
    for_each_row(a, width, [=](int64_t row) {
      std::fill_n(out + row * width, width, 0);
      for (int64_t k = a.starts[row]; k < a.starts[row + 1]; ++k) {
        add_multiple(out + row * width, entries[k], in + a.columns[k] * width, width);
      }
    });
    return result;
  }
  static Tensors<4> backward(const Context& ctx, const Tensor& grad) {
    const Tensor& row_pointers = ctx.saved(1);
    const Tensor& columns = ctx.saved(2);
    const Tensor& b = ctx.saved(3);
    return {ctx.needs_grad(0) ? sampled_product(grad, row_pointers, columns, b) : Tensor(), Tensor(), Tensor(),
            ctx.needs_grad(3) ? transposed_product(ctx.saved(0), row_pointers, columns, grad, b.size(0)) : Tensor()};
  }
  static Tensor jvp(const JvpContext& ctx, const Tensor& values, const Tensor& row_pointers, const Tensor& columns,
                    const Tensor& b) {
    const auto of_indices = [](const Tensor& /*tangent*/) { return Tensor(); };
    return ctx.sum_of_terms([&](const Tensor& tangent) { return apply(tangent, row_pointers, columns, b); }, of_indices,
                            of_indices,
                            [&](const Tensor& tangent) { return apply(values, row_pointers, columns, tangent); });
  }
};

struct TransposedProduct : Function<TransposedProduct> {
  static constexpr auto signature =
      "sparse_transposed_matmul(Tensor values, Tensor<int64> row_pointers, Tensor<int64> columns, Tensor b, "
      "int column_count) -> Tensor";

  template <class T>
  static Tensor forward(Context& ctx, const Tensor& values, const Tensor& row_pointers, const Tensor& columns,
                        const Tensor& b, int64_t column_count) {
    const Pattern a(row_pointers, columns);
    const int64_t width = checked_width(b);
    ctx.save(values, row_pointers, columns, b);
    Tensor result = zeros(with_row_count(b, column_count), b.dtype());
    const T* entries = values.data<T>();
    const T* in = b.data<T>();
    T* out = result.mutable_data<T>();
    const auto add_columns = [=](int64_t first, auto count) {
      for (int64_t row = 0; row < a.row_count; ++row) {
        for (int64_t k = a.starts[row]; k < a.starts[row + 1]; ++k) {
          add_multiple(out + a.columns[k] * width + first, entries[k], in + row * width + first, count);
        }
      }
    };
    // Rows of `a` add to the same places, so threads share out the columns of b, a few cache lines at least.
    constexpr int64_t min_columns = 32;
    if (width == 1) {
      add_columns(0, std::integral_constant<int64_t, 1>());
    } else {
      parallel_for(width, std::max(min_columns, grain_for(a.entry_count + 1)),
                   [&](int64_t begin, int64_t end) { add_columns(begin, end - begin); });
    }
    return result;
  }
  static Tensors<4> backward(const Context& ctx, const Tensor& grad) {
    const Tensor& row_pointers = ctx.saved(1);
    const Tensor& columns = ctx.saved(2);
    return {ctx.needs_grad(0) ? sampled_product(ctx.saved(3), row_pointers, columns, grad) : Tensor(), Tensor(),
            Tensor(), ctx.needs_grad(3) ? Product::apply(ctx.saved(0), row_pointers, columns, grad) : Tensor()};
  }
};

struct SampledProduct : Function<SampledProduct> {
  static constexpr auto signature =
      "sparse_sampled_matmul(Tensor left, Tensor<int64> row_pointers, Tensor<int64> columns, Tensor right) -> Tensor";

  template <class T>
  static Tensor forward(Context& ctx, const Tensor& left, const Tensor& row_pointers, const Tensor& columns,
                        const Tensor& right) {
    const Pattern a(row_pointers, columns);
    const int64_t width = checked_width(left);
    ctx.save(left, row_pointers, columns, right);
    Tensor result = empty({a.entry_count}, left.dtype());
    const T* lefts = left.data<T>();
    const T* rights = right.data<T>();
    T* out = result.mutable_data<T>();
    for_each_row(a, width, [=](int64_t row) {
      for (int64_t k = a.starts[row]; k < a.starts[row + 1]; ++k) {
        double total = 0;
        for (int64_t i = 0; i < width; ++i) total += double{lefts[row * width + i]} * rights[a.columns[k] * width + i];
        out[k] = static_cast<T>(total);
      }
    });
    return result;
  }
  static Tensors<4> backward(const Context& ctx, const Tensor& grad) {
    const Tensor& row_pointers = ctx.saved(1);
    const Tensor& columns = ctx.saved(2);
    const Tensor& right = ctx.saved(3);
    return {
        ctx.needs_grad(0) ? Product::apply(grad, row_pointers, columns, right) : Tensor(), Tensor(), Tensor(),
        ctx.needs_grad(3) ? transposed_product(grad, row_pointers, columns, ctx.saved(0), right.size(0)) : Tensor()};
  }
};

Tensor transposed_product(const Tensor& values, const Tensor& row_pointers, const Tensor& columns, const Tensor& b,
                          int64_t column_count) {
  return TransposedProduct::apply(values, row_pointers, columns, b, column_count);
}

}  // namespace

Tensor sampled_product(const Tensor& left, const Tensor& row_pointers, const Tensor& columns, const Tensor& right) {
  return SampledProduct::apply(left, row_pointers, columns, right);
}

Operator matmul_operator() { return Product::as_operator(); }

}  // namespace backplane::sparse
