#include "listing.hpp"

#include <backplane/core.hpp>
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

Json description_of(Operator op) {
  const bp_operator_info& info = op.info();
  std::vector<std::string> dtypes;
  for (const DType dtype : {boolean, int64, float32, float64}) {
    if (DTypes(info.dtypes).contains(dtype)) dtypes.emplace_back(dtype_name(dtype));
  }
  return {{"name", info.name},
          {"signature", info.signature},
          {"description", info.description},
          {"dtypes", dtypes},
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
