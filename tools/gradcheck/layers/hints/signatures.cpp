#include "hints/signatures.hpp"

#include <algorithm>

#include "spelling/suggest.hpp"

namespace backplane::gradcheck {
namespace {

bool has_default(const bp_parameter& parameter) { return parameter.default_value.kind != BP_KIND_DEFAULT; }

bool is_value_for(const bp_parameter& parameter, const Value& value) {
  const auto holds = [&]<class... T>() { return (std::holds_alternative<T>(value) || ...); };
  if (std::holds_alternative<std::monostate>(value)) return parameter.optional != 0;
  if (std::holds_alternative<std::string>(value) && also_takes_string(parameter)) return true;
  switch (parameter.kind) {
    case BP_KIND_TENSOR:
      return holds.operator()<Tensor>();
    case BP_KIND_TENSOR_LIST:
      return holds.operator()<std::vector<Tensor>>();
    case BP_KIND_BOOL:
      return holds.operator()<bool>();
    case BP_KIND_INT:
      return holds.operator()<int64_t>();
    case BP_KIND_FLOAT:
      return holds.operator()<double, int64_t>();
    case BP_KIND_INT_LIST:
      return holds.operator()<std::vector<int64_t>, int64_t>();
    case BP_KIND_FLOAT_LIST:
      return holds.operator()<std::vector<double>>();
    default:
      return holds.operator()<std::string>();
  }
}

}  // namespace

std::size_t parameter_position(Operator op, std::string_view name) {
  std::vector<std::string_view> names;
  for (const bp_parameter* parameter : op.parameters()) names.emplace_back(parameter->name);
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  const std::string hint = internal::suggestion(name, names);
  fail(op.name(), " has no argument \"", name, '"', hint.empty() ? message("; it is ", op.signature()) : hint);
}

Call call_from_example(Operator op, const Example& example) {
  Call call(op);
  require(example.size() <= call.args.size(), "the example has ", example.size(), " arguments, but is for ",
          op.signature());
  std::ranges::copy(example, call.args.begin());
  for (std::size_t i = 0; i < call.args.size(); ++i) {
    const bp_parameter& parameter = *op.parameters()[i];
    require(call.args[i] || has_default(parameter), "the example lacks ", parameter.name, ", which ", op.signature(),
            " needs");
    require(!call.args[i] || is_value_for(parameter, *call.args[i]), "the example's ", parameter.name,
            " is not of its type in ", op.signature());
  }
  for (const TensorSlot& slot : tensors_of(call)) {
    require(slot.tensor->defined(), "the example's ", slot.name, " is an undefined tensor");
    const DTypes declared(op.parameters()[slot.parameter]->dtypes);
    require(declared.bits == 0 || declared.contains(slot.tensor->dtype()), "the example's ", slot.name, " is ",
            slot.tensor->dtype(), ", but must be ", declared);
    *slot.tensor = slot.tensor->detach().clone();
  }
  return call;
}

void require_generator_for(Operator op, Operator generator) {
  require(generator.handle() != op.handle(), op.name(), " cannot be its own generator");
  const auto stands_for = [](const bp_parameter* theirs, const bp_parameter* ours) {
    return std::string_view(theirs->name) == ours->name && theirs->kind == ours->kind &&
           theirs->optional >= ours->optional && also_takes_string(*theirs) >= also_takes_string(*ours) &&
           (has_default(*theirs) || !has_default(*ours));
  };
  require(std::ranges::equal(generator.parameters(), op.parameters(), stands_for),
          "a generator needs the parameters of ", op.signature(), ", but this is ", generator.signature());
  if (generator.results()[0]->kind == BP_KIND_TENSOR_LIST) return;
  const auto varies_in_number = [](const bp_parameter* each) {
    return each->kind == BP_KIND_TENSOR_LIST || (each->kind == BP_KIND_TENSOR && each->optional != 0);
  };
  // Then the number is checked at each call.
  if (std::ranges::any_of(op.parameters(), varies_in_number)) return;
  const auto tensors = std::ranges::count(op.parameters(), BP_KIND_TENSOR, &bp_parameter::kind);
  require(std::ssize(generator.results()) == tensors, "a generator returns one tensor for each of the ", tensors,
          " that ", op.name(), " takes, but this is ", generator.signature());
}

}  // namespace backplane::gradcheck
