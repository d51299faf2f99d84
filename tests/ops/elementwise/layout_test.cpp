// Sizes and layouts that take the chunked, threaded and summing paths, against plain loops.
#include <cstring>

#include "support/expect.hpp"

namespace {

struct Layout {
  bp::Shape shape;
  bp::Shape strides;
  int64_t offset = 0;
};

/// Small integers, so that products and sums are exact in any order.
bp::Tensor integers_in(const Layout& layout, bp::DType dtype, int64_t seed = 0) {
  static const bp::Tensor pool = [] {
    std::vector<int64_t> values(160000);
    for (int64_t i = 0; int64_t & value : values) value = ++i * 2654435761 % 1000003 % 15 - 7;
    return bp::tensor(values);
  }();
  return pool.to(dtype).as_strided(layout.shape, layout.strides, layout.offset + seed);
}

Layout dense(const bp::Shape& shape) { return {shape, bp::row_major_strides(shape)}; }

/// Ways to hold, or to broadcast to, a [3, rows, columns] tensor.
std::vector<Layout> layouts_of(int64_t rows, int64_t columns) {
  const bp::Shape full{3, rows, columns};
  return {dense(full),
          dense({}),
          dense({columns}),
          dense({rows, 1}),
          dense({3, 1, columns}),
          dense({3, 1, 1}),
          {full, {0, 0, 0}},
          {full, {0, 1, 0}},
          {full, {rows * columns, 1, rows}},
          {full, {1, 3 * columns, 3}},
          {full, {rows * (columns + 3), columns + 3, 1}},
          {full, {-rows * columns, -columns, -1}, 3 * rows * columns}};
}

/// The core's own copy, which shares no code with the kernels.
std::vector<double> expanded(const bp::Tensor& x, bp::Dims shape) { return x.detach().broadcast_to(shape).to_vector(); }

bp::Tensor plain_product(const bp::Tensor& a, const bp::Tensor& b, bp::Dims shape) {
  std::vector<double> product = expanded(a, shape);
  std::ranges::transform(product, expanded(b, shape), product.begin(), std::multiplies<>());
  return bp::tensor(product, shape, a.dtype());
}

bool are_identical(const bp::Tensor& a, const bp::Tensor& b) {
  const std::size_t bytes = static_cast<std::size_t>(a.numel()) * bp::element_size(a.dtype());
  return a.shape() == b.shape() && a.dtype() == b.dtype() &&
         std::memcmp(a.contiguous().raw_data(), b.contiguous().raw_data(), bytes) == 0;
}

/// The same, except that 0 equals -0.
bool are_equal(const bp::Tensor& a, const bp::Tensor& b) { return are_identical(a + 0, b + 0); }

struct ThreeThreads {
  ThreeThreads() { bp::set_threads(3); }
  ~ThreeThreads() { bp::set_threads(before); }
  int before = bp::threads();
};

const std::array<std::array<int64_t, 2>, 4> matrix_sizes{{{5, 7}, {301, 3}, {37, 131}, {33, 1031}}};

}  // namespace

BOOST_AUTO_TEST_CASE(a_product_and_its_gradients_are_right_in_every_layout) {
  const ThreeThreads threads;
  for (const auto [rows, columns] : matrix_sizes) {
    const std::vector<Layout> layouts = layouts_of(rows, columns);
    const bp::Shape full = layouts[0].shape;
    for (std::size_t i = 0; i < layouts.size(); ++i) {
      BOOST_TEST_INFO_SCOPE("layout " + std::to_string(i) + " of " + std::to_string(columns) + " columns");
      const bp::DType dtype = (i + columns / 100) % 2 == 0 ? bp::float32 : bp::float64;
      const bp::Tensor a = integers_in(layouts[i], dtype).requires_grad(true);
      const bp::Tensor b = integers_in(layouts[6 + i % 6], dtype, 1).requires_grad(true);
      const bp::Tensor upstream = integers_in(layouts[i * 7 % 12], dtype, 2).broadcast_to(full);
      const bp::Tensor product = a * b;
      product.backward(upstream);
      BOOST_TEST(are_equal(product, plain_product(a, b, full)));
      BOOST_TEST(are_equal(a.grad(), plain_product(upstream, b, full).sum_to(a.shape())));
      BOOST_TEST(are_equal(b.grad(), plain_product(upstream, a, full)));
    }
  }
}

