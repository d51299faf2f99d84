// Writing a tensor part by part costs only the parts, and nothing else ever sees a write.
#include <random>

#include "support/counted_memory.hpp"
#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(writes)

namespace {

template <class Whole>
constexpr bool takes_assignment = requires(Whole& x) { x[0] = bp::Tensor(); } || requires(Whole& x) { x[0] = 1.0; } ||
                                  requires(Whole& x) { x[0] += 1.0; } || requires(Whole& x) {
                                    x[{0, 0}] = x[1];
                                  };
template <class Whole>
constexpr bool takes_chained_assignment = requires(Whole& x) { x[0][0] = bp::Tensor(); };

// A write that would be lost does not compile.
static_assert(takes_assignment<bp::MutableTensor>);
static_assert(!takes_assignment<bp::Tensor> && !takes_assignment<const bp::MutableTensor>);
static_assert(!takes_chained_assignment<bp::Tensor> && !takes_chained_assignment<bp::MutableTensor>);

constexpr int64_t step_count = 300;
constexpr int64_t row_width = 4;

/// Row i is sin(row i - 1) + x[i], in each of several spellings.
using Step = void (*)(bp::MutableTensor& y, const bp::Tensor& x, int64_t i);

constexpr auto steps = std::to_array<Step>({
    [](bp::MutableTensor& y, const bp::Tensor& x, int64_t i) { y[i] = bp::sin(y[i - 1]) + x[i]; },
    [](bp::MutableTensor& y, const bp::Tensor& x, int64_t i) {
      const bp::Tensor earlier = y[bp::Slice(i - 1, i)];
      y[i] = x[i];
      y[bp::Slice(i, i + 1)] += bp::sin(earlier);
    },
    [](bp::MutableTensor& y, const bp::Tensor& x, int64_t i) {
      for (int64_t j = 0; j < row_width; ++j) y[{i, j}] = bp::sin(y[{i - 1, j}]) + x[{i, j}];
    },
    [](bp::MutableTensor& y, const bp::Tensor& x, int64_t i) {
      y[bp::tensor({i, i})] = y[bp::tensor({int64_t{0}, i - 1})];
      y[{i, bp::arange(row_width)}] = bp::sin(y[i]) + x[i];
    },
});

bp::Tensor by_writes(Step step, const bp::Tensor& x) {
  bp::MutableTensor y(x);
  for (int64_t i = 1; i < x.size(0); ++i) step(y, x, i);
  return y.tensor();
}

bp::Tensor by_stacking(const bp::Tensor& x) {
  std::vector<bp::Tensor> rows{x[0]};
  for (int64_t i = 1; i < x.size(0); ++i) rows.push_back(bp::sin(rows.back()) + x[i]);
  return bp::stack(rows);
}

bp::Tensor some_rows(int64_t count) {
  return bp::reshape(bp::linspace(0.5, 1.5, count * row_width, bp::float64), {count, row_width});
}

/// The value, a plain gradient, and the first three derivatives of a weighted sum.
std::vector<bp::Tensor> derivatives(const bp::Tensor& y, const bp::Tensor& x) {
  std::vector<bp::Tensor> all{y, bp::grad(bp::sum(y * x), x, {.retain_graph = true})};
  all.push_back(bp::grad(bp::sum(y * x), x, {.create_graph = true}));
  all.push_back(bp::grad(bp::sum(all.back() * x), x, {.create_graph = true}));
  all.push_back(bp::grad(bp::sum(all.back() * x), x));
  return all;
}

void check_same_derivatives(const std::vector<bp::Tensor>& got, const std::vector<bp::Tensor>& want) {
  for (std::size_t i = 0; i < want.size(); ++i) BOOST_TEST(is_close(got[i], want[i], 1e-10, 1e-10), "result " << i);
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_recurrence_allocates_linear_memory_in_the_forward_and_in_each_of_three_passes) {
  const bp::Tensor x = some_rows(step_count).requires_grad(true);
  const std::vector<bp::Tensor> want = derivatives(by_stacking(x), x);
  for (const Step step : steps) {
    const CountedMemory memory;
    const std::vector<bp::Tensor> got = derivatives(by_writes(step, x), x);
    // One copy of the whole for each step, in any one pass, would be twice this.
    BOOST_TEST(memory.allocated_bytes() < step_count / 2 * x.numel() * 8);
    check_same_derivatives(got, want);
  }
}

BOOST_AUTO_TEST_CASE(without_a_graph_the_value_is_the_same_and_the_start_is_not_written) {
  const bp::Tensor x = some_rows(step_count).requires_grad(true);
  const bp::Tensor want = by_stacking(x);
  const auto check = [&](Step step) {
    const CountedMemory memory;
    const bp::Tensor got = by_writes(step, x);
    BOOST_TEST(memory.allocated_bytes() < step_count / 10 * x.numel() * 8);
    BOOST_TEST(is_close(got, want));
    BOOST_TEST(is_close(x, some_rows(step_count)));
  };
  for (const Step step : steps) {
    const bp::InferenceMode inference;
    check(step);
    const bp::NoGrad no_grad;
    check(step);
  }
}

BOOST_AUTO_TEST_CASE(forward_mode_allocates_linear_memory_and_leaves_its_direction_alone) {
  const bp::Tensor x = some_rows(step_count);
  const bp::Tensor direction = some_rows(step_count);
  const bp::Tensor want = bp::jvp(by_stacking, x, direction).tangent;
  for (const Step step : steps) {
    const CountedMemory memory;
    const bp::Tensor got = bp::jvp([step](const bp::Tensor& z) { return by_writes(step, z); }, x, direction).tangent;
    BOOST_TEST(memory.allocated_bytes() < step_count / 5 * x.numel() * 8);
    BOOST_TEST(is_close(got, want, 1e-10));
    BOOST_TEST(is_close(bp::stack({x, direction}), bp::stack({some_rows(step_count), some_rows(step_count)})));
  }
}

BOOST_AUTO_TEST_CASE(a_write_leaves_the_tangent_of_what_a_checkpoint_or_a_snapshot_still_needs) {
  const auto outer = [](const bp::Tensor& x) {
    const auto inner = [&](const bp::Tensor& w) {
      auto [product, saved] = bp::checkpoint(
          [&](const bp::Tensor& v) {
            const bp::Tensor doubled = 2 * x;
            return std::pair(bp::sum(v * doubled), doubled);
          },
          w);
      bp::MutableTensor y(std::move(saved));
      y[0] = 0;
      const bp::Tensor snapshot = y.tensor();
      y[1] = x[0];
      return product + bp::sum(w * (snapshot + y.tensor()));
    };
    return bp::grad(inner)(bp::ones({3}, bp::float64));
  };
  BOOST_TEST(
      is_close(bp::jvp(outer, bp::tensor({1.0, 2.0, 3.0}), bp::tensor({1.0, 10.0, 100.0})).tangent, {2, 41, 600}));
}

BOOST_AUTO_TEST_CASE(checkpoints_transforms_and_anomaly_mode_agree_with_stacking) {
  const bp::Tensor x = some_rows(5);
  const bp::Tensor tracked = some_rows(5).requires_grad(true);
  const auto loss = [](auto function) { return [=](const bp::Tensor& z) { return bp::sum(bp::square(function(z))); }; };
  for (const Step step : steps) {
    const auto written = [step](const bp::Tensor& z) { return by_writes(step, z); };
    const std::vector<bp::Tensor> want = derivatives(by_stacking(tracked), tracked);
    check_same_derivatives(derivatives(bp::checkpoint(written, tracked), tracked), want);
    BOOST_TEST(is_close(bp::jvp(written, x, x).tangent, bp::jvp(by_stacking, x, x).tangent, 1e-10));
    const auto slope = [&](auto function) {
      return [=](const bp::Tensor& z) { return bp::jvp(function, z, x).tangent; };
    };
    BOOST_TEST(is_close(bp::jvp(slope(written), x, x).tangent, bp::jvp(slope(by_stacking), x, x).tangent, 1e-10));
    BOOST_TEST(is_close(bp::hvp(loss(written), x, x), bp::hvp(loss(by_stacking), x, x), 1e-10));
    BOOST_TEST(is_close(bp::jacobian(written)(x), bp::jacobian(by_stacking)(x), 1e-10));
    BOOST_TEST(is_close(bp::hessian(loss(written))(x), bp::hessian(loss(by_stacking))(x), 1e-10));
    BOOST_TEST(is_close(x, some_rows(5)));
    const bp::DetectAnomalies anomalies;
    check_same_derivatives(derivatives(written(tracked), tracked), want);
  }
}

BOOST_AUTO_TEST_CASE(forward_substitution_matches_solve_triangular) {
  const int64_t n = 6;
  bp::Generator random(1);
  const bp::Tensor a = (bp::rand({n, n}, bp::float64, random) + 1).requires_grad(true);
  const bp::Tensor b = bp::rand({n}, bp::float64, random);
  bp::MutableTensor x(b);
  for (int64_t i = 0; i < n; ++i) x[i] = (x[i] - bp::dot(a[{i, bp::Slice(0, i)}], x[bp::Slice(0, i)])) / a[{i, i}];
  const bp::Tensor solved = bp::solve_triangular(a, b[{bp::ellipsis, bp::new_axis}])[{bp::ellipsis, 0}];
  check_same_derivatives(derivatives(x.tensor(), a), derivatives(solved, a));
}

BOOST_AUTO_TEST_CASE(random_reads_writes_and_snapshots_match_a_list_of_scalars) {
  constexpr std::size_t count = 5;
  for (uint64_t seed = 0; seed < 30; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    std::mt19937_64 random(seed);
    const bp::Tensor x = leaf({0.1, 0.2, 0.3, 0.4, 0.5});
    bp::MutableTensor y(bp::exp(x));
    std::vector<bp::Tensor> list(count);
    for (std::size_t i = 0; i < count; ++i) list[i] = bp::exp(x[i]);
    std::vector<bp::Tensor> got;
    std::vector<bp::Tensor> want;
    for (int step = 0; step < 25; ++step) {
      const std::size_t i = random() % count;
      const std::size_t j = random() % count;
      switch (random() % 5) {
        case 0:
          y[i] = y[j];
          list[i] = list[j];
          break;
        case 1:
          y[i] *= bp::cos(y[j]);
          list[i] = list[i] * bp::cos(list[j]);
          break;
        case 2:
          y[bp::Slice()] = y.tensor()[bp::Slice({}, {}, -1)];
          std::ranges::reverse(list);
          break;
        case 3:
          y[i] = 0.5;
          list[i] = bp::scalar(0.5);
          break;
        default:
          got.push_back(step % 2 == 0 ? y.tensor() : bp::square(y.tensor()));
          want.push_back(step % 2 == 0 ? bp::stack(list) : bp::square(bp::stack(list)));
      }
    }
    got.push_back(y.tensor() * bp::exp(x));
    want.push_back(bp::stack(list) * bp::exp(x));
    check_same_derivatives(derivatives(bp::stack(got), x), derivatives(bp::stack(want), x));
  }
}

BOOST_AUTO_TEST_CASE(no_handle_view_copy_or_host_array_sees_a_write) {
  std::array host{1.0, 2.0, 3.0};
  bp::MutableTensor y(bp::wrap(host.data(), {3}));
  y[0] = 4;
  BOOST_TEST(host[0] == 1);
  const bp::Tensor view = y.tensor()[bp::Slice(1)];
  y[1] = 5;
  const bp::MutableTensor copy = y;
  auto named = y[2];
  y[2] -= 9;
  BOOST_TEST(is_close(named, 3));
  named = bp::scalar(7.0);
  named += 1;
  y[0] /= 2;
  BOOST_TEST(is_close(view, {2, 3}));
  BOOST_TEST(is_close(copy.tensor(), {4, 5, 3}));
  BOOST_TEST(is_close(y.tensor(), {2, 5, -6}));
}

BOOST_AUTO_TEST_CASE(a_pass_writes_neither_the_callers_gradient_nor_one_that_it_returns) {
  for (const bool create_graph : {false, true}) {
    const bp::Tensor x = leaf({1, 2});
    const bp::Tensor first = bp::with_part(x, 0, 0);
    const bp::Tensor upstream = leaf({3, 4});
    const std::vector<bp::Tensor> grads =
        bp::grad({bp::with_part(first, 1, 0)}, {first, x}, {upstream}, {.create_graph = create_graph});
    BOOST_TEST(is_close(bp::stack({upstream, grads[0], grads[1]}), {{3, 4}, {3, 0}, {0, 0}}));
  }
}

BOOST_AUTO_TEST_CASE(a_refused_write_changes_nothing) {
  bp::MutableTensor y(bp::tensor({{1.0, 2.0}, {3.0, 4.0}}));
  CHECK_FAILS(y[0] = bp::zeros({3}), "set_subscript: value is [3]", "the part's shape [2]");
  CHECK_FAILS(y[0] = bp::Tensor(), "value must be Tensor");
  CHECK_FAILS(y[bp::tensor({0, 2})] = 0, "index 2 is out of range");
  CHECK_FAILS(y[0].copy_from(bp::zeros({2})), "the write would be lost");
  CHECK_FAILS(y[0][0].copy_from(bp::zeros({})), "the write would be lost");
  BOOST_TEST(is_close(y.tensor(), {{1, 2}, {3, 4}}));
}

BOOST_AUTO_TEST_CASE(a_value_of_a_higher_dtype_promotes_the_whole_and_keeps_its_gradient) {
  const bp::Tensor x = leaf(0.1);
  bp::MutableTensor y(bp::zeros({2}, bp::int64));
  y[1] = x;
  BOOST_TEST(is_close(y.tensor(), bp::tensor({0.0, 0.1})));
  BOOST_TEST(is_close(bp::grad(bp::sum(y.tensor()), x), 1));
}

BOOST_AUTO_TEST_CASE(a_part_may_be_the_result_of_a_transformed_function) {
  const auto cube = [](const bp::Tensor& x) {
    bp::MutableTensor powers(bp::ones({4}, bp::float64));
    for (int64_t i = 1; i < 4; ++i) powers[i] = powers[i - 1] * x;
    return powers[3];
  };
  BOOST_TEST(bp::grad(cube)(2.0) == 12);
  BOOST_TEST(bp::grad(bp::grad(cube))(3.0) == 18);
}

BOOST_AUTO_TEST_CASE(with_part_takes_masks_and_reuses_only_a_temporary) {
  const bp::Tensor x = leaf({-1, 2, -3});
  const bp::Tensor positive = bp::with_part(x, x < 0, 0);
  BOOST_TEST(is_close(positive, {0, 2, 0}));
  BOOST_TEST(is_close(bp::grad(bp::sum(positive), x), {0, 1, 0}));
  bp::Tensor y = x * 2;
  const void* memory = y.raw_data();
  y = bp::with_part(std::move(y), {bp::new_axis, 1}, x[0]);
  BOOST_TEST(y.raw_data() == memory);
  BOOST_TEST(is_close(y, {-2, -1, -6}));
}

BOOST_AUTO_TEST_CASE(the_last_of_repeats_wins_and_gets_the_gradient_when_threads_share_the_work) {
  const int64_t width = 100'000;
  const bp::Tensor values = bp::reshape(bp::linspace(1, 2, 3 * width, bp::float64), {3, width}).requires_grad(true);
  const bp::Tensor y = bp::with_part(bp::zeros({2, width}), {bp::tensor({1, 0, 1}), bp::Slice({}, {}, -1)}, values);
  BOOST_TEST(is_close(y, bp::flip(values[bp::Slice(1)], {1})));
  BOOST_TEST(is_close(bp::grad(bp::sum(y * y) / 2, values), bp::with_part(values, 0, 0)));
}

BOOST_AUTO_TEST_SUITE_END()
