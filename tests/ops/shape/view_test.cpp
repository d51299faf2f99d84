#include "support/expect.hpp"
#include "support/layouts.hpp"

namespace {

bp::Tensor counting(bp::Dims shape) { return bp::reshape(bp::arange(shape.product(), bp::float64), shape); }

/// Whether writing to `base` shows in `view`.
bool shares_memory(const bp::Tensor& view, const bp::Tensor& base) {
  const bp::Tensor before = base.clone();
  base.copy_from(bp::scalar(-7));
  const bool shows = view.to_vector() == std::vector<double>(view.numel(), -7);
  base.copy_from(before);
  return shows;
}

/// Counts the bytes of all tensors made in its scope.
class AllocationMeter {
 public:
  AllocationMeter() {
    static const bp_allocator allocator{sizeof(bp_allocator), nullptr, allocate, release};
    bytes = 0;
    bp::api().set_allocator(&allocator);
  }
  AllocationMeter(const AllocationMeter&) = delete;
  AllocationMeter& operator=(const AllocationMeter&) = delete;
  ~AllocationMeter() { bp::api().set_allocator(nullptr); }

  static inline std::size_t bytes = 0;

 private:
  static constexpr std::align_val_t alignment{64};
  static void* allocate(void* /*user*/, std::size_t size, bp_dtype /*dtype*/) {
    bytes += size;
    return operator new(size, alignment);
  }
  static void release(void* /*user*/, void* memory, std::size_t /*size*/) { operator delete(memory, alignment); }
};

}  // namespace

BOOST_AUTO_TEST_CASE(views_share_the_memory_of_their_input) {
  const bp::Tensor x = counting({2, 1, 4});
  for (const bp::Tensor& view :
       {bp::reshape(x, {4, 2}), bp::expand(x, {3, 2, 5, 4}), bp::permute(x, {2, 0, 1}), bp::flip(x, {0, 2}),
        bp::transpose(x), bp::squeeze(x, 1), bp::unsqueeze(x, -1), bp::slice(x, 2, {}, {}, -2), bp::select(x, 0, 1),
        bp::split(x, {1, 3}, 2)[1], bp::diagonal(x, 1, 0, 2)}) {
    BOOST_TEST(shares_memory(view, x));
  }
}

BOOST_AUTO_TEST_CASE(operators_that_copy_do_so_even_when_nothing_changes) {
  const bp::Tensor x = counting({1, 4});
  for (const bp::Tensor& copy : {bp::tile(x, {1, 1}), bp::roll(x, 0, 0), bp::pad(x, {0, 0}), bp::cat({x}),
                                 bp::stack({x}), bp::triu(x), bp::index(x, {})}) {
    BOOST_TEST(!shares_memory(copy, x));
  }
}

BOOST_AUTO_TEST_CASE(reshape_is_a_view_whenever_the_strides_allow) {
  const bp::Tensor x = counting({4, 6, 10});
  const bp::Tensor gapped = bp::slice(x, 2, 0, 4);
  BOOST_TEST(shares_memory(bp::reshape(gapped, {24, 2, 1, 2}), x));
  BOOST_TEST(shares_memory(bp::reshape(gapped, {3, 8, 4}), x));
  BOOST_TEST(shares_memory(bp::reshape(bp::slice(x, 2, {}, {}, 2), -1), x));
  BOOST_TEST(shares_memory(bp::reshape(bp::flip(x, {0, 1, 2}), {5, -1}), x));
  BOOST_TEST(shares_memory(bp::reshape(bp::expand(x, {2, 3, -1, -1, -1}), {6, 240}), x));
  BOOST_TEST(!shares_memory(bp::reshape(gapped, {4, 24}), x));
}

BOOST_AUTO_TEST_CASE(reshape_keeps_row_major_order_in_every_layout) {
  const bp::Tensor x = counting({4, 1, 6, 2});
  for (const bp::Tensor& arranged : in_every_layout(x)) {
    for (const bp::Shape& shape : {bp::Shape{48}, {2, 2, 3, 2, 2}, {6, 8}, {1, 4, 12, 1}, {3, 8, 2}, {8, 3, 2}}) {
      BOOST_TEST(bp::reshape(arranged, shape).to_vector() == x.to_vector());
    }
  }
}