BOOST_AUTO_TEST_CASE(sums_and_differences_undo_any_broadcast_under_any_upstream_layout) {
  const ThreeThreads threads;
  const std::vector<Layout> layouts = layouts_of(19, 131);
  for (const Layout& operand : layouts) {
    for (const Layout& incoming : layouts) {
      const bp::Tensor a = integers_in(operand, bp::float32).requires_grad(true);
      const bp::Tensor b = integers_in(operand, bp::float32).requires_grad(true);
      const bp::Tensor upstream = integers_in(incoming, bp::float32).broadcast_to(layouts[0].shape);
      (bp::zeros(upstream.shape()) + a - b).backward(upstream);
      BOOST_TEST(are_equal(a.grad(), upstream.sum_to(a.shape())));
      BOOST_TEST(are_equal(b.grad(), -upstream.sum_to(a.shape())));
    }
  }
}

BOOST_AUTO_TEST_CASE(bools_and_integers_are_read_in_every_layout) {
  const ThreeThreads threads;
  for (const Layout& layout : layouts_of(70, 131)) {
    const bp::Tensor mask = integers_in(layout, bp::boolean);
    const bp::Tensor x = integers_in(layout, bp::int64, 1);
    const bp::Tensor other = integers_in(dense({3, 70, 131}), bp::int64, 2);
    const auto spread = [&](const bp::Tensor& input) { return input.broadcast_to(other.shape()).clone(); };
    BOOST_TEST(are_identical(bp::where(mask, x, other), bp::where(spread(mask), spread(x), other)));
    BOOST_TEST(are_identical(x < other, spread(x) < other));
  }
}

BOOST_AUTO_TEST_CASE(recycled_memory_and_partial_gradients_give_what_the_recorded_backward_does) {
  const ThreeThreads threads;
  const auto gradients = [](bool recorded) {
    const bp::Tensor x = integers_in(dense({300, 401}), bp::float64).clone().requires_grad(true);
    const bp::Tensor y = integers_in(dense({300, 401}), bp::float64, 1).clone().requires_grad(true);
    const bp::Tensor scale = integers_in(dense({300, 1}), bp::float64, 2).clone().requires_grad(true);
    const bp::Tensor centred = x - scale;
    const bp::Tensor result = (centred * centred + (x + 1) * (y - 2)) * scale + bp::maximum(-x, y * 2) * x -
                              bp::where(x > 0, x * y, y) + bp::maximum(y, y);
    (result * 2).backward(integers_in(dense({300, 401}), bp::float64, 3), {.create_graph = recorded});
    std::array grads{x.grad().detach(), y.grad().detach(), scale.grad().detach()};
    result.clear_leaf_grads();
    return grads;
  };
  const auto fast = gradients(false);
  const auto recorded = gradients(true);
  for (std::size_t i = 0; i < fast.size(); ++i) BOOST_TEST(are_equal(fast[i], recorded[i]), "gradient " << i);
}

BOOST_AUTO_TEST_CASE(a_broadcast_float32_gradient_keeps_counting_past_two_to_the_24) {
  const ThreeThreads threads;
  constexpr int64_t count = 3 << 23;
  const bp::Tensor column = bp::ones({count / 1024, 1});
  const bp::Tensor row = bp::ones({1024});
  const bp::Tensor scale = bp::ones({}).requires_grad(true);
  const bp::Tensor wide = column.broadcast_to({count / 1024, 1024});
  (wide * scale).backward(row.broadcast_to(wide.shape()));
  BOOST_TEST(scale.grad().item<int64_t>() == count);
}

BOOST_AUTO_TEST_CASE(a_threaded_broadcast_gradient_repeats_bit_for_bit) {
  const ThreeThreads threads;
  const bp::Tensor x = bp::sin(bp::arange(400 * 300, bp::float64)).as_strided({400, 300}, {300, 1});
  const auto gradient = [&] {
    const bp::Tensor row = bp::ones({300}, bp::float64).requires_grad(true);
    (x / row).backward(x);
    return row.grad();
  };
  const bp::Tensor first = gradient();
  for (int repeat = 0; repeat < 5; ++repeat) BOOST_TEST(are_identical(gradient(), first));
}

BOOST_AUTO_TEST_CASE(a_temporary_lends_its_memory_and_a_named_tensor_does_not) {
  bp::Tensor x = bp::zeros({1000});
  const void* memory = x.raw_data();
  BOOST_TEST(bp::exp(x).raw_data() != memory);
  x = bp::exp(std::move(x));
  BOOST_TEST(x.raw_data() == memory);
}

BOOST_AUTO_TEST_CASE(scaling_by_a_constant_does_not_keep_the_tensor_that_is_scaled) {
  const bp::Tensor x = bp::ones({1000}).requires_grad(true);
  bp::Tensor shifted = x + 1;
  const void* memory = shifted.raw_data();
  shifted = std::move(shifted) * 3;
  shifted = std::move(shifted) / 2;
  BOOST_TEST(shifted.raw_data() == memory);
}
