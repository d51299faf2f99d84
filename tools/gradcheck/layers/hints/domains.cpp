#include "hints/domains.hpp"

#include <algorithm>

#include "calls/steps.hpp"
#include "hints/arguments.hpp"
#include "hints/relations.hpp"
#include "hints/signatures.hpp"

namespace backplane::gradcheck {
namespace {

std::vector<ArgumentHint> argument_hints(Operator op, const Hint& hint) {
  std::vector<ArgumentHint> args(op.parameters().size());
  ArgumentReader reader;
  // Reads one of the hint's three maps, which is for the parameters of `kind`, or for all others than tensors.
  const auto read_all = [&](const auto& given, std::optional<bp_kind> kind, const auto& read) {
    for (const auto& entry : given) {
      const HintPath path{{"args", entry.first}};
      const std::size_t position = within_hint(path, [&] { return parameter_position(op, entry.first); });
      const bp_parameter& parameter = *op.parameters()[position];
      if (kind ? parameter.kind != *kind : detail::is_tensor_kind(parameter.kind)) {
        refuse_hint(path, "the hint for ", parameter.name, " belongs in `",
                    parameter.kind == BP_KIND_TENSOR        ? "args"
                    : parameter.kind == BP_KIND_TENSOR_LIST ? "lists"
                                                            : "settings",
                    '`');
      }
      read(parameter, entry.second, path, args[position]);
      if (args[position].tensors.empty() && args[position].settings.empty())
        refuse_hint(path, parameter.name, " needs a list of ", kind ? "tensors" : "values to try",
                    ", with at least one item");
    }
  };
  read_all(hint.args, BP_KIND_TENSOR,
           [&](const auto& parameter, const InputHint& given, const auto& path, ArgumentHint& arg) {
             arg.tensors.push_back(reader.tensor(parameter, given, path));
           });
  read_all(hint.lists, BP_KIND_TENSOR_LIST,
           [&](const auto& parameter, const auto& items, const auto& path, ArgumentHint& arg) {
             for (const InputHint& item : items)
               arg.tensors.push_back(reader.tensor(parameter, item, path / arg.tensors.size()));
           });
  read_all(hint.settings, std::nullopt,
           [&](const auto& parameter, const auto& items, const auto& path, ArgumentHint& arg) {
             for (const SettingHint& item : items)
               arg.settings.push_back(reader.setting(parameter, item, path / arg.settings.size()));
           });
  reader.require_known_dims();
  return args;
}

DTypes chosen_dtypes(Operator op, const std::vector<DType>& chosen) {
  if (chosen.empty()) return gradient_dtypes;
  const DTypes declared = checkable_dtypes(op);
  DTypes dtypes{};
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (!declared.contains(chosen[i]))
      refuse_hint(HintPath{{"dtypes"}} / i, op.name(), " can be checked in ", declared, ", but not in ", chosen[i]);
    dtypes.bits |= DTypes(chosen[i]).bits;
  }
  return dtypes;
}

bool has_shape_for_each_tensor(Operator op, const Domain& domain) {
  for (std::size_t i = 0; i < domain.args.size(); ++i) {
    const std::vector<TensorHint>& tensors = domain.args[i].tensors;
    if (tensors.empty() && detail::is_tensor_kind(op.parameters()[i]->kind)) return false;
    if (!std::ranges::all_of(tensors, [](const TensorHint& tensor) { return tensor.shape.has_value(); })) return false;
  }
  return true;
}

bool has_hinted_values(const Tensor& tensor, const TensorHint& hint) {
  Vector allowed = hint.at ? Vector{*hint.at} : hint.values;
  for (double& each : allowed) each = rounded(each, tensor.dtype());
  return allowed.empty() ||
         std::ranges::all_of(reals_of(tensor), [&](double value) { return std::ranges::count(allowed, value) > 0; });
}

void require_matrix_shapes(Operator op, const Domain& domain) {
  for (std::size_t i = 0; i < domain.args.size(); ++i) {
    if (std::ranges::any_of(domain.args[i].tensors, [](const TensorHint& each) { return each.csr && !each.shape; }))
      refuse_hint(HintPath{{"args", op.parameters()[i]->name}}, R"(csr needs the shape of the matrix, such as "m n")");
  }
}

}  // namespace

void require_valid(const Conventions& conventions) {
  const HintPath path{{"accept", "tolerance"}};
  if (conventions.rtol == 0 && conventions.looser_tolerance.empty()) return;
  if (!(conventions.rtol > 0) || conventions.rtol >= 1) refuse_hint(path / "rtol", "rtol must lie between 0 and 1");
  if (conventions.looser_tolerance.empty()) refuse_hint(path / "reason", "a looser tolerance must give a reason");
}

Domain domain_from(Operator op, const Hint& hint) {
  Domain domain;
  domain.args = argument_hints(op, hint);
  resolve_relations(op, domain);
  domain.skip = hint.skip;
  domain.allows_empty = hint.empty;
  if (hint.max_size < 1) refuse_hint({{"max_size"}}, "max_size must be at least 1");
  domain.max_size = hint.max_size;
  if (hint.order != 1 && hint.order != 2) refuse_hint({{"order"}}, "order must be 1 or 2");
  domain.max_order = static_cast<int>(hint.order);
  domain.dtypes = chosen_dtypes(op, hint.dtypes);
  domain.traits.format = hint.precision;
  require_valid(hint.accept);
  domain.traits.conventions = hint.accept;
  if (hint.generator) within_hint({{"generator"}}, [&] { require_generator_for(op, *hint.generator); });
  domain.generator = hint.generator;
  return domain;
}

std::optional<Domain> domain_around(Call example, Domain domain) {
  std::vector<ArgumentHint> args(domain.args.size());
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (example.args[i] && !detail::is_tensor_kind(example.op.parameters()[i]->kind))
      args[i].settings = {{*example.args[i]}};
  }
  for (const TensorSlot& slot : tensors_of(example)) {
    const std::vector<TensorHint>& given = domain.args[slot.parameter].tensors;
    TensorHint& hint = args[slot.parameter].tensors.emplace_back();
    // With a generator the hints describe its free inputs, and an example holds what comes out of it.
    if (slot.item < given.size() && !domain.generator) hint = given[slot.item];
    if (slot.item < given.size()) hint.is_constant = given[slot.item].constraint().is_constant;
    if (!has_hinted_values(*slot.tensor, hint)) return std::nullopt;
    hint.shape = exact_shape(slot.tensor->shape());
    hint.integer_range.reset();
    hint.dtype = can_have_gradient(slot.tensor->dtype()) ? std::nullopt : std::optional(slot.tensor->dtype());
  }
  domain.args = std::move(args);
  domain.generator.reset();
  apply_domain(example, domain);
  if (!keeps_constraints(example)) return std::nullopt;
  domain.example = std::make_shared<const Call>(std::move(example));
  return domain;
}

std::vector<Domain> domains_from(Operator op, const Hint& hint) {
  const Domain general = domain_from(op, hint);
  std::vector<Domain> domains;
  for (const Example& example : hint.examples) {
    const HintPath path = HintPath{{"examples"}} / domains.size();
    std::optional<Domain> around =
        domain_around(within_hint(path, [&] { return call_from_example(op, example); }), general);
    if (!around) refuse_hint(path, "the example's values are not finite, or are not as the hint's args say");
    domains.push_back(std::move(*around));
  }
  if (!domains.empty() && !has_shape_for_each_tensor(op, general)) return domains;
  require_matrix_shapes(op, general);
  domains.push_back(general);
  return domains;
}

}  // namespace backplane::gradcheck
