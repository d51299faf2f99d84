#include "hints/relations.hpp"

#include <algorithm>

#include "hints/arguments.hpp"
#include "hints/signatures.hpp"

namespace backplane::gradcheck {
namespace {

struct HintedTensor {
  const TensorHint* hint;
  HintPath path;
};

/// By the name of the input, such as "x" or "tensors[1]".
std::map<std::string, HintedTensor> hinted_tensors(Operator op, const Domain& domain) {
  std::map<std::string, HintedTensor> tensors;
  for (std::size_t i = 0; i < domain.args.size(); ++i) {
    const bp_parameter& parameter = *op.parameters()[i];
    const HintPath path = HintPath{{"args"}} / parameter.name;
    const bool is_list = parameter.kind == BP_KIND_TENSOR_LIST;
    for (std::size_t item = 0; item < domain.args[i].tensors.size(); ++item) {
      tensors[is_list ? message(parameter.name, '[', item, ']') : parameter.name] = {&domain.args[i].tensors[item],
                                                                                     is_list ? path / item : path};
    }
  }
  return tensors;
}

void add_csr_index(Operator op, Domain& domain, const std::string& name, const HintPath& path) {
  const std::size_t position = within_hint(path, [&] { return parameter_position(op, name); });
  const bp_parameter& parameter = *op.parameters()[position];
  if (parameter.kind != BP_KIND_TENSOR || (parameter.dtypes != 0 && !DTypes(parameter.dtypes).contains(int64)))
    refuse_hint(path, name, " must be an int64 tensor");
  std::vector<TensorHint>& hints = domain.args[position].tensors;
  if (!hints.empty() && hints[0].is_csr_index)
    refuse_hint(path, name, " is named twice as the indices of a CSR matrix");
  if (!hints.empty())
    refuse_hint(HintPath{{"args", name}}, name, " is drawn with the CSR matrix that names it, and takes no hint");
  TensorHint& index = hints.emplace_back();
  index.shape = ShapePattern::parse("1");
  index.dtype = int64;
  index.is_csr_index = true;
}

void require_valid_above(Operator op, const std::map<std::string, HintedTensor>& tensors, const std::string& name) {
  const TensorHint& upper = *tensors.at(name).hint;
  const HintPath path = tensors.at(name).path / "above";
  TensorHint lower;
  if (tensors.contains(upper.above)) {
    lower = *tensors.at(upper.above).hint;
  } else {
    const bp_parameter& parameter =
        *op.parameters()[within_hint(path, [&] { return parameter_position(op, upper.above); })];
    if (parameter.kind != BP_KIND_TENSOR)
      refuse_hint(path, "above must name one tensor, which ", upper.above, " is not");
    lower.dtype = usual_dtype(parameter);
  }
  if (upper.dtype == boolean || upper.dtype != lower.dtype)
    refuse_hint(path, name, " and ", upper.above, " must both be floating, or both int64");
  if (lower.csr || lower.is_csr_index) refuse_hint(path, "above cannot name a part of a CSR matrix");
  if (upper.structure != Structure::none && upper.structure != Structure::increasing)
    refuse_hint(path, R"(above cannot stand with another kind than "increasing")");
  if (upper.range && lower.range && upper.range->high <= lower.range->low)
    refuse_hint(path, "no value in the range of ", name, " is above one in the range of ", upper.above);

  std::string chain = name;
  std::string next = upper.above;
  for (std::size_t links = 0; links < tensors.size() && tensors.contains(next); ++links) {
    chain += " above " + next;
    if (next == name) refuse_hint(path, "above forms a cycle: ", chain);
    next = tensors.at(next).hint->above;
  }
}

}  // namespace

void resolve_relations(Operator op, Domain& domain) {
  for (const auto& [name, tensor] : hinted_tensors(op, domain)) {
    if (!tensor.hint->csr) continue;
    add_csr_index(op, domain, tensor.hint->csr->row_pointers, tensor.path / "csr" / "row_pointers");
    add_csr_index(op, domain, tensor.hint->csr->columns, tensor.path / "csr" / "columns");
  }
  const std::map<std::string, HintedTensor> tensors = hinted_tensors(op, domain);
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.hint->above.empty()) require_valid_above(op, tensors, name);
  }
}

}  // namespace backplane::gradcheck
