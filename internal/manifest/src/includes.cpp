// Not glob(3): that has no bound, and a link to a parent folder makes its work grow exponentially.
#include "includes.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <backplane/error.hpp>

#include "manifest/file_kind.hpp"

namespace backplane::internal {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_paths_seen = 50'000;

}  // namespace

IncludeFinder::Found IncludeFinder::find(const fs::path& folder, const std::string& include) {
  count_path();
  if (include.find_first_of("*?[") == std::string::npos || !is_absent(folder / include)) return {{folder / include}};
  require(include.find("**") == std::string::npos,
          R"("**" does not search folders to any depth; give a pattern for each, as in "*/ops.toml", "*/*/ops.toml")");

  std::vector<fs::path> paths{folder};
  for (const fs::path& part : fs::path(include)) {
    std::vector<fs::path> longer;
    for (const fs::path& path : paths) add_matches(path, part.string(), longer);
    paths = std::move(longer);
  }
  std::erase_if(paths, is_absent);
  std::ranges::sort(paths);
  return {paths, true};
}

void IncludeFinder::count_path() {
  require(++paths_seen_ <= max_paths_seen, "the includes look at more than ", max_paths_seen,
          " paths; name fewer files, or narrow the patterns");
}

void IncludeFinder::add_matches(const fs::path& folder, const std::string& part, std::vector<fs::path>& matches) {
  count_path();
  if (part.find_first_of("*?[\\") == std::string::npos) {
    matches.push_back(folder / part);
    return;
  }
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    count_path();
    const fs::path name = entry->path().filename();
    if (fnmatch(part.c_str(), name.c_str(), FNM_PERIOD) == 0) matches.push_back(folder / name);
  }
  if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory)
    fail("cannot search ", folder.string(), ": ", error.message());
}

}  // namespace backplane::internal
