// The reference cases supply a valid call of every operator.
#include <algorithm>
#include <filesystem>
#include <set>

#include "cases/case_file.hpp"
#include "method/examine.hpp"
#include "method/guarded_memory.hpp"
#include "method/inspect.hpp"
#include "support/expect.hpp"

namespace gc = backplane::gradcheck;

namespace {

const std::map<std::string, std::vector<gc::Json>>& reference_cases() {
  static const auto cases = [] {
    std::vector<std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(SOURCE_DIR "/tests/reference")) {
      if (entry.path().extension() == ".jsonl") files.push_back(entry.path().string());
    }
    std::ranges::sort(files);
    return gc::read_case_files(files);
  }();
  return cases;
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
    if (bp::is_floating(slot.tensor->dtype())) leaves.push_back(slot.tensor->requires_grad(true));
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
    const double rtol = want[i].dtype() == bp::float32 ? 1e-4 : 1e-10;
    BOOST_TEST(is_close(got.at(i), want[i], rtol, rtol * std::max(gc::largest_of(want[i].detach().to_vector()), 1e-2)),
               context << ", result " << i);
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(every_operator_gives_the_same_results_in_every_layout_and_from_both_backwards) {
  std::set<std::string> covered;
  for (const auto& [name, cases] : reference_cases()) {
    for (const gc::Json& json : cases) {
      // Without "grads" there may be no gradient to be had, as at a repeated eigenvalue.
      if (!json.contains("outputs")) continue;
      const gc::Call call = gc::call_from_json(bp::Operator(name), json["args"]);
      const bp::GradMode mode(json.contains("grads"));
      const std::vector<bp::Tensor> dense = results_in(gc::Layout::dense, call, false);
      for (const gc::Layout layout : {gc::Layout::transposed, gc::Layout::spaced, gc::Layout::reversed}) {
        check_same(results_in(layout, call, false), dense,
                   bp::message(name, " at ", json["place"].get<std::string>(), ", layout ", static_cast<int>(layout)));
      }
      check_same(results_in(gc::Layout::dense, call, true), dense,
                 bp::message(name, " at ", json["place"].get<std::string>(), ", recorded"));
      covered.insert(name);
    }
  }
  BOOST_TEST(covered.size() == bp::load(bp::standard_manifest()).operators.size());
}

BOOST_AUTO_TEST_CASE(every_operator_can_be_checkpointed) {
  for (const auto& [name, cases] : reference_cases()) {
    for (const gc::Json& json : cases) {
      if (!json.contains("grads")) continue;
      const gc::Call call = gc::call_from_json(bp::Operator(name), json["args"]);
      check_same(results_in(gc::Layout::dense, call, false, run_checkpointed),
                 results_in(gc::Layout::dense, call, false),
                 bp::message(name, " at ", json["place"].get<std::string>()));
    }
  }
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
  for (const auto& [name, cases] : reference_cases()) {
    const auto is_plain = [](const gc::Json& json) {
      return !json.value("grads", gc::Json()).empty() &&
             json["place"].get<std::string>().find("pitfalls") == std::string::npos;
    };
    const auto first = std::ranges::find_if(cases, is_plain);
    if (first == cases.end()) continue;
    const gc::Call call = gc::converted(gc::call_from_json(bp::Operator(name), (*first)["args"]), bp::float64);
    // The second derivative of the gradient.
    gc::Tally tally;
    const gc::Examination outcome =
        gc::examine(gc::gradient_problem(gc::problem_of(call), 1), {.guards = false}, 1, tally);
    BOOST_TEST(!outcome.finding, name << ": " << (outcome.finding ? outcome.finding->message : ""));
    BOOST_TEST(tally.order == 2, name << ": " << outcome.obstacle << tally.first_order_reason);
  }
}
