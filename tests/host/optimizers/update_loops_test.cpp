// The standard plugin's update loops, built for this CPU, against the same formulas built for any CPU.
#include <cstring>
#include <update_rules/update_rules.hpp>

#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(update_loops)

namespace {

constexpr int64_t length = 1003;

/// A parameter, a gradient and two buffers, one in each row. Their magnitudes reach down into the subnormal numbers.
bp::Tensor seeded_rows(bp::DType dtype) {
  bp::Generator generator(7);
  const bp::Tensor exponents = bp::pow(bp::rand({length}, bp::float64, generator), 4);
  const bp::Tensor scale = bp::exp(exponents * (dtype == bp::float32 ? -100 : -740));
  bp::Tensor rows = (bp::randn({4, length}, bp::float64, generator) * scale).to(dtype);
  rows[3].copy_from(bp::abs(rows[3]));
  return rows;
}

/// `run` gets a table of loops, a dtype and the four arrays.
template <class Run>
void check_same_bits(const Run& run) {
  const auto* provided =
      static_cast<const bp_optimizer_steps_extension*>(bp::host_extension(BP_OPTIMIZER_STEPS_EXTENSION));
  BOOST_TEST_REQUIRE(provided != nullptr);
  for (const bp::DType dtype : {bp::float32, bp::float64}) {
    const auto result_of = [&](const bp_optimizer_steps_extension& loops) {
      bp::Tensor rows = seeded_rows(dtype);
      const std::array arrays{rows[0].raw_mutable_data(), rows[1].raw_mutable_data(), rows[2].raw_mutable_data(),
                              rows[3].raw_mutable_data()};
      BOOST_TEST(run(loops, static_cast<bp_dtype>(dtype), arrays) == BP_OK);
      return rows;
    };
    const bp::Tensor tuned = result_of(*provided);
    const bp::Tensor plain = result_of(bp::internal::optimizer_steps);
    BOOST_TEST(std::memcmp(tuned.raw_data(), plain.raw_data(), 4 * length * bp::element_size(dtype)) == 0);
    BOOST_TEST(!is_close(tuned, seeded_rows(dtype)));
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(adam_rounds_alike_on_every_cpu) {
  for (const double decay : {0.0, 0.3}) {
    // The eighth step also flushes.
    const int64_t count = decay == 0 ? 8 : 3;
    for (const double eps : {1e-8, 1e-200}) {
      check_same_bits([&](const auto& loops, bp_dtype dtype, const auto& x) {
        const bp_adam_step step{sizeof step, dtype, x[0],  x[1], x[2],  x[3],       count,
                                0.1,         0.9,   0.999, eps,  decay, 0.3 - decay};
        return loops.adam(&step, 1, length - 1);
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(sgd_rounds_alike_on_every_cpu) {
  for (const int variant : {0, 1, 2}) {
    check_same_bits([&](const auto& loops, bp_dtype dtype, const auto& x) {
      void* const velocity = variant > 0 ? x[2] : nullptr;
      const bp_sgd_step step{sizeof step, dtype, x[0], x[1], velocity, 0.1, 0.3, 0.9, 0.7, variant == 2 ? 1 : 0, 8};
      return loops.sgd(&step, 1, length - 1);
    });
  }
}

BOOST_AUTO_TEST_SUITE_END()