BOOST_AUTO_TEST_CASE(extreme_arguments_are_clipped_or_refused_without_overflow) {
  const bp::Tensor x = counting({2, 3});
  BOOST_TEST(is_close(bp::slice(x, 1, INT64_MAX, INT64_MIN, INT64_MIN), {{2}, {5}}));
  BOOST_TEST(is_close(bp::slice(x, 1, INT64_MIN, INT64_MAX, INT64_MAX), {{0}, {3}}));
  BOOST_TEST(bp::diagonal(x, INT64_MIN).numel() == 0);
  BOOST_TEST(is_close(bp::tril(x, INT64_MAX), x));
  BOOST_TEST(is_close(bp::triu(x, INT64_MIN), x));
  BOOST_TEST(is_close(bp::roll(x, {INT64_MIN, INT64_MAX}, {1, 1}), bp::roll(x, -1, 1)));
  CHECK_FAILS(bp::diag_embed(x, INT64_MIN), "too large");
  CHECK_FAILS(bp::pad(x, {INT64_MAX, INT64_MAX}), "too large");
  CHECK_FAILS(bp::pad(x, {INT64_MIN, INT64_MIN}), "crops more");
  CHECK_FAILS(bp::tile(x, {INT64_MAX, 2}), "too large");
  CHECK_FAILS(bp::reshape(x, {INT64_MAX, INT64_MAX}), "too large");
  CHECK_FAILS(bp::split(x, {INT64_MAX, INT64_MAX, 4}), "add up to 2");
  CHECK_FAILS(bp::select(x, 0, INT64_MIN), "out of range");
  CHECK_FAILS(bp::unsqueeze(bp::ones(bp::Shape::filled(BP_MAX_RANK, 1)), 0), "at most 32 dims");
}

BOOST_AUTO_TEST_CASE(shape_errors_say_what_was_expected_and_what_came) {
  const bp::Tensor x = counting({2, 3});
  CHECK_FAILS(bp::reshape(x, {4, -1}), "reshape: ", "[4, -1]", "6 elements");
  CHECK_FAILS(bp::expand(x, {4, 3}), "expand: ", "[2, 3]", "[4, 3]");
  CHECK_FAILS(bp::permute(x, {1, -1}), "permute: ", "dim 1 appears more than once");
  CHECK_FAILS(bp::select(x, 1, 3), "select: ", "index 3", "dim 1 of size 3");
  CHECK_FAILS(bp::cat({x, x, x.T()}), "cat: ", "tensors[0] is [2, 3]", "tensors[2] is [3, 2]");
  CHECK_FAILS(bp::pad(bp::arange(3), {1, 1}, NAN), "pad: ", "does not fit in int64");
}

BOOST_AUTO_TEST_CASE(reading_rows_one_by_one_fills_a_single_gradient) {
  constexpr int64_t rows = 500;
  const std::vector<std::function<bp::Tensor(const bp::Tensor&, int64_t)>> readers{
      [](const bp::Tensor& x, int64_t i) { return x[i]; },
      [](const bp::Tensor& x, int64_t i) { return x[bp::Slice(i, i + 1)]; },
      [](const bp::Tensor& x, int64_t i) { return x[bp::scalar(i)]; },
      [](const bp::Tensor& x, int64_t i) { return bp::index_select(x, 0, bp::scalar(i)); },
      [](const bp::Tensor& x, int64_t i) {
        return bp::gather(x, 0, bp::full({1, 2}, i, bp::int64));
      },
      [](const bp::Tensor& x, int64_t i) { return bp::diagonal(x, -i); }};
  for (const auto& read : readers) {
    const bp::Tensor x = bp::ones({rows, 2}, bp::float64).requires_grad(true);
    const AllocationMeter meter;
    bp::Tensor total = bp::sum(read(x, 0));
    for (int64_t i = 1; i < rows; ++i) total = total + bp::sum(read(x, i));
    total.backward();
    // A whole gradient for each row would be 8000 bytes a row.
    BOOST_TEST(AllocationMeter::bytes < 200U * rows);
    BOOST_TEST(bp::sum(x.grad()).item() == total.item());
  }
}

BOOST_AUTO_TEST_CASE(windows_are_differentiable_three_times) {
  const bp::Tensor x = leaf({{1, 2, 3}, {4, 5, 6}});
  const bp::Tensor part = bp::diagonal(bp::slice(x, 1, {}, {}, -1));
  bp::Tensor derivative = part * part * part * part;
  for (int order = 0; order < 3; ++order) derivative = bp::grad(bp::sum(derivative), x, {.create_graph = true});
  BOOST_TEST(is_close(derivative, {{0, 0, 72}, {0, 120, 0}}));
}
