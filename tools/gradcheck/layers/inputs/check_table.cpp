#include "inputs/check_table.hpp"

#include <algorithm>

#include "hints/domains.hpp"
#include "hints/signatures.hpp"
#include "inputs/files.hpp"

namespace backplane::gradcheck {
namespace {

using internal::fail_at;
using internal::placed_at;
using internal::require_known_keys;
using internal::value_of;

double read_number(const toml::node& node) {
  if (!node.is_number()) fail_at(node, "expected a number");
  return node.is_integer() ? static_cast<double>(node.as_integer()->get()) : node.as_floating_point()->get();
}

Quantity read_quantity(const toml::node& node) {
  if (node.is_integer()) return node.as_integer()->get();
  if (node.is_string()) return node.as_string()->get();
  return read_number(node);
}

/// Empty only if the key is absent.
std::string read_text(const toml::table& table, std::string_view key, std::string_view expected) {
  const std::optional<std::string> text = value_of<std::string>(table, key, expected);
  if (text && text->find_first_not_of(" \t\r\n") == std::string::npos)
    fail_at(*table.get(key), key, " must be ", expected, ", but is empty");
  return text.value_or("");
}

/// Empty only if the key is absent.
template <class Read>
auto read_list(const toml::table& table, std::string_view key, std::string_view expected, Read read) {
  std::vector<std::invoke_result_t<Read, const toml::node&>> items;
  const toml::node* node = table.get(key);
  if (node == nullptr) return items;
  if (!node->is_array() || node->as_array()->empty()) fail_at(*node, key, " must be ", expected);
  for (const toml::node& item : *node->as_array()) items.push_back(read(item));
  return items;
}

/// Null if the key is absent.
const toml::table* read_table(const toml::table& table, std::string_view key,
                              const std::vector<std::string_view>& keys) {
  const toml::node* node = table.get(key);
  if (node == nullptr) return nullptr;
  if (!node->is_table()) fail_at(*node, key, " must be a table, with the keys ", keys);
  require_known_keys(*node->as_table(), keys);
  return node->as_table();
}

InputHint read_input(const bp_parameter& parameter, const toml::node& node) {
  if (node.is_string()) return {.shape = node.as_string()->get()};
  if (!node.is_table())
    fail_at(node, parameter.name, R"( is a tensor, and needs a table or a shape, such as { shape = "m n" })");
  const toml::table& table = *node.as_table();
  require_known_keys(table, {"shape", "range", "dtype", "kind", "closed", "above", "values", "constant", "csr", "at"});
  InputHint hint{.shape = value_of<std::string>(table, "shape", R"(a string, such as "m n")"),
                 .range = read_list(table, "range", "[low, high]", read_quantity),
                 .closed = read_text(table, "closed", R"("both", "low" or "high")"),
                 .kind = read_text(table, "kind", "a string"),
                 .above = read_text(table, "above", "the name of another argument"),
                 .values = read_list(table, "values", "a list of numbers, with at least one item", read_number),
                 .constant = value_of<bool>(table, "constant", "true or false").value_or(false)};
  // An unknown name is refused as a floating dtype is.
  if (const auto name = value_of<std::string>(table, "dtype", "a string"))
    hint.dtype = dtype_named(*name).value_or(float64);
  if (const toml::node* at = table.get("at")) hint.at = read_number(*at);
  if (const toml::table* csr = read_table(table, "csr", {"row_pointers", "columns"})) {
    if (csr->size() != 2) fail_at(*csr, "csr needs both row_pointers and columns");
    hint.csr = CsrHint{read_text(*csr, "row_pointers", "the name of an argument"),
                       read_text(*csr, "columns", "the name of an argument")};
  }
  return hint;
}

SettingHint read_setting(const toml::node& node) {
  if (node.is_table() && node.as_table()->empty()) return std::monostate{};
  if (node.is_boolean()) return node.as_boolean()->get();
  if (!node.is_array()) return std::visit([](const auto& held) { return SettingHint(held); }, read_quantity(node));
  std::vector<Quantity> items;
  for (const toml::node& item : *node.as_array()) items.push_back(read_quantity(item));
  return items;
}

void read_argument(Operator op, const toml::key& key, const toml::node& node, Hint& hint) {
  const bp_parameter* parameter = nullptr;
  try {
    parameter = op.parameters()[parameter_position(op, key.str())];
  } catch (const Error& error) {
    fail(internal::place_of(key.source()), error.what());
  }
  const std::string name = parameter->name;
  if (parameter->kind == BP_KIND_TENSOR) {
    hint.args[name] = read_input(*parameter, node);
    return;
  }
  // Anything but a list is refused as an empty one is.
  const toml::array no_items;
  const toml::array& items = node.is_array() ? *node.as_array() : no_items;
  if (parameter->kind == BP_KIND_TENSOR_LIST) {
    std::vector<InputHint>& inputs = hint.lists[name];
    for (const toml::node& item : items) inputs.push_back(read_input(*parameter, item));
  } else {
    std::vector<SettingHint>& settings = hint.settings[name];
    for (const toml::node& item : items) settings.push_back(read_setting(item));
  }
}

DType read_floating_dtype(const toml::node& node) {
  const std::optional<DType> dtype = dtype_named(node.value_or(""));
  if (!dtype) fail_at(node, R"(expected "float64", "float32", "complex128" or "complex64")");
  return *dtype;
}

NumberFormat read_precision(const toml::table& table) {
  // In the order of NumberFormat.
  const std::vector<std::string_view> names{"float64", "float32", "float16", "bfloat16"};
  const std::string name = value_of<std::string>(table, "precision", "a string").value_or("float64");
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    fail_at(*table.get("precision"), "unknown precision \"", name, "\"; it may be one of ", names);
  return static_cast<NumberFormat>(found - names.begin());
}

Conventions read_conventions(const toml::table& table) {
  const toml::table* accept = read_table(table, "accept", {"nan_at_kink", "any_value_at_kink", "tolerance"});
  if (accept == nullptr) return {};
  constexpr std::string_view reason = "a string that gives the reason";
  Conventions conventions{.nan_at_kink = read_text(*accept, "nan_at_kink", reason),
                          .any_value_at_kink = read_text(*accept, "any_value_at_kink", reason)};
  if (const toml::table* tolerance = read_table(*accept, "tolerance", {"rtol", "reason"})) {
    if (tolerance->size() != 2) fail_at(*tolerance, "tolerance needs both rtol and a reason");
    conventions.looser_tolerance = read_text(*tolerance, "reason", reason);
    conventions.rtol = read_number(*tolerance->get("rtol"));
  }
  return conventions;
}

/// Adds the operator's cases in a file to the hint, and returns their places.
std::vector<std::string> read_examples(Operator op, const std::string& file, Hint& hint) {
  std::vector<std::string> places;
  for (const ReferenceCase& reference : read_case_files({file})) {
    if (!is_named(op, reference.op) || reference.must_refuse) continue;
    try {
      const Call call = call_from_case(op, reference.line);
      hint.examples.push_back(call.generator ? generated(call, *call.generator).args : call.args);
    } catch (const BeyondLimits& beyond) {
      fail(reference.place, ": ", beyond.reason);
    } catch (const Error& error) {
      fail(error.kind(), reference.place, ": ", error.what());
    }
    places.push_back(reference.place);
  }
  require(!places.empty(), file, " has no case that ", op.name(), " should take");
  return places;
}

/// As far as the table goes: a shape, say, may stand for a whole tensor's table.
const toml::node& node_at(const toml::table& table, const std::vector<std::string>& path) {
  const toml::node* node = &table;
  for (const std::string& step : path) {
    const toml::node* inner = node->is_table()   ? node->as_table()->get(step)
                              : node->is_array() ? node->as_array()->get(std::stoul(step))
                                                 : nullptr;
    if (inner == nullptr) break;
    node = inner;
  }
  return *node;
}

}  // namespace

std::vector<Domain> read_check(Operator op, const internal::CheckEntry& check) {
  const toml::table& table = *check.table;
  Hint hint{.skip = table["skip"].value_or(""),
            .empty = table["empty"].value_or(false),
            .max_size = table["max_size"].value_or(INT64_MAX),
            .order = value_of<int64_t>(table, "order", "1 or 2").value_or(2),
            .dtypes = read_list(table, "dtypes", R"(a list such as ["float64"])", read_floating_dtype),
            .precision = read_precision(table),
            .accept = read_conventions(table)};
  if (const toml::table* args = table["args"].as_table()) {
    for (const auto& [key, node] : *args) read_argument(op, key, node, hint);
  }
  if (const std::string name = read_text(table, "generator", "the name of an operator"); !name.empty())
    hint.generator = placed_at(*table.get("generator"), [&] { return Operator(name); });
  std::vector<std::string> example_places;
  if (const std::string file = read_text(table, "examples", "the path of a file of cases"); !file.empty()) {
    example_places = placed_at(*table.get("examples"),
                               [&] { return read_examples(op, (check.manifest.parent_path() / file).string(), hint); });
  }
  try {
    return domains_from(op, hint);
  } catch (const HintError& error) {
    const std::vector<std::string>& path = error.path();
    fail_at(node_at(table, path), path[0] == "examples" ? example_places.at(std::stoul(path.at(1))) + ": " : "",
            error.what());
  }
}

}  // namespace backplane::gradcheck
