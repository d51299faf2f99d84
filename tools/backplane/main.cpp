// Shows what is registered.
#include <CLI/CLI.hpp>
#include <backplane/core.hpp>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>

namespace bp = backplane;
using Json = nlohmann::ordered_json;

namespace {

constexpr int bad_usage = 2;

std::string differentiability(bp::Operator op) {
  const auto has_gradient = [](const bp_parameter* each) { return each->differentiable != 0; };
  if (std::ranges::none_of(op.results(), has_gradient) || std::ranges::none_of(op.parameters(), has_gradient))
    return "no gradient";
  if (op.info().order == BP_ORDER_NONE) return "no backward";
  return op.info().order == BP_ORDER_FIRST ? "first order" : "any order";
}

Json description_of(bp::Operator op) {
  std::vector<std::string> dtypes;
  for (const bp::DType dtype : {bp::boolean, bp::int64, bp::float32, bp::float64}) {
    if (bp::DTypes(op.info().dtypes).contains(dtype)) dtypes.emplace_back(bp::dtype_name(dtype));
  }
  return {{"name", op.info().name}, {"signature", op.info().signature},        {"description", op.info().description},
          {"dtypes", dtypes},       {"differentiable", differentiability(op)}, {"library", op.info().library}};
}

void print_json(const Json& json) { std::cout << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n'; }

/// With no target: ./ops.toml, else the standard manifest, as for gradcheck.
std::map<std::string_view, bp::Operator> load_targets(std::vector<std::string> targets) {
  if (targets.empty()) targets = {std::filesystem::exists("ops.toml") ? "ops.toml" : bp::standard_manifest()};
  std::map<std::string_view, bp::Operator> operators;
  for (const std::string& target : targets) {
    const bp::Loaded loaded = bp::load(target);
    for (const bp::Operator& op : loaded.operators) operators.emplace(op.name(), op);
    for (const std::string& note : loaded.notes) std::cerr << "backplane: note: " << note << '\n';
  }
  return operators;
}

void list(const std::map<std::string_view, bp::Operator>& operators, bool as_json) {
  Json all = Json::array();
  for (const auto& [name, op] : operators) {
    all.push_back(description_of(op));
    if (!as_json) std::cout << op.signature() << "\n    " << op.description() << '\n';
  }
  if (as_json) print_json({{"format", 1}, {"operators", all}});
}

void describe(bp::Operator op, bool as_json) {
  if (as_json) return print_json(description_of(op));
  std::cout << bp::message(
      op.signature(), "\n  ", op.description(), "\n  dtypes:         ", bp::DTypes(op.info().dtypes),
      "\n  differentiable: ", differentiability(op), "\n  library:        ", op.info().library, '\n');
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Shows the operators of manifests and plugin libraries. That runs the plugins' code.", "backplane");
  app.set_version_flag("--version", "backplane " BACKPLANE_VERSION);
  app.require_subcommand(1);
  std::string name;
  std::vector<std::string> targets;
  bool as_json = false;
  CLI::App* listing = app.add_subcommand("list", "Every operator's signature and description");
  CLI::App* describing = app.add_subcommand("describe", "All that is known of one operator");
  describing->add_option("OP", name, "The operator's name")->required();
  for (CLI::App* command : {listing, describing}) {
    command->add_option("TARGET", targets,
                        "Manifests, their folders or libraries [./ops.toml, else the standard manifest]");
    command->add_flag("--json", as_json, "Print JSON");
  }
  try {
    app.parse(argc, argv);
    const auto operators = load_targets(targets);
    if (listing->parsed()) {
      list(operators, as_json);
    } else {
      describe(bp::Operator(name), as_json);
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : bad_usage;
  } catch (const std::exception& error) {
    std::cerr << "backplane: " << error.what() << '\n';
    return bad_usage;
  }
}
