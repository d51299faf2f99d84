#include "new_plugin.hpp"

#include <backplane/core.hpp>
#include <boost/dll/runtime_symbol_info.hpp>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <map>

#include "command_line/command_line.hpp"
#include "templates.hpp"

namespace backplane::command {
namespace {

namespace fs = std::filesystem;

using tools::shell_quoted;
using Texts = std::map<std::string, std::string>;

bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_letter(char c) { return is_lower(c) || is_upper(c); }

void check_name(const std::string& name) {
  const auto is_allowed = [](char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; };
  require(!name.empty() && is_letter(name[0]) && std::ranges::all_of(name, is_allowed), '"', name,
          "\" cannot name an operator: use letters, digits and _, and begin with a letter");
  require(api().find_operator(name.c_str()) == nullptr, '"', name,
          "\" is a standard operator: choose another name. To replace it, rename yours afterwards, and give its plugin "
          "override = true");
  for (const std::string_view reserved : {"all", "clean", "edit_cache", "help", "install", "package", "preinstall",
                                          "rebuild_cache", "test", "backplane"}) {
    require(name != reserved, '"', name, "\" cannot name a plugin, because CMake keeps that name for a target");
  }
}

std::string camel_case(const std::string& name) {
  std::string camel;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '_') continue;
    const bool begins_word = i == 0 || name[i - 1] == '_';
    const int shift = begins_word && is_lower(name[i]) ? 'A' - 'a' : !begins_word && is_upper(name[i]) ? 'a' - 'A' : 0;
    camel += static_cast<char>(name[i] + shift);
  }
  return camel;
}

/// In one pass, so that a name which contains a placeholder stays as it is.
std::string filled(std::string_view text, const Texts& placeholders) {
  std::string result;
  while (!text.empty()) {
    const auto found =
        std::ranges::find_if(placeholders, [&](const auto& each) { return text.starts_with(each.first); });
    result += found != placeholders.end() ? found->second : text.substr(0, 1);
    text.remove_prefix(found != placeholders.end() ? found->first.size() : 1);
  }
  return result;
}

Texts files_of(const std::string& name, PluginForm form) {
  const bool is_c = form == PluginForm::c;
  const std::string_view cpp_source = form == PluginForm::scalar ? templates::scalar_source : templates::cpp_source;
  const std::string source = name + (is_c ? ".c" : ".cpp");
  const Texts placeholders{{"my_operator", name},
                           {"MyOperator", camel_case(name)},
                           {"MY_LANGUAGE", is_c ? "C" : "CXX"},
                           {"MY_SOURCES", is_c ? source + " LINK m" : source}};
  return {{source, filled(is_c ? templates::c_source : cpp_source, placeholders)},
          {"ops.toml", filled(templates::manifest, placeholders)},
          {"CMakeLists.txt", filled(templates::cmake_lists, placeholders)}};
}

void write_new_file(const fs::path& path, const std::string& text, std::vector<fs::path>& made) {
  std::FILE* file = std::fopen(path.c_str(), "wx");
  require(file != nullptr, "cannot make ", path.string(), ": ", std::strerror(errno));
  made.push_back(path);
  const bool written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  const bool closed = std::fclose(file) == 0;
  require(written && closed, "cannot write ", path.string(), ": ", std::strerror(errno));
}

void write_folder(const fs::path& folder, const Texts& files) {
  std::error_code error;
  require(!fs::exists(fs::symlink_status(folder, error)) || (fs::is_directory(folder, error) && fs::is_empty(folder)),
          folder.string(), " exists already, and nothing was changed");
  std::vector<fs::path> made;
  if (fs::create_directory(folder, error)) made.push_back(folder);
  require(!error, "cannot make ", folder.string(), ": ", error.message());
  try {
    for (const auto& [name, text] : files) write_new_file(folder / name, text, made);
  } catch (...) {
    for (; !made.empty(); made.pop_back()) fs::remove(made.back(), error);
    throw;
  }
}

void print_next_steps(const fs::path& folder, const std::string& name) {
  const fs::path parent = fs::absolute(folder).parent_path();
  if (parent.filename() == "plugins" && fs::exists(parent.parent_path() / "run")) {
    std::cout << "  ./run gradcheck --op " << name << '\n';
    return;
  }
  const fs::path bin = boost::dll::program_location().parent_path();
  const std::string build = shell_quoted(folder / "build");
  std::cout << "  cmake -S " << shell_quoted(folder) << " -B " << build
            << " -DCMAKE_PREFIX_PATH=" << shell_quoted(bin.parent_path()) << "\n  cmake --build " << build << "\n  "
            << shell_quoted(bin / "gradcheck") << ' ' << shell_quoted(folder) << '\n';
}

}  // namespace

void new_plugin(const fs::path& folder, PluginForm form) {
  const fs::path plain = folder.has_filename() ? folder : folder.parent_path();
  const std::string name = plain.filename().string();
  check_name(name);
  write_folder(plain, files_of(name, form));
  std::cout << "Made " << plain.string() << " with the operator " << name << ". To build and check it:\n";
  print_next_steps(plain, name);
}

}  // namespace backplane::command
