#include "search/candidates.hpp"

#include <algorithm>
#include <sstream>

namespace backplane::gradcheck {
namespace {

constexpr std::ptrdiff_t max_domains = 4;

bool takes_any_rank(const Candidate& candidate) {
  return !candidate.shapes.empty() && candidate.shapes.front().starts_with('*');
}

bool describes(const Candidate& candidate, const CallShapes& call) {
  std::map<std::string, int64_t> sizes;
  for (std::size_t i = 0; i < call.size(); ++i) {
    if (!call[i]) continue;
    std::istringstream words(candidate.shapes[i]);
    std::string word;
    for (const int64_t size : *call[i]) {
      if (!(words >> word)) return false;
      const bool is_number = word[0] >= '0' && word[0] <= '9';
      if (size != (is_number ? std::stoll(word) : sizes.emplace(word, size).first->second)) return false;
    }
    if (words >> word) return false;
  }
  return true;
}

/// Whether every accepted call of this candidate also fits a better one.
bool is_redundant(const Candidate& candidate, const std::vector<Candidate>& all) {
  return !candidate.taken.empty() && std::ranges::all_of(candidate.taken, [&](const CallShapes& call) {
    return std::ranges::any_of(all, [&](const Candidate& other) {
      return !takes_any_rank(other) && (other.any_size || takes_any_rank(candidate)) && describes(other, call);
    });
  });
}

}  // namespace

void Candidates::add(Candidate candidate) {
  if (!is_redundant(candidate, kept_)) kept_.push_back(std::move(candidate));
}

bool Candidates::is_full() const { return std::ranges::count(kept_, true, &Candidate::any_size) >= max_domains; }

std::vector<Candidate> Candidates::chosen() const {
  std::ptrdiff_t spare = max_domains - std::ranges::count(kept_, true, &Candidate::any_size);
  std::vector<Candidate> chosen;
  for (const Candidate& candidate : kept_) {
    if (candidate.any_size || (!is_redundant(candidate, kept_) && spare-- > 0)) chosen.push_back(candidate);
  }
  return chosen;
}

}  // namespace backplane::gradcheck
