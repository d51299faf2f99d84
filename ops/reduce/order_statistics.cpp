// Radix selection. A line's keys are counted into buckets by their leading bits, which tells the bucket of each wanted
// rank. Only those buckets are kept, and each is split in the same way. No input makes that slow, as some do
// quickselect.
#include "reduce/order_statistics.hpp"

#include <algorithm>
#include <array>
#include <backplane/create.hpp>
#include <vector>

#include "reduce/sort_key.hpp"

namespace backplane::kernels {
namespace {

/// Finds the same ranks in one line after another, and keeps its working memory between them.
class RankSelector {
 public:
  /// The ranks are distinct and rising.
  explicit RankSelector(std::span<const int64_t> ranks) : ranks_(ranks), positions_(ranks.size()) {}

  /// A position for each rank.
  template <class T>
  const std::vector<int64_t>& positions_in(const T* line, int64_t length) {
    if constexpr (std::is_floating_point_v<T>) {
      int has_nan = 0;
#pragma omp simd reduction(| : has_nan)
      for (int64_t i = 0; i < length; ++i) has_nan |= std::isnan(line[i]) ? 1 : 0;
      if (has_nan != 0) {
        std::ranges::fill(positions_, std::find_if(line, line + length, [](T x) { return std::isnan(x); }) - line);
        return positions_;
      }
    }
    select([line](int64_t i) { return SortEntry{sort_key(line[i]), i}; }, {0, length, 0, ranks_.size()}, 0);
    return positions_;
  }

 private:
  /// `length` entries whose lowest has the rank `first_rank`, among which are the wanted ranks from `begin` to `end`.
  struct Part {
    int64_t first_rank;
    int64_t length;
    std::size_t begin;
    std::size_t end;
  };
  struct Stored {
    const SortEntry* entries;
    SortEntry operator()(int64_t i) const { return entries[i]; }
  };
  struct Level {
    std::vector<Part> parts;
    std::vector<SortEntry> entries;
  };
  static constexpr int64_t max_counted = 32;
  static constexpr int min_bits = 5;
  static constexpr int max_bits = 11;

  /// The entries come in the order of their positions.
  template <class EntryAt>
  void select(const EntryAt& entry_at, const Part& part, std::size_t depth) {
    if (part.length <= max_counted) return select_by_counting(entry_at, part);
    uint64_t lowest = ~uint64_t{0};
    uint64_t highest = 0;
    for (int64_t i = 0; i < part.length; ++i) {
      lowest = std::min(lowest, entry_at(i).key);
      highest = std::max(highest, entry_at(i).key);
    }
    if (lowest == highest) {
      for (std::size_t k = part.begin; k < part.end; ++k)
        positions_[k] = entry_at(ranks_[k] - part.first_rank).position;
      return;
    }
    const auto width = [](uint64_t number) { return static_cast<int>(std::bit_width(number)); };
    const int shift = std::max(width(highest - lowest) - std::clamp(width(part.length) - 1, min_bits, max_bits), 0);
    const auto bucket_of = [=](const SortEntry& entry) { return (entry.key - lowest) >> shift; };

    buckets_.assign(((highest - lowest) >> shift) + 1, 0);
    for (int64_t i = 0; i < part.length; ++i) ++buckets_[bucket_of(entry_at(i))];
    Level& level = levels_[depth];
    level.entries.resize(choose_buckets(part, level.parts));
    for (int64_t i = 0; i < part.length; ++i) {
      const SortEntry entry = entry_at(i);
      if (int64_t& place = buckets_[bucket_of(entry)]; place >= 0) level.entries[place++] = entry;
    }
    const SortEntry* next = level.entries.data();
    for (const Part& kept : level.parts) select(Stored{std::exchange(next, next + kept.length)}, kept, depth + 1);
  }

  /// Turns each bucket's count into the place of its first entry, or -1 if it is not wanted. Returns the places taken.
  int64_t choose_buckets(const Part& whole, std::vector<Part>& parts) {
    parts.clear();
    int64_t places = 0;
    int64_t rank = whole.first_rank;
    std::size_t wanted = whole.begin;
    for (int64_t& bucket : buckets_) {
      const int64_t count = std::exchange(bucket, -1);
      const std::size_t begin = wanted;
      while (wanted < whole.end && ranks_[wanted] < rank + count) ++wanted;
      if (wanted > begin) {
        parts.push_back({rank, count, begin, wanted});
        bucket = std::exchange(places, places + count);
      }
      rank += count;
    }
    return places;
  }

  /// An entry's rank is the number of those before it. That is quadratic, but has no branch to mispredict.
  template <class EntryAt>
  void select_by_counting(const EntryAt& entry_at, const Part& part) {
    std::array<uint64_t, max_counted> keys;
    std::array<int64_t, max_counted> sorted;
    for (int64_t i = 0; i < part.length; ++i) keys[i] = entry_at(i).key;
    for (int64_t i = 0; i < part.length; ++i) {
      int64_t before = 0;
      // An equal key counts if it comes earlier.
      for (int64_t j = 0; j < part.length; ++j) before += (keys[j] < keys[i]) | ((keys[j] == keys[i]) & (j < i));
      sorted[before] = entry_at(i).position;
    }
    for (std::size_t k = part.begin; k < part.end; ++k) positions_[k] = sorted[ranks_[k] - part.first_rank];
  }

  std::span<const int64_t> ranks_;
  std::vector<int64_t> positions_;
  std::vector<int64_t> buckets_;
  std::array<Level, 64 / min_bits + 1> levels_;
};

}  // namespace

Tensor positions_of_ranks(const Tensor& x, const Lines& lines, std::span<const int64_t> ranks) {
  const int64_t count = std::ssize(ranks);
  Tensor result = empty({lines.outer, count, lines.inner}, int64);
  if (result.numel() == 0) return result;
  auto* positions = result.mutable_data<int64_t>();

  std::vector<int64_t> distinct(ranks.begin(), ranks.end());
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  std::vector<int64_t> places(count);
  for (int64_t k = 0; k < count; ++k) places[k] = std::ranges::lower_bound(distinct, ranks[k]) - distinct.begin();

  constexpr int64_t work_per_element = 8;
  dispatch_numeric(x.dtype(), [&]<class T> {
    const T* elements = x.data<T>();
    parallel_for(lines.outer * lines.inner, grain_for(lines.length * work_per_element),
                 [&](int64_t begin, int64_t end) {
                   RankSelector selector(distinct);
                   std::vector<T> adjacent(lines.inner == 1 ? 0 : lines.length);
                   for (int64_t line = begin; line < end; ++line) {
                     const int64_t block = line / lines.inner;
                     const int64_t column = line % lines.inner;
                     const T* first = elements + block * lines.length * lines.inner + column;
                     for (int64_t i = 0; i < std::ssize(adjacent); ++i) adjacent[i] = first[i * lines.inner];
                     const std::vector<int64_t>& found =
                         selector.positions_in(adjacent.empty() ? first : adjacent.data(), lines.length);
                     for (int64_t k = 0; k < count; ++k)
                       positions[(block * count + k) * lines.inner + column] = found[places[k]];
                   }
                 });
  });
  return result;
}

}  // namespace backplane::kernels
