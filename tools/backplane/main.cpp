#include <CLI/CLI.hpp>
#include <iostream>

#include "command_line/standard_streams.hpp"
#include "listing.hpp"
#include "new_plugin.hpp"

namespace command = backplane::command;

namespace {

command::PluginForm form_of(const std::string& language, bool is_scalar) {
  using enum command::PluginForm;
  if (language != "c") return is_scalar ? scalar : cpp;
  if (is_scalar) throw CLI::ValidationError("--scalar", "needs C++, but --language is c");
  return c;
}

int run(int argc, char** argv) {
  constexpr int bad_usage = 2;
  CLI::App app("Starts a new plugin, or shows the operators of existing ones, which runs their code.", "backplane");
  app.set_version_flag("--version", "backplane " BACKPLANE_VERSION);
  app.require_subcommand(1);

  std::string name;
  std::string language = "c++";
  CLI::App* making = app.add_subcommand("new", "Make a folder with a working operator, its manifest and its build");
  making->add_option("NAME", name, "The folder, after which the operator is named")->required();
  making->add_option("--language", language, "[c++]")->check(CLI::IsMember({"c++", "c"}));
  bool is_scalar = false;
  making->add_flag("--scalar", is_scalar, "Write only a forward, in scalar C++, and get its derivatives");

  std::vector<std::string> targets;
  bool as_json = false;
  CLI::App* listing = app.add_subcommand("list", "Every operator, by library");
  CLI::App* describing = app.add_subcommand("describe", "One operator");
  describing->add_option("OP", name, "The operator's name")->required();
  for (CLI::App* each : {listing, describing}) {
    each->add_option("TARGET", targets,
                     "Manifests, their folders or libraries [./ops.toml, else the standard manifest]");
    each->add_flag("--json", as_json, "Print JSON");
  }

  try {
    app.parse(argc, argv);
    if (making->parsed()) command::new_plugin(name, form_of(language, is_scalar));
    if (listing->parsed()) command::list(targets, as_json);
    if (describing->parsed()) command::describe(name, targets, as_json);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : bad_usage;
  } catch (const std::exception& error) {
    std::cerr << "backplane: " << error.what() << '\n';
    return bad_usage;
  }
}

}  // namespace

int main(int argc, char** argv) {
  return backplane::tools::with_checked_output("backplane", [&] { return run(argc, argv); });
}
