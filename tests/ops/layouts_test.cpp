// The reference cases supply a valid call of every operator.
#include <algorithm>
#include <filesystem>
#include <set>

#include "cases/case_file.hpp"
#include "method/inspect.hpp"
#include "support/expect.hpp"

namespace gc = backplane::gradcheck;

namespace {

/// The outputs, and then the gradients for an upstream gradient of the same layout.
std::vector<bp::Tensor> results_in(gc::Layout layout, gc::Call call, bool create_graph) {
  std::vector<bp::Tensor> leaves;
  for (const gc::TensorSlot& slot : gc::tensors_of(call)) {
    *slot.tensor = gc::laid_out(slot.tensor->clone(), layout);
    if (bp::is_floating(slot.tensor->dtype())) leaves.push_back(slot.tensor->requires_grad(true));
  }
  std::vector<bp::Tensor> results = gc::run(call);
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
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(SOURCE_DIR "/tests/reference")) {
    if (entry.path().extension() == ".jsonl") files.push_back(entry.path().string());
  }
  std::set<std::string> covered;
  for (const auto& [name, cases] : gc::read_case_files(files)) {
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
