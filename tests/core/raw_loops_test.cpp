#include "support/expect.hpp"
#include "support/layouts.hpp"

BOOST_AUTO_TEST_SUITE(raw_loops)

namespace {

/// The size of the element type that each side was instantiated for, as its value and as its gradient.
struct ElementSize : bp::Function<ElementSize> {
  static constexpr auto signature =
      "element_size(Tensor<float32> apart, Tensor[] list, Tensor? maybe, Tensor x, int unused=0) -> Tensor";
  static constexpr bp::Traits traits{.dtypes = bp::numeric_dtypes};

  template <class T>
  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& /*apart*/, bp::TensorList /*list*/,
                            const bp::Tensor& /*maybe*/, const bp::Tensor& x, int64_t /*unused*/) {
    static_assert(!std::is_same_v<T, bool>, "only declared dtypes are instantiated");
    return bp::full(x.shape(), sizeof(T), bp::dtype_of<T>);
  }
  template <class T>
  static std::vector<bp::Tensor> backward(const bp::Context& ctx, const bp::Tensor& grad) {
    std::vector<bp::Tensor> grads(ctx.input_count());
    grads.back() = bp::full(grad.shape(), sizeof(T), bp::dtype_of<T>);
    return grads;
  }
};

struct TypedSquare : bp::Function<TypedSquare> {
  static constexpr auto signature = "typed_square(Tensor x) -> Tensor";

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x) {
    ctx.save(x);
    ctx.save_state(2.0);
    return x * x;
  }
  template <class T>
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad) {
    return grad * ctx.state<T>() * ctx.saved(0);
  }
  template <class T>
  static bp::Tensor differentiable_backward(const bp::Context& ctx, const bp::Tensor& grad) {
    return grad * T{2} * ctx.saved(0);
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(a_templated_backward_is_first_order_unless_a_differentiable_one_stands_beside_it) {
  BOOST_TEST(ElementSize::as_operator().info().order == BP_ORDER_FIRST);
  const bp::Tensor x = leaf(3.0);
  BOOST_TEST(bp::grad(bp::grad(TypedSquare::apply(x), x, {.create_graph = true}), x).item() == 2);
}

BOOST_AUTO_TEST_CASE(state_is_read_only_as_the_type_that_was_saved) {
  const bp::Tensor x = leaf(3.0);
  BOOST_TEST(bp::grad(TypedSquare::apply(x), x).item() == 6);
  CHECK_FAILS(TypedSquare::apply(x.to(bp::float32)).backward(), "typed_square backward", "another type");
}

BOOST_AUTO_TEST_CASE(a_templated_member_gets_the_type_that_the_inputs_were_promoted_to) {
  const bp::Tensor apart = bp::ones({});
  for (const bp::DType dtype : {bp::int64, bp::float32, bp::float64}) {
    for (const std::size_t length : {0, 2}) {
      const bp::Tensor x = bp::ones({}, dtype);
      if (bp::is_floating(dtype)) x.requires_grad(true);
      const bp::Tensor size = ElementSize::apply(apart, std::vector(length, bp::tensor(1)), bp::Tensor(), x);
      BOOST_TEST(is_close(size, bp::scalar(bp::element_size(dtype), dtype)));
      if (bp::is_floating(dtype)) BOOST_TEST(is_close(bp::grad(size, x), size));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_view_indexes_every_layout) {
  for (const bp::Tensor& x : in_every_layout(bp::reshape(bp::arange(24.0, bp::float64), {2, 3, 4}))) {
    const bp::View<const double, 3> read(x);
    BOOST_TEST(read(1, 2, 3) == 23);
    BOOST_TEST(read[1][0][2] == 14);
    BOOST_TEST(read[0].size(1) == 4);
    bp::View<double, 3>{x}(0, 1, 2) = -1;
    BOOST_TEST(x.to_vector()[6] == -1);
  }
}

BOOST_AUTO_TEST_CASE(a_view_refuses_another_rank_or_dtype_and_const_memory) {
  const bp::Tensor x = bp::ones({2, 3});
  CHECK_FAILS((bp::View<const float, 1>(x)), "rank 1", "[2, 3]");
  CHECK_FAILS((bp::View<const double, 2>(x)), "float64", "float32");
  const float constant = 1;
  const bp::Tensor wrapped = bp::wrap(&constant, {1});
  CHECK_FAILS((bp::View<float, 1>(wrapped)), "const memory");
}

BOOST_AUTO_TEST_CASE(a_writing_view_counts_as_a_write) {
  const bp::Tensor factor = bp::tensor({2.0});
  const bp::Tensor product = bp::sum(leaf({3.0}) * factor);
  bp::View<double, 1>{factor}[0] = 5;
  CHECK_FAILS(product.backward(), "mul");
}

BOOST_AUTO_TEST_CASE(column_major_tensors_keep_their_shape_and_values) {
  const bp::Tensor x = bp::tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}});
  const bp::Tensor turned = bp::column_major_copy(x);
  BOOST_TEST(is_close(turned, x));
  BOOST_TEST(std::vector(turned.data<double>(), turned.data<double>() + 6) ==
             (std::vector{1.0, 4.0, 2.0, 5.0, 3.0, 6.0}));
  BOOST_TEST(bp::column_major_empty({2, 3, 4}).strides() == (bp::Dims{1, 2, 6}));
  for (const bp::Shape& shape : {bp::Shape{}, bp::Shape{0, 3}, bp::Shape{2, 3}}) {
    BOOST_TEST(is_close(bp::column_major_zeros(shape), bp::zeros(shape)));
  }
}

BOOST_AUTO_TEST_SUITE_END()
