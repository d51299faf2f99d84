#include "ranks.hpp"

BOOST_AUTO_TEST_SUITE(collectives)

BOOST_AUTO_TEST_CASE(each_gives_its_definition_in_every_dtype_shape_and_layout) {
  for (const bp::DType dtype : {bp::float32, bp::float64, bp::int64}) {
    for (const bp::Shape& shape : {bp::Shape{}, bp::Shape{0, 2}, bp::Shape{3, 5}}) {
      // Whole numbers, whose sums are exact.
      const bp::Tensor all = bp::round(100 * values_of_all(shape)).to(dtype);
      const bp::Tensor x = all[mpi::rank()];
      BOOST_TEST(is_close(mpi::all_reduce(x), bp::sum(all, 0)));
      BOOST_TEST(is_close(mpi::all_reduce(x.T()), bp::sum(all, 0).T()));
      BOOST_TEST(is_close(mpi::all_reduce(x, "max"), bp::amax(all, 0)));
      BOOST_TEST(is_close(mpi::all_reduce(x, "min"), bp::amin(all, 0)));
      if (dtype != bp::int64) BOOST_TEST(is_close(mpi::all_reduce(x, "mean"), bp::sum(all, 0) / mpi::size()));
      BOOST_TEST(is_close(mpi::broadcast(x, mpi::size() - 1), all[-1]));
      BOOST_TEST(is_close(mpi::all_gather(x), all));
      BOOST_TEST(is_close(mpi::reduce_scatter(all * (mpi::rank() + 1)), x * (mpi::size() * (mpi::size() + 1) / 2)));
    }
  }
}

BOOST_AUTO_TEST_CASE(integers_beyond_a_double_stay_exact) {
  const int64_t large = (int64_t{1} << 60) + 1;
  BOOST_TEST(mpi::all_reduce(bp::scalar(large)).item<int64_t>() == large * mpi::size());
}

BOOST_AUTO_TEST_CASE(a_nan_on_any_rank_is_every_ranks_extreme) {
  const bp::Tensor x = bp::where(bp::arange(mpi::size()) == mpi::rank(), NAN, bp::ones({mpi::size()}));
  for (const char* extreme : {"max", "min"}) BOOST_TEST(is_close(mpi::all_reduce(x, extreme), x * NAN));
}

BOOST_AUTO_TEST_CASE(a_tensor_too_long_for_one_message_arrives_whole) {
  const int64_t ranks = mpi::size();
  const auto same = [](const bp::Tensor& a, const bp::Tensor& b) { return bp::all(a == b).item<bool>(); };
  // 2^24 + 3 elements, in a period that does not divide a message.
  const bp::Tensor pattern = bp::tile(bp::arange(1549, bp::float32), {10832})[bp::Slice(0, (1 << 24) + 3)];
  const bp::Tensor x = pattern + mpi::rank();
  BOOST_TEST(same(mpi::all_reduce(x), pattern * ranks + ranks * (ranks - 1) / 2));
  BOOST_TEST(same(mpi::broadcast(x), pattern));
  const bp::Tensor rows = mpi::all_gather(x);
  for (int64_t rank = 0; rank < ranks; ++rank) BOOST_TEST(same(rows[rank], pattern + rank));
  BOOST_TEST(same(mpi::reduce_scatter(rows), x * ranks));
}

BOOST_AUTO_TEST_CASE(bad_arguments_are_refused) {
  CHECK_FAILS(mpi::all_reduce(bp::ones({2}), "product"), "reduction must be", "\"product\"");
  CHECK_FAILS(mpi::all_reduce(bp::tensor({1, 2}), "mean"), "floating", "int64");
  CHECK_FAILS(mpi::broadcast(bp::ones({2}), -1), "root must be", "-1");
  CHECK_FAILS(mpi::broadcast(bp::ones({2}), mpi::size()), "root must be");
  CHECK_FAILS(mpi::reduce_scatter(bp::ones({7})), "a row for each rank", "[7]");
  CHECK_FAILS(mpi::reduce_scatter(bp::ones({})), "a row for each rank", "[]");
}

BOOST_AUTO_TEST_CASE(every_rank_hears_of_a_disagreement_and_can_go_on, *with_several_ranks()) {
  const bool odd = is_last_rank();
  const bp::Tensor x = bp::ones({2, 3});
  const std::string last = bp::message("but rank ", mpi::size() - 1);
  CHECK_FAILS(odd ? mpi::all_gather(x) : mpi::all_reduce(x), "rank 0 calls all_reduce", last + " calls all_gather");
  CHECK_FAILS(mpi::all_reduce(odd ? x.T() : x), "the shape: rank 0 has [2, 3]", last + " has [3, 2]");
  CHECK_FAILS(mpi::all_gather(odd ? x.to(bp::float64) : x), "the dtype: rank 0 has float32", last + " has float64");
  CHECK_FAILS(mpi::all_reduce(x, odd ? "sun" : "sum"), "the reduction: rank 0 has sum", last + " has sun");
  CHECK_FAILS(mpi::broadcast(x, odd ? 99 : 0), "the root: rank 0 has 0", last + " has 99");
  CHECK_FAILS(mpi::broadcast(x.clone().requires_grad(odd)), "gradient: rank 0 needs none", last + " needs one");
  BOOST_TEST(is_close(mpi::all_reduce(x), x * mpi::size()));
}

BOOST_AUTO_TEST_CASE(the_backwards_of_different_calls_do_not_meet, *with_several_ranks()) {
  const bp::Tensor x = leaf(1.0);
  const bp::Tensor first = mpi::all_reduce(x);
  const bp::Tensor second = mpi::all_reduce(x);
  CHECK_FAILS((is_last_rank() ? first : second).backward({.retain_graph = true}), "disagree", "backward of collective");
  CHECK_FAILS(is_last_rank() ? void(mpi::all_reduce(x.detach())) : first.backward(), "backward of", "calls all_reduce");
  BOOST_TEST(!x.grad().defined());
}

BOOST_AUTO_TEST_SUITE_END()
