#include "formats/hints.hpp"

#include <algorithm>

#include "manifest/manifest.hpp"
#include "manifest/search.hpp"
#include "spelling/suggest.hpp"

namespace backplane::gradcheck {
namespace {

using internal::fail_at;
using internal::placed_at;

double read_number(const toml::node& node) {
  if (!node.is_number()) fail_at(node, "expected a number");
  return node.is_integer() ? static_cast<double>(node.as_integer()->get()) : node.as_floating_point()->get();
}

/// Reads one [[check]] for one of its operators.
class CheckReader {
 public:
  CheckReader(Operator op, const toml::table& table) : op_(op), table_(table) {}

  Domain read() {
    Domain domain;
    domain.args.resize(op_.parameters().size());
    domain.skip = table_["skip"].value_or("");
    domain.allows_empty = table_["empty"].value_or(false);
    domain.max_size = table_["max_size"].value_or(INT64_MAX);
    if (const toml::table* args = table_["args"].as_table()) {
      for (const auto& [key, node] : *args) {
        const std::size_t position = position_of(key);
        domain.args[position] = read_argument(*op_.parameters()[position], node);
      }
    }
    for (const auto& [name, node] : used_names_) {
      if (!dim_names_.contains(name))
        fail_at(*node, '"', name, "\" is not the name of a dim in any shape of this check");
    }
    return domain;
  }

 private:
  std::size_t position_of(const toml::key& key) const {
    std::vector<std::string_view> names;
    for (const bp_parameter* parameter : op_.parameters()) names.emplace_back(parameter->name);
    const auto found = std::ranges::find(names, key.str());
    if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
    const std::string hint = internal::suggestion(key.str(), names);
    fail(internal::place_of(key.source()), op_.name(), " has no argument \"", key.str(), '"',
         hint.empty() ? message("; it is ", op_.signature()) : hint);
  }

  ArgumentHint read_argument(const bp_parameter& parameter, const toml::node& node) {
    ArgumentHint hint;
    if (parameter.kind == BP_KIND_TENSOR) {
      hint.tensors.push_back(read_tensor(parameter, node));
      return hint;
    }
    const bool tensors = parameter.kind == BP_KIND_TENSOR_LIST;
    if (!node.is_array() || node.as_array()->empty()) {
      fail_at(node, parameter.name, " needs a list of ", tensors ? "tensors" : "values to try",
              ", with at least one item");
    }
    for (const toml::node& item : *node.as_array()) {
      if (tensors) {
        hint.tensors.push_back(read_tensor(parameter, item));
      } else {
        hint.settings.push_back(read_setting(parameter, item));
      }
    }
    return hint;
  }

  ShapePattern read_shape(const toml::node& node) {
    if (!node.is_string()) fail_at(node, R"(a shape is a string, such as "m n")");
    ShapePattern shape = placed_at(node, [&] { return ShapePattern::parse(node.as_string()->get()); });
    for (const std::string& name : shape.names()) dim_names_.insert(name);
    return shape;
  }

  SizeExpression read_integer(const toml::node& node) {
    if (node.is_integer()) return SizeExpression::constant(node.as_integer()->get());
    if (!node.is_string()) fail_at(node, "expected an integer, or a dim's name in quotes");
    SizeExpression expression = placed_at(node, [&] { return SizeExpression::parse(node.as_string()->get()); });
    for (const std::string& name : expression.names()) used_names_.emplace_back(name, &node);
    return expression;
  }

  std::optional<DType> read_dtype(const bp_parameter& parameter, const toml::table* table) const {
    const DTypes declared(parameter.dtypes);
    const std::optional<std::string> name =
        table != nullptr ? internal::value_of<std::string>(*table, "dtype", "a string") : std::nullopt;
    if (!name)
      return parameter.differentiable != 0 ? std::nullopt : std::optional(declared.bits == BP_BOOL ? boolean : int64);
    const std::optional<DType> dtype = dtype_named(*name);
    if (!dtype || is_floating(*dtype)) {
      fail_at(
          *table->get("dtype"),
          R"(dtype must be "int64" or "bool"; floating tensors are tried in each dtype that the operator declares)");
    }
    if (declared.bits != 0 && !declared.contains(*dtype))
      fail_at(*table->get("dtype"), parameter.name, " must be ", declared);
    return dtype;
  }

  void read_range(const toml::node& node, TensorHint& hint) {
    if (!node.is_array() || node.as_array()->size() != 2) fail_at(node, "range must be [low, high]");
    const toml::node& low = (*node.as_array())[0];
    const toml::node& high = (*node.as_array())[1];
    if (hint.dtype == boolean) fail_at(node, "a bool tensor has no range");
    if (hint.dtype == int64) {
      hint.integer_range.emplace(read_integer(low), read_integer(high));
    } else {
      hint.range = Range{read_number(low), read_number(high)};
    }
    if (low.is_number() && high.is_number() && !(read_number(low) < read_number(high))) {
      fail_at(node, "the range [", read_number(low), ", ", read_number(high), "] is empty");
    }
  }

