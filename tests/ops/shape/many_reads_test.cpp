// Reading a tensor part by part must not make a gradient of its whole size for each part.
#include "support/counted_memory.hpp"
#include "support/expect.hpp"

namespace {

constexpr int64_t read_count = 400;

/// Reads column i of a matrix with 4 rows.
using ColumnRead = bp::Tensor (*)(const bp::Tensor& x, int64_t i);

constexpr auto column_reads = std::to_array<ColumnRead>({
    [](const bp::Tensor& x, int64_t i) { return bp::select(x, 1, i); },
    [](const bp::Tensor& x, int64_t i) { return bp::slice(x, 1, i, i + 1); },
    [](const bp::Tensor& x, int64_t i) {
      return x[{bp::Slice(0, 4), i}];
    },
    [](const bp::Tensor& x, int64_t i) {
      return bp::stack({x[{0, i}], x[{1, i}], x[{2, i}], x[{3, i}]});
    },
    [](const bp::Tensor& x, int64_t i) {
      return x[{bp::new_axis, bp::Slice({}, {}, -1), i}];
    },
    [](const bp::Tensor& x, int64_t i) {
      return x[{bp::ellipsis, bp::tensor({i})}];
    },
    [](const bp::Tensor& x, int64_t i) {
      return x[{bp::arange(4), bp::new_axis, i}];
    },
    [](const bp::Tensor& x, int64_t i) {
      return bp::index(x, {bp::arange(4), bp::scalar(i)});
    },
    [](const bp::Tensor& x, int64_t i) { return bp::index_select(x, 1, bp::tensor({i})); },
    [](const bp::Tensor& x, int64_t i) {
      return bp::gather(x, 1, bp::full({4, 1}, i, bp::int64));
    },
});

/// Returns something else than the partial gradient that it takes.
struct KeepsPartialGradient : bp::Function<KeepsPartialGradient> {
  static constexpr auto signature = "keeps_partial_gradient(Tensor x) -> Tensor";

  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) { return x; }
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& /*grad*/) {
    return bp::sum(ctx.take_partial_gradient_or_zeros(0));
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(n_reads_allocate_linear_memory_in_each_of_three_passes) {
  for (const bool anomalies : {false, true}) {
    const bp::DetectAnomalies mode(anomalies);
    for (const ColumnRead read : column_reads) {
      const bp::Tensor x = bp::reshape(bp::linspace(1, 2, 4 * read_count, bp::float64), {4, -1}).requires_grad(true);
      const CountedMemory memory;
      bp::Tensor total = bp::scalar(0.0);
      for (int64_t i = 0; i < read_count; ++i) total = total + bp::sum(bp::pow(read(x, i), 3));
      BOOST_TEST(is_close(bp::grad(total, x, {.retain_graph = true}), 3 * x * x));
      const bp::Tensor first = bp::grad(total, x, {.create_graph = true});
      BOOST_TEST(is_close(first, 3 * x * x));
      const bp::Tensor second = bp::grad(bp::sum(first), x, {.create_graph = true});
      BOOST_TEST(is_close(second, 6 * x));
      BOOST_TEST(is_close(bp::grad(bp::sum(second * x), x), 12 * x));
      BOOST_TEST(memory.allocated_bytes() < read_count / 2 * x.numel() * 8);
    }
  }
}

BOOST_AUTO_TEST_CASE(recorded_reads_allocate_linear_memory_beside_dims_of_size_one) {
  const bp::Tensor x = bp::ones({1, 4 * read_count, 1}, bp::float64).requires_grad(true);
  const CountedMemory memory;
  bp::Tensor total = bp::scalar(0.0);
  for (int64_t i = 0; i < read_count; ++i) total = total + bp::square(x[{0, i, 0}]);
  BOOST_TEST(is_close(bp::sum(bp::grad(total, x, {.create_graph = true})), 2 * read_count));
  BOOST_TEST(memory.allocated_bytes() < read_count / 10 * x.numel() * 8);
}

BOOST_AUTO_TEST_CASE(a_recorded_read_adds_to_a_gradient_without_losing_its_history) {
  const bp::Tensor x = leaf({1, 2, 3});
  // The newest use runs first, so the reads find gradients that are constant, and others that are recorded.
  const bp::Tensor loss = bp::square(x[0]) + 5 * x[1] + bp::square(x[1]) + bp::sum(x * x * x) + 7 * x[2];
  const bp::Tensor first = bp::grad(loss, x, {.create_graph = true});
  BOOST_TEST(is_close(first, {5, 21, 34}));
  BOOST_TEST(is_close(bp::grad(bp::sum(first), x), {8, 14, 18}));

  const bp::Tensor kept = leaf({1, 1, 1});
  const bp::Tensor head = x[0];
  BOOST_TEST(is_close(bp::grad({head, x + 0}, {x}, {bp::scalar(1.0), kept}, {.create_graph = true})[0], {2, 1, 1}));
  BOOST_TEST(is_close(kept, {1, 1, 1}));
}

BOOST_AUTO_TEST_CASE(a_recorded_backward_must_return_the_partial_gradient_that_it_took) {
  const bp::Tensor x = leaf({1, 2, 3});
  const bp::Tensor older = bp::sum(KeepsPartialGradient::apply(x));
  CHECK_FAILS(bp::grad(older + bp::sum(bp::exp(x)), x, {.create_graph = true}), "took the partial gradient of x");
}

BOOST_AUTO_TEST_CASE(a_subscript_says_what_is_wrong_with_its_items) {
  const bp::Tensor x = bp::zeros({2, 3});
  CHECK_FAILS(bp::subscript(x, "0;1", {}), "expected a comma at position 1");
  CHECK_FAILS(bp::subscript(x, "0, 99999999999999999999", {}), "expected an int64", "position 3");
  CHECK_FAILS(bp::subscript(x, "?, ?", {bp::tensor({0})}), "is for 2 tensors, but got 1");
  CHECK_FAILS(bp::subscript(x, "0", {bp::tensor({0})}), "is for 0 tensors, but got 1");
  CHECK_FAILS((x[{0, 3}]), "index 3 is out of range for dim 1 of size 3");
}
