// The reference cases supply a valid call of every operator.
#include <algorithm>
#include <filesystem>
#include <set>

#include "inputs/files.hpp"
#include "point/check_point.hpp"
#include "probe/guarded_memory.hpp"
#include "probe/inspect.hpp"
#include "support/expect.hpp"

namespace gc = backplane::gradcheck;

namespace {

/// By the qualified name.
const std::map<std::string, std::vector<gc::ReferenceCase>>& reference_cases() {
  static const auto cases = [] {
    std::vector<std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(SOURCE_DIR "/tests/reference")) {
      if (entry.path().extension() == ".jsonl") files.push_back(entry.path().string());
    }
    std::ranges::sort(files);
    std::map<std::string, std::vector<gc::ReferenceCase>> by_operator;
    for (const gc::ReferenceCase& reference : gc::read_case_files(files))
      by_operator[reference.op].push_back(reference);
    return by_operator;
  }();
  return cases;
}

gc::Call call_of(const gc::ReferenceCase& reference) {
  return gc::call_from_case(bp::Operator(reference.op), reference.line);
}

enum class Which { all, with_gradient };

std::set<std::string> standard_operators(Which which) {
  std::set<std::string> names;
  for (const bp::Operator& op : bp::load(bp::standard_manifest()).operators) {
    if (which == Which::all || op.has_gradient()) names.emplace(op.qualified_name());
  }
  return names;
}

using Forward = std::vector<bp::Tensor> (*)(const gc::Call&);

std::vector<bp::Tensor> run_plainly(const gc::Call& call) { return gc::run(call); }

/// Only the first run gets poisoned memory, so a byte that is saved but never written differs in the second.
std::vector<bp::Tensor> run_checkpointed(const gc::Call& call) {
  const gc::GuardedMemory poisoned;
  return bp::checkpoint(run_plainly, call);
}

/// The outputs, and then the gradients for an upstream gradient of the same layout.
std::vector<bp::Tensor> results_in(gc::Layout layout, gc::Call call, bool create_graph, Forward forward = run_plainly) {
  std::vector<bp::Tensor> leaves;
  for (const gc::TensorSlot& slot : gc::tensors_of(call)) {
    *slot.tensor = gc::laid_out(slot.tensor->clone(), layout);
    if (bp::can_have_gradient(slot.tensor->dtype())) leaves.push_back(slot.tensor->requires_grad(true));
  }
  std::vector<bp::Tensor> results = forward(call);
  std::vector<bp::Tensor> roots;
  std::vector<bp::Tensor> upstream;
  bp::Generator random(1);
  for (const bp::Tensor& output : results) {
    if (!output.requires_grad()) continue;
    roots.push_back(output);
    upstream.push_back(gc::laid_out(bp::randn(output.shape(), output.dtype(), random), layout));
  }
  if (roots.empty()) return results;
  std::ranges::move(bp::grad(roots, leaves, upstream, {.create_graph = create_graph, .allow_unused = true}),
                    std::back_inserter(results));
  return results;
}

void check_same(const std::vector<bp::Tensor>& got, const std::vector<bp::Tensor>& want, const std::string& context) {
  for (std::size_t i = 0; i < want.size(); ++i) {
    const double rtol = bp::real_dtype(want[i].dtype()) == bp::float32 ? 1e-4 : 1e-10;
    BOOST_TEST(
        is_close(got.at(i), want[i], rtol, rtol * std::max(gc::largest_of(gc::reals_of(want[i].detach())), 1e-2)),
        context << ", result " << i);
  }
}

enum class Moving { all, first, last };

