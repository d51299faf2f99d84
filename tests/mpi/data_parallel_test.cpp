#include "ranks.hpp"

BOOST_AUTO_TEST_SUITE(data_parallel)

BOOST_AUTO_TEST_CASE(weighted_shards_give_the_whole_batchs_gradient_even_if_some_are_empty) {
  for (const int64_t rows : {1, 6, 7}) {
    const bp::Tensor batch = values_of(0, {rows, 4});
    const bp::Tensor w = values_of(0, {4, 3}, 1).requires_grad(true);
    const bp::Tensor b = values_of(0, {3}, 2).to(bp::float32).requires_grad(true);
    const auto loss = [&](const bp::Tensor& x) { return bp::mean(bp::tanh(bp::matmul(x, w) + b)); };
    const std::vector<bp::Tensor> whole = bp::grad({loss(batch)}, {w, b});

    const bp::Tensor mine = mpi::shard(batch);
    loss(mine).backward();
    mpi::average_gradients({b, w}, mine.size(0));
    BOOST_TEST(is_close(w.grad(), whole[0]));
    BOOST_TEST(is_close(b.grad(), whole[1], 1e-6));
  }
}

BOOST_AUTO_TEST_CASE(a_missing_gradient_is_zero_unless_it_is_missing_everywhere) {
  const bp::Tensor unused = leaf({5.0});
  const bp::Tensor rare = leaf({{1.0, 2.0}, {3.0, 4.0}});
  if (is_last_rank()) rare.set_grad(6 * rare.detach().T());
  mpi::average_gradients({unused, rare});
  BOOST_TEST(!unused.grad().defined());
  BOOST_TEST(is_close(rare.grad(), 6 * rare.T() / mpi::size()));
  mpi::average_gradients({});
}

BOOST_AUTO_TEST_CASE(the_gradient_of_a_rank_without_weight_is_not_read) {
  const bp::Tensor w = leaf(0.0);
  w.set_grad(bp::scalar(is_last_rank() ? 3.0 : NAN));
  mpi::average_gradients({w}, is_last_rank() ? 1e-300 : 0);
  BOOST_TEST(is_close(w.grad(), 3.0));
}

BOOST_AUTO_TEST_CASE(one_ranks_bad_weight_is_refused_on_all_and_changes_nothing) {
  const bp::Tensor w = leaf(0.0);
  w.set_grad(bp::scalar(mpi::rank(), bp::float64));
  for (const double bad : {-1.0F, NAN, INFINITY}) {
    CHECK_FAILS(mpi::average_gradients({w}, is_last_rank() ? bad : 5), "weights must be");
  }
  CHECK_FAILS(mpi::average_gradients({w}, 0), "not all 0");
  BOOST_TEST(is_close(w.grad(), mpi::rank()));
}

BOOST_AUTO_TEST_CASE(all_ranks_start_from_the_roots_parameters_and_buffers) {
  const bp::Tensor weight = values_of(mpi::rank(), {2, 3}).requires_grad(true);
  const bp::Tensor steps = bp::scalar(mpi::rank());
  const bp::Tensor mask = bp::scalar(is_last_rank());
  mpi::copy_from_root(bp::NamedTensors{{"weight", weight}, {"steps", steps}, {"mask", mask}}, mpi::size() - 1);
  BOOST_TEST(is_close(weight, values_of(mpi::size() - 1, {2, 3})));
  BOOST_TEST(weight.requires_grad());
  BOOST_TEST(steps.item<int64_t>() == mpi::size() - 1);
  BOOST_TEST(mask.item<bool>());
}

BOOST_AUTO_TEST_CASE(models_that_differ_are_refused_and_left_alone, *with_several_ranks()) {
  std::vector<bp::Tensor> model{bp::full({1}, mpi::rank()), bp::zeros({is_last_rank() ? 3 : 2})};
  CHECK_FAILS(mpi::average_gradients(model), "parameter 1: rank 0 has float32 [2]", "has float32 [3]");
  CHECK_FAILS(mpi::copy_from_root(model), "tensor 1", "rank 0 has [2]", "has [3]");
  BOOST_TEST(model[0].item() == mpi::rank());
  if (is_last_rank()) model.pop_back();
  CHECK_FAILS(mpi::average_gradients(model), "the number of parameters: rank 0 has 2", "has 1");
  CHECK_FAILS(mpi::copy_from_root(model), "the number of tensors", ", 1]");
}

BOOST_AUTO_TEST_SUITE_END()
