#include "support/expect.hpp"

BOOST_AUTO_TEST_CASE(an_epoch_holds_each_row_once) {
  const bp::Batches batches(10, {.size = 4, .seed = 3});
  const std::vector<bp::Tensor> epoch = batches.epoch(0);
  BOOST_TEST(batches.per_epoch() == 3);
  BOOST_TEST((epoch.size() == 3 && epoch[1].numel() == 4 && epoch[2].numel() == 2));
  BOOST_TEST(is_close(bp::sort(bp::cat(epoch))[0], bp::arange(10)));
  BOOST_TEST(bp::Batches(10, {.size = 4, .drop_last = true}).epoch(0).size() == 2);
  BOOST_TEST(is_close(bp::cat(bp::Batches(5, {.size = INT64_MAX, .shuffle = false}).epoch(7)), bp::arange(5)));
  BOOST_TEST(bp::Batches(0).epoch(0).empty());
  CHECK_FAILS(bp::Batches(3, {.size = 0}), "size must be at least 1");
}

BOOST_AUTO_TEST_CASE(the_order_depends_on_the_seed_and_the_epoch_alone) {
  const auto order = [](uint64_t seed, int64_t epoch) {
    return bp::cat(bp::Batches(20, {.seed = seed}).epoch(epoch)).to_vector<int64_t>();
  };
  BOOST_TEST(order(1, 5) == order(1, 5));
  BOOST_TEST(order(1, 5) != order(1, 6));
  BOOST_TEST(order(1, 5) != order(2, 4));
}

BOOST_AUTO_TEST_CASE(every_order_is_as_likely_as_any_other) {
  std::map<std::vector<int64_t>, int> counts;
  for (int epoch = 0; epoch < 6000; ++epoch) ++counts[bp::Batches(3).epoch(epoch)[0].to_vector<int64_t>()];
  BOOST_TEST(counts.size() == 6);
  for (const auto& [order, count] : counts) BOOST_TEST(std::abs(count - 1000) < 100);
}
