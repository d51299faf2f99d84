// Derivatives against finite differences of the sum of all ranks' losses.
#include "ranks.hpp"

namespace {

using TensorFunction = std::function<bp::Tensor(const bp::Tensor&)>;

constexpr double largest_right_error = 1e-6;

/// The largest error in any rank's gradient, relative to the largest derivative.
double gradient_error(const TensorFunction& loss) {
  const bp::Tensor at = values_of(mpi::rank(), {mpi::size(), 2});
  const auto objective = [&](const bp::Tensor& x) { return mpi::all_reduce(loss(x.requires_grad(true))).item(); };
  constexpr double step = 1e-5;
  std::vector<double> differences;
  for (int64_t moved = 0; moved < mpi::size(); ++moved) {
    for (int64_t i = 0; i < at.numel(); ++i) {
      const bp::Tensor move = bp::zeros(at.shape(), bp::float64);
      if (moved == mpi::rank()) move.mutable_data<double>()[i] = step;
      const double above = objective(at + move);
      differences.push_back((above - objective(at - move)) / (2 * step));
    }
  }
  const bp::Tensor x = at.clone().requires_grad(true);
  const bp::Tensor got = mpi::all_gather(bp::grad(loss(x), x));
  const bp::Tensor want = bp::tensor(differences, got.shape());
  return (bp::amax(bp::abs(got - want)) / bp::amax(bp::abs(want))).item();
}

/// A loss that differs from rank to rank, and is curved both before and after the collective.
TensorFunction loss_through(const TensorFunction& collective) {
  return [=](const bp::Tensor& x) {
    const bp::Tensor y = collective(x + 0.5 * bp::sin(x));
    return bp::sum(bp::sin(y * values_of(mpi::rank(), y.shape(), 1) + x));
  };
}

/// A loss whose gradient is the next derivative of `loss`, along a direction that differs from rank to rank.
TensorFunction next_order(const TensorFunction& loss) {
  return [=](const bp::Tensor& x) {
    return bp::sum(bp::grad(loss(x), x, {.create_graph = true}) * values_of(mpi::rank(), x.shape(), 2));
  };
}

/// The usual mistake, which one rank cannot show: the gradient stays at home.
struct ForgetsOtherRanks : bp::Function<ForgetsOtherRanks> {
  static constexpr auto signature = "forgets_other_ranks(Tensor x) -> Tensor";
  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) { return mpi::all_reduce(x); }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) { return grad; }
};

struct WrongAtSecondOrder : bp::Function<WrongAtSecondOrder> {
  static constexpr auto signature = "wrong_at_second_order(Tensor x) -> Tensor";
  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) { return mpi::all_reduce(x); }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) {
    return ForgetsOtherRanks::apply(grad);
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(gradients)

BOOST_AUTO_TEST_CASE(three_orders_of_every_collective_match_finite_differences) {
  const std::vector<std::pair<std::string, TensorFunction>> collectives{
      {"sum", [](const bp::Tensor& x) { return mpi::all_reduce(x); }},
      {"mean", [](const bp::Tensor& x) { return mpi::all_reduce(x, "mean"); }},
      {"max", [](const bp::Tensor& x) { return mpi::all_reduce(x, "max"); }},
      {"min", [](const bp::Tensor& x) { return mpi::all_reduce(x, "min"); }},
      {"broadcast", [](const bp::Tensor& x) { return mpi::broadcast(x, mpi::size() - 1); }},
      {"all_gather", [](const bp::Tensor& x) { return mpi::all_gather(x); }},
      {"reduce_scatter", [](const bp::Tensor& x) { return mpi::reduce_scatter(x); }},
      {"chain", [](const bp::Tensor& x) { return mpi::broadcast(bp::tanh(mpi::all_gather(x))); }},
      {"checkpoint", [](const bp::Tensor& x) {
         return bp::checkpoint([](const bp::Tensor& in) { return bp::sin(mpi::all_reduce(in)); }, x);
       }}};
  for (const auto& [name, collective] : collectives) {
    TensorFunction loss = loss_through(collective);
    for (int order = 1; order <= 3; ++order, loss = next_order(loss)) {
      BOOST_TEST_INFO(name << ", order " << order);
      BOOST_TEST(gradient_error(loss) < largest_right_error);
    }
  }
}

BOOST_AUTO_TEST_CASE(the_check_catches_a_wrong_backward_at_either_order, *with_several_ranks()) {
  BOOST_TEST(gradient_error(loss_through([](const bp::Tensor& x) { return ForgetsOtherRanks::apply(x); })) > 0.01);
  const TensorFunction loss = loss_through([](const bp::Tensor& x) { return WrongAtSecondOrder::apply(x); });
  BOOST_TEST(gradient_error(loss) < largest_right_error);
  BOOST_TEST(gradient_error(next_order(loss)) > 0.01);
}

BOOST_AUTO_TEST_CASE(ranks_that_tie_for_the_extreme_share_its_gradient) {
  const bp::Tensor x = bp::tensor({1.0F, static_cast<float>(mpi::rank())}).requires_grad(true);
  bp::sum(mpi::all_reduce(x, "max")).backward();
  BOOST_TEST(is_close(x.grad(), {1, is_last_rank() ? mpi::size() : 0}));
}

BOOST_AUTO_TEST_SUITE_END()