  TensorHint read_tensor(const bp_parameter& parameter, const toml::node& node) {
    TensorHint hint;
    const toml::table* table = node.as_table();
    hint.dtype = read_dtype(parameter, table);
    if (table == nullptr) {
      if (!node.is_string())
        fail_at(node, parameter.name, R"( is a tensor, and needs a table or a shape, such as { shape = "m n" })");
      hint.shape = read_shape(node);
      return hint;
    }
    internal::require_known_keys(*table, {"shape", "range", "dtype", "kind"});
    if (const toml::node* shape = table->get("shape")) hint.shape = read_shape(*shape);
    if (const toml::node* range = table->get("range")) read_range(*range, hint);
    if (const std::optional<std::string> kind = internal::value_of<std::string>(*table, "kind", "a string")) {
      const std::vector<std::string_view> known(structure_names.begin() + 1, structure_names.end());
      const auto found = std::ranges::find(known, *kind);
      if (found == known.end()) fail_at(*table->get("kind"), "unknown kind \"", *kind, "\"; it may be one of ", known);
      if (hint.dtype) fail_at(*table->get("kind"), "only a floating tensor has a kind");
      hint.structure = static_cast<Structure>(found - known.begin() + 1);
    }
    return hint;
  }

  Setting read_setting(const bp_parameter& parameter, const toml::node& node) {
    if (node.is_table() && node.as_table()->empty()) {
      if (parameter.optional == 0) fail_at(node, parameter.name, " does not take None");
      return {std::monostate{}};
    }
    if (parameter.kind == BP_KIND_FLOAT) return {read_number(node)};
    if (parameter.kind == BP_KIND_BOOL) {
      if (!node.is_boolean()) fail_at(node, "expected true or false");
      return {node.as_boolean()->get()};
    }
    if (parameter.kind == BP_KIND_STRING) {
      if (!node.is_string()) fail_at(node, "expected a string");
      return {node.as_string()->get()};
    }
    if (parameter.kind == BP_KIND_INT || (parameter.kind == BP_KIND_INT_LIST && !node.is_array()))
      return {int64_t{}, {read_integer(node)}};
    if (!node.is_array()) fail_at(node, "expected a list of numbers");
    std::vector<double> reals;
    Setting integers{std::vector<int64_t>{}};
    for (const toml::node& item : *node.as_array()) {
      if (parameter.kind == BP_KIND_FLOAT_LIST) {
        reals.push_back(read_number(item));
      } else {
        integers.integers.push_back(read_integer(item));
      }
    }
    return parameter.kind == BP_KIND_FLOAT_LIST ? Setting{reals} : integers;
  }

  Operator op_;
  const toml::table& table_;
  std::set<std::string> dim_names_;
  std::vector<std::pair<std::string, const toml::node*>> used_names_;
};

const toml::array& operators_of(const internal::CheckEntry& check) { return *(*check.table)["operators"].as_array(); }

/// The operators that a manifest's missing optional libraries may have. Hints for them are no mistake.
class MissingOperators {
 public:
  explicit MissingOperators(const internal::Manifest& manifest) {
    const std::filesystem::path installed = std::filesystem::path(standard_manifest()).parent_path();
    for (const internal::PluginEntry& plugin : manifest.plugins) {
      if (!plugin.optional || !internal::find_library(plugin, installed).file.empty()) continue;
      if (plugin.operators) listed_.insert(plugin.operators->begin(), plugin.operators->end());
      any_ = any_ || !plugin.operators;
    }
  }

  bool may_include(const std::string& name) const { return any_ || listed_.contains(name); }

 private:
  std::set<std::string> listed_;
  bool any_ = false;
};

}  // namespace

struct Hints::Manifests {
  std::deque<internal::Manifest> all;
};

Hints::Hints(const std::vector<std::string>& targets) : manifests_(std::make_unique<Manifests>()) {
  for (const std::string& target : targets) manifests_->all.push_back(internal::read_manifest(target));
}

Hints::~Hints() = default;

void Hints::validate() const {
  std::set<std::string_view> registered;
  for (const Operator& op : operators()) registered.insert({op.name(), op.qualified_name()});
  for (const internal::Manifest& manifest : manifests_->all) {
    const MissingOperators missing(manifest);
    for (const internal::CheckEntry& check : manifest.checks) {
      for (const toml::node& node : operators_of(check)) {
        const std::string& name = node.as_string()->get();
        if (!registered.contains(name) && missing.may_include(name)) continue;
        CheckReader(placed_at(node, [&] { return Operator(name); }), *check.table).read();
      }
    }
  }
}

std::vector<Domain> Hints::domains_for(Operator op) const {
  std::vector<Domain> domains;
  // Two targets may include the same file.
  std::set<std::pair<std::filesystem::path, toml::source_position>> seen;
  for (const internal::Manifest& manifest : manifests_->all) {
    for (const internal::CheckEntry& check : manifest.checks) {
      const toml::array& names = operators_of(check);
      if (std::ranges::none_of(names, [&](const toml::node& node) { return is_named(op, node.as_string()->get()); }))
        continue;
      if (seen.emplace(std::filesystem::weakly_canonical(check.manifest), check.table->source().begin).second)
        domains.push_back(CheckReader(op, *check.table).read());
    }
  }
  return domains;
}

}  // namespace backplane::gradcheck
