#include "files.hpp"

#include <backplane/error.hpp>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

namespace bp = backplane;

std::string read_text(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  bp::require(file.is_open() && !std::filesystem::is_directory(path), path.string(), ": cannot be read");
  std::ostringstream contents;
  contents << file.rdbuf();
  return std::move(contents).str();
}

nlohmann::json read_json_object(const std::filesystem::path& path) {
  try {
    nlohmann::json object = nlohmann::json::parse(read_text(path));
    bp::require(object.is_object(), path.string(), ": needs a JSON object, but holds ", object.type_name());
    return object;
  } catch (const nlohmann::json::exception& error) {
    bp::fail(path.string(), ": is not JSON: ", error.what());
  }
}