/// jvp, with a result that is recorded and one that is not, against the transposed backward.
void check_forward_mode(gc::Call call, Moving moving, const std::string& context) {
  using Tensors = std::vector<bp::Tensor>;
  std::vector<bp::Tensor*> slots;
  for (const gc::TensorSlot& slot : gc::tensors_of(call)) {
    if (bp::can_have_gradient(slot.tensor->dtype())) slots.push_back(slot.tensor);
  }
  if (moving != Moving::all && slots.size() < 2) return;
  if (moving != Moving::all) slots = {moving == Moving::first ? slots.front() : slots.back()};
  Tensors point;
  Tensors leaves;
  Tensors direction;
  bp::Generator random(1);
  for (const bp::Tensor* slot : slots) {
    point.push_back(*slot);
    leaves.push_back(slot->detach().requires_grad(true));
    direction.push_back(gc::laid_out(bp::randn(slot->shape(), slot->dtype(), random), gc::Layout::transposed));
  }
  const auto function = [&](const Tensors& arguments) {
    for (std::size_t i = 0; i < slots.size(); ++i) *slots[i] = arguments[i];
    return gc::run(call);
  };
  const auto [value, tangent] = bp::jvp(function, point, direction, {.keep_graph = true});
  for (const Tensors& x : {point, leaves}) {
    int runs = 0;
    const auto pushed = bp::jvp([&](const Tensors& arguments) { return ++runs, function(arguments); }, x, direction);
    BOOST_TEST(runs == 1, context);
    check_same(pushed.value, value, context + ", value");
    check_same(pushed.tangent, tangent, context + ", tangent");
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(every_operator_gives_the_same_results_in_every_layout_and_from_both_backwards) {
  std::set<std::string> covered;
  for (const auto& [name, cases] : reference_cases()) {
    for (const gc::ReferenceCase& reference : cases) {
      // Without "grads" there may be no gradient to be had, as at a repeated eigenvalue.
      if (!reference.has_outputs) continue;
      const gc::Call call = call_of(reference);
      const bp::GradMode mode(reference.has_gradients);
      const std::vector<bp::Tensor> dense = results_in(gc::Layout::dense, call, false);
      for (const gc::Layout layout : {gc::Layout::transposed, gc::Layout::spaced, gc::Layout::reversed}) {
        check_same(results_in(layout, call, false), dense,
                   bp::message(name, " at ", reference.place, ", layout ", static_cast<int>(layout)));
      }
      check_same(results_in(gc::Layout::dense, call, true), dense,
                 bp::message(name, " at ", reference.place, ", recorded"));
      covered.insert(name);
    }
  }
  BOOST_TEST(covered == standard_operators(Which::all), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(every_operator_pushes_forward_what_it_pulls_back) {
  std::set<std::string> covered;
  for (const auto& [name, cases] : reference_cases()) {
    for (const gc::ReferenceCase& reference : cases) {
      if (!reference.has_gradients) continue;
      const gc::Call call = call_of(reference);
      for (const Moving moving : {Moving::all, Moving::first, Moving::last}) {
        check_forward_mode(call, moving, bp::message(name, " at ", reference.place, ", ", static_cast<int>(moving)));
      }
      covered.insert(name);
    }
  }
  for (const std::string& name : standard_operators(Which::with_gradient)) BOOST_TEST(covered.contains(name), name);
}

BOOST_AUTO_TEST_CASE(every_operator_can_be_checkpointed) {
  std::set<std::string> covered;
  for (const auto& [name, cases] : reference_cases()) {
    for (const gc::ReferenceCase& reference : cases) {
      if (!reference.has_gradients) continue;
      const gc::Call call = call_of(reference);
      check_same(results_in(gc::Layout::dense, call, false, run_checkpointed),
                 results_in(gc::Layout::dense, call, false), bp::message(name, " at ", reference.place));
      covered.insert(name);
    }
  }
  for (const std::string& name : standard_operators(Which::with_gradient)) BOOST_TEST(covered.contains(name), name);
}

BOOST_AUTO_TEST_CASE(a_float32_pooling_with_an_odd_number_of_results_can_be_checkpointed) {
  const bp::Tensor x = bp::reshape(bp::linspace(1, 4, 4), {1, 1, 2, 2}).requires_grad(true);
  const bp::Tensor y = [&] {
    const gc::GuardedMemory poisoned;
    return bp::checkpoint([](const bp::Tensor& image) { return bp::max_pool2d(image, 2); }, x);
  }();
  BOOST_TEST(is_close(bp::reshape(bp::grad(bp::sum(y), x), {4}), {0.0, 0.0, 0.0, 1.0}));
}

BOOST_AUTO_TEST_CASE(every_operator_with_a_gradient_has_a_right_third_derivative) {
  for (const std::string& name : standard_operators(Which::with_gradient)) {
    BOOST_REQUIRE_MESSAGE(reference_cases().contains(name), name << " has no reference case");
    const std::vector<gc::ReferenceCase>& cases = reference_cases().at(name);
    // A pitfall may lie at a kink or in a tail, where there is no third derivative to compare.
    const auto is_plain = [](const gc::ReferenceCase& reference) {
      return reference.has_gradients && reference.place.find("pitfalls.jsonl") == std::string::npos;
    };
    const auto first = std::ranges::find_if(cases, is_plain);
    BOOST_REQUIRE_MESSAGE(first != cases.end(), name << " has no reference case with gradients");
    const gc::Call call = gc::converted(call_of(*first), bp::float64);
    // The second derivative of the gradient.
    gc::Statistics statistics;
    const gc::PointResult outcome =
        gc::check_point(gc::gradient_problem(gc::problem_of(call), 1), {.guards = false}, 1, statistics);
    BOOST_TEST(!outcome.has_failed(), name << ": " << (outcome.has_failed() ? outcome.faults[0].message : ""));
    BOOST_TEST(statistics.order == 2,
               name << ": " << (outcome.skip_reason ? outcome.skip_reason->text : "") << statistics.first_order_reason);
  }
}
