// `grad` decides which edges lead to its inputs from summaries and shortcuts. Here random graphs hold those against a
// plain search.
#include <random>
#include <set>
#include <thread>

#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(requested_inputs)

namespace {

/// By a call's number: which of its two inputs its backward was asked for.
using Needs = std::map<int64_t, std::pair<bool, bool>>;
Needs seen_needs;

bp::Tensors<2> note_needs(const bp::Context& ctx, const bp::Tensor& grad, int64_t number) {
  BOOST_REQUIRE(seen_needs.emplace(number, std::pair(ctx.needs_grad(0), ctx.needs_grad(1))).second);
  return {grad, grad};
}

struct OneResult : bp::Function<OneResult> {
  static constexpr auto signature = "one_result(Tensor a, Tensor b, int number) -> Tensor";

  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& a, const bp::Tensor& /*b*/, int64_t /*number*/) {
    return a;
  }
  static bp::Tensors<2> backward(const bp::Context& ctx, const bp::Tensor& grad, int64_t number) {
    return note_needs(ctx, grad, number);
  }
};

struct TwoResults : bp::Function<TwoResults> {
  static constexpr auto signature = "two_results(Tensor a, Tensor b, int number) -> (Tensor, Tensor)";

  static bp::Tensors<2> forward(bp::Context& /*ctx*/, const bp::Tensor& a, const bp::Tensor& b, int64_t /*number*/) {
    return {a, b};
  }
  static bp::Tensors<2> backward(const bp::Context& ctx, bp::TensorList grads, int64_t number) {
    return note_needs(ctx, grads[grads[0].defined() ? 0 : 1], number);
  }
};

/// Its tensors are known by their positions, and come after what they were computed from.
class RandomGraph {
 public:
  explicit RandomGraph(uint64_t seed) : random_(seed) {
    const std::size_t leaf_count = std::array{2, 5, 60, 150}[seed % 4];
    const std::size_t reach = std::array{2, 8, 300}[seed % 3];
    for (std::size_t i = 0; i < leaf_count; ++i) add_leaf();
    // A new thread's clock starts again, so its nodes share their orders with others.
    for (int part = 0; part < 4; ++part) {
      const auto grow = [&] {
        for (int i = 0; i < 120; ++i) below(100) == 0 ? add_leaf() : add_call(leaf_count, reach);
      };
      seed % 5 == 0 ? std::thread(grow).join() : grow();
    }
  }

  std::size_t below(std::size_t count) { return random_() % count; }
  std::size_t size() const { return entries_.size(); }
  bool is_leaf(std::size_t i) const { return entries_[i].call < 0; }

  std::vector<bp::Tensor> tensors(const std::vector<std::size_t>& positions) const {
    std::vector<bp::Tensor> chosen;
    chosen.reserve(positions.size());
    for (const std::size_t i : positions) chosen.push_back(entries_[i].tensor);
    return chosen;
  }

  /// What `outputs` were computed from, and they themselves. The search does not go on past `ends`.
  std::set<std::size_t> reached(const std::vector<std::size_t>& outputs, const std::vector<std::size_t>& ends) const {
    std::set<std::size_t> found(outputs.begin(), outputs.end());
    for (std::size_t i = size(); i-- > 0;) {
      if (!found.contains(i) || is_leaf(i)) continue;
      const auto is_this_call = [&](std::size_t end) { return entries_[end].call == entries_[i].call; };
      if (std::ranges::none_of(ends, is_this_call)) found.insert({entries_[i].a, entries_[i].b});
    }
    return found;
  }

  Needs right_needs(const std::vector<std::size_t>& outputs, const std::vector<std::size_t>& inputs) const {
    std::vector<bool> leads(size());
    for (const std::size_t i : inputs) leads[i] = true;
    for (std::size_t i = 0; i < size(); ++i) {
      if (!is_leaf(i) && (leads[entries_[i].a] || leads[entries_[i].b])) leads[i] = true;
    }
    Needs needs;
    for (const std::size_t i : reached(outputs, {})) {
      const Entry& entry = entries_[i];
      if (!is_leaf(i) && (leads[entry.a] || leads[entry.b])) needs[entry.call] = {leads[entry.a], leads[entry.b]};
    }
    return needs;
  }

 private:
  struct Entry {
    bp::Tensor tensor;
    int64_t call = -1;
    std::size_t a = 0;
    std::size_t b = 0;
  };

  void add_leaf() {
    // Leaves of other graphs come between, some so many that the summary's bits repeat.
    for (std::size_t others = below(12) == 0 ? below(130) : 0; others > 0; --others) leaf(0.0);
    entries_.push_back({leaf(1.0)});
  }

  void add_call(std::size_t leaf_count, std::size_t reach) {
    const auto pick = [&] { return below(4) == 0 ? below(leaf_count) : size() - 1 - below(std::min(reach, size())); };
    const std::size_t a = pick();
    const std::size_t b = pick();
    const auto call = static_cast<int64_t>(size());
    if (below(8) > 0)
      return entries_.push_back({OneResult::apply(entries_[a].tensor, entries_[b].tensor, call), call, a, b});
    for (const bp::Tensor& result : TwoResults::apply(entries_[a].tensor, entries_[b].tensor, call))
      entries_.push_back({result, call, a, b});
  }

  std::mt19937_64 random_;
  std::vector<Entry> entries_;
};

