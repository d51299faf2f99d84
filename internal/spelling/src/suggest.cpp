#include "spelling/suggest.hpp"

#include <algorithm>
#include <backplane/error.hpp>
#include <numeric>

namespace backplane::internal {
namespace {

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

/// Insertions, deletions, replacements and swaps of neighbours, ignoring case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> previous(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] =
          std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (lower(a[i - 1]) == lower(b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view unknown, const std::vector<std::string_view>& known) {
  std::size_t best = std::max<std::size_t>(unknown.size() / 2, 1) + 1;
  std::string_view nearest;
  for (const std::string_view name : known) {
    if (std::max(name.size(), unknown.size()) - std::min(name.size(), unknown.size()) >= best) continue;
    if (const std::size_t distance = edit_distance(unknown, name); distance < best) {
      best = distance;
      nearest = name;
    }
  }
  return nearest.empty() ? "" : message("; did you mean \"", nearest, "\"?");
}

}  // namespace backplane::internal
