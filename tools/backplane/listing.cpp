#include "listing.hpp"

#include <backplane/core.hpp>
#include <cmath>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "command_line/command_line.hpp"

namespace backplane::command {
namespace {

using Json = nlohmann::ordered_json;
using Operators = std::map<std::string_view, Operator>;

std::string differentiability(Operator op) {
  if (!op.has_gradient()) return "no gradient";
  if (op.info().order == BP_ORDER_NONE) return "no backward";
  return op.info().order == BP_ORDER_FIRST ? "first order" : "any order";
}

Json names_of(DTypes dtypes) {
  Json names = Json::array();
  for (const DTypeInfo& each : dtype_table) {
    if (dtypes.contains(each.dtype)) names.push_back(each.name);
  }
  return names;
}

/// As a signature writes it, without the dtypes, the "|str" and the "?".
const char* type_name(bp_kind kind) {
  static const std::map<bp_kind, const char*> names{{BP_KIND_TENSOR, "Tensor"}, {BP_KIND_TENSOR_LIST, "Tensor[]"},
                                                    {BP_KIND_FLOAT, "float"},   {BP_KIND_FLOAT_LIST, "float[]"},
                                                    {BP_KIND_INT, "int"},       {BP_KIND_INT_LIST, "int[]"},
                                                    {BP_KIND_BOOL, "bool"},     {BP_KIND_STRING, "str"}};
  return names.at(kind);
}

/// JSON has no infinity and no NaN, so those are strings.
Json number(double value) {
  if (std::isfinite(value)) return value;
  if (std::isnan(value)) return "nan";
  return value > 0 ? "inf" : "-inf";
}

Json default_of(const bp_value& value) {
  switch (value.kind) {
    case BP_KIND_FLOAT:
      return number(value.as.real);
    case BP_KIND_INT:
      return value.as.integer;
    case BP_KIND_BOOL:
      return value.as.integer != 0;
    case BP_KIND_STRING:
      return std::string(value.as.string, value.count);
    case BP_KIND_INT_LIST:
      return std::vector(value.as.integers, value.as.integers + value.count);
    case BP_KIND_FLOAT_LIST: {
      Json numbers = Json::array();
      for (const double each : std::span(value.as.reals, value.count)) numbers.push_back(number(each));
      return numbers;
    }
    default:
      return nullptr;
  }
}

/// For parameters or results.
Json description_of(std::span<const bp_parameter* const> parameters) {
  Json all = Json::array();
  for (const bp_parameter* parameter : parameters) {
    Json each{{"name", parameter->name},
              {"type", type_name(parameter->kind)},
              {"optional", parameter->optional != 0},
              {"differentiable", parameter->differentiable != 0}};
    if (also_takes_string(*parameter)) each["or_string"] = true;
    if (parameter->dtypes != 0) each["dtypes"] = names_of(DTypes(parameter->dtypes));
    if (parameter->default_value.kind != BP_KIND_DEFAULT) each["default"] = default_of(parameter->default_value);
    all.push_back(std::move(each));
  }
  return all;
}

Json description_of(Operator op) {
  const bp_operator_info& info = op.info();
  return {{"name", info.name},
          {"qualified_name", op.qualified_name()},
          {"signature", info.signature},
          {"description", info.description},
          {"parameters", description_of(op.parameters())},
          {"results", description_of(op.results())},
          {"dtypes", names_of(DTypes(info.dtypes))},
          {"differentiable", differentiability(op)},
          {"library", info.library},
          {"replaces", info.replaced != nullptr ? Json(op.replaced().info().library) : Json()}};
}

void print_json(const Json& json) { std::cout << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n'; }

Operators load_targets(const std::vector<std::string>& targets) {
  Operators operators;
  for (const std::string& target : tools::targets_or_default(targets)) {
    const Loaded loaded = load(target);
    for (const Operator& op : loaded.operators) operators.emplace(op.name(), op);
    for (const std::string& note : loaded.notes) std::cerr << "backplane: note: " << note << '\n';
  }
  return operators;
}

}  // namespace

void list(const std::vector<std::string>& targets, bool as_json) {
  const Operators loaded = load_targets(targets);
  if (as_json) {
    Json all = Json::array();
    for (const auto& [name, op] : loaded) all.push_back(description_of(op));
    return print_json({{"format", 1}, {"operators", std::move(all)}});
  }
  std::map<std::string_view, std::vector<Operator>> by_library;
  for (const auto& [name, op] : loaded) by_library[op.info().library].push_back(op);
  for (const auto& [library, operators] : by_library) {
    std::cout << library << '\n';
    for (const Operator& op : operators) {
      std::cout << "  " << op.signature() << '\n';
      if (!op.description().empty()) std::cout << "      " << op.description() << '\n';
      std::cout << message("      ", DTypes(op.info().dtypes), "; ", differentiability(op), '\n');
    }
  }
}

void describe(const std::string& name, const std::vector<std::string>& targets, bool as_json) {
  load_targets(targets);
  const Operator op(name);
  if (as_json) return print_json(description_of(op));
  std::cout << message(op.signature(), "\n  ", op.description(), "\n  dtypes:         ", DTypes(op.info().dtypes),
                       "\n  differentiable: ", differentiability(op), "\n  library:        ", op.info().library, '\n');
  if (op.info().replaced != nullptr) std::cout << "  replaces:       " << op.replaced().info().library << '\n';
}

}  // namespace backplane::command