/// All leaves but a few, a few leaves, or a few tensors of any kind.
std::vector<std::size_t> some_inputs(RandomGraph& graph) {
  std::vector<std::size_t> inputs;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    if (graph.is_leaf(i)) inputs.push_back(i);
  }
  const std::size_t kind = graph.below(3);
  if (kind == 0) {
    for (std::size_t count = graph.below(2); count > 0; --count) inputs[graph.below(inputs.size())] = inputs[0];
    return inputs;
  }
  std::vector<std::size_t> few(1 + graph.below(3));
  for (std::size_t& i : few) i = kind == 1 ? inputs[graph.below(inputs.size())] : graph.below(graph.size());
  return few;
}

template <class Check>
void for_random_requests(const Check& check) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    RandomGraph graph(seed);
    for (int request = 0; request < 12; ++request) {
      BOOST_TEST_INFO_SCOPE("seed " << seed << ", request " << request);
      std::vector<std::size_t> outputs(1 + graph.below(3));
      for (std::size_t& i : outputs) i = graph.size() - 1 - graph.below(request % 2 == 0 ? 5 : graph.size());
      check(graph, outputs, some_inputs(graph));
    }
  }
}

using Positions = std::vector<std::size_t>;

}  // namespace

BOOST_AUTO_TEST_CASE(each_backward_is_asked_for_exactly_the_gradients_that_lead_to_an_input) {
  for_random_requests([](const RandomGraph& graph, const Positions& outputs, const Positions& inputs) {
    seen_needs.clear();
    const std::vector<bp::Tensor> grads =
        bp::grad(graph.tensors(outputs), graph.tensors(inputs), {}, {.allow_unused = true});
    BOOST_TEST((seen_needs == graph.right_needs(outputs, inputs)));
    const std::set<std::size_t> reached = graph.reached(outputs, {});
    for (std::size_t i = 0; i < inputs.size(); ++i) BOOST_TEST((grads[i].item() > 0) == reached.contains(inputs[i]));
  });
}

BOOST_AUTO_TEST_CASE(the_first_unused_input_is_named_before_any_backward_runs) {
  int refused = 0;
  int accepted = 0;
  for_random_requests([&](const RandomGraph& graph, const Positions& outputs, const Positions& inputs) {
    seen_needs.clear();
    const std::set<std::size_t> reached = graph.reached(outputs, {});
    const auto is_unused = [&](std::size_t i) { return !reached.contains(i); };
    if (const auto unused = std::ranges::find_if(inputs, is_unused); unused != inputs.end()) {
      CHECK_FAILS(bp::grad(graph.tensors(outputs), graph.tensors(inputs)),
                  bp::message("from input ", unused - inputs.begin(), ';'));
      BOOST_TEST(seen_needs.empty());
      ++refused;
    }
    Positions used = inputs;
    std::erase_if(used, is_unused);
    if (used.empty()) return;
    BOOST_CHECK_NO_THROW(bp::grad(graph.tensors(outputs), graph.tensors(used)));
    ++accepted;
  });
  BOOST_TEST(std::min(refused, accepted) > 100);
}

BOOST_AUTO_TEST_CASE(other_leaves_are_found_exactly) {
  std::array<int, 2> answers{};
  for_random_requests([&](const RandomGraph& graph, const Positions& outputs, const Positions& own) {
    const auto is_other = [&](std::size_t i) { return graph.is_leaf(i) && std::ranges::count(own, i) == 0; };
    const std::vector<bp::Tensor> results = graph.tensors(outputs);
    const std::vector<bp::Tensor> leaves = graph.tensors(own);
    int32_t found = -1;
    bp::api<2>().has_other_leaves(bp::detail::as_handles(results.data()), static_cast<uint32_t>(results.size()),
                                  bp::detail::as_handles(leaves.data()), static_cast<uint32_t>(leaves.size()), &found);
    BOOST_TEST(found == (std::ranges::any_of(graph.reached(outputs, own), is_other) ? 1 : 0));
    ++answers.at(static_cast<std::size_t>(found));
  });
  BOOST_TEST(std::ranges::min(answers) > 100);
}

BOOST_AUTO_TEST_CASE(the_backward_of_an_input_does_not_run_whether_or_not_its_leaf_is_shared) {
  const bp::Tensor kept = leaf(1.0);
  const bp::Tensor of_kept = bp::exp(kept);
  const bp::Tensor of_dropped = bp::exp(leaf(0.0));
  const bp::Tensor unused = bp::exp(leaf(0.0));
  const bp::Tensor y = 2 * of_kept + 3 * of_dropped + OneResult::apply(kept, kept, 0);
  seen_needs.clear();
  CHECK_FAILS(bp::grad(y, {of_dropped, unused}), "from input 1");
  BOOST_TEST(is_close(bp::stack(bp::grad(y, {of_dropped, of_kept})), {3, 2}));
  BOOST_TEST(seen_needs.empty());
  // This would fail if that pass had freed what exp saved.
  BOOST_CHECK_NO_THROW((of_kept + of_dropped).backward());
}

BOOST_AUTO_TEST_CASE(an_inner_input_is_found_under_a_long_chain_and_beside_one_that_does_not_lead_to_it) {
  const bp::Tensor x = leaf(1.0);
  const bp::Tensor inner = x * 2;
  bp::Tensor with = inner;
  bp::Tensor without = x;
  for (int64_t i = 0; i < 20000; ++i) {
    without = OneResult::apply(without, x, i);
    with = with + (i % 100 == 0 ? without : x);
  }
  seen_needs.clear();
  BOOST_TEST(is_close(bp::grad(3 * with, inner), 3));
  BOOST_TEST(seen_needs.empty());
}

BOOST_AUTO_TEST_SUITE_END()
