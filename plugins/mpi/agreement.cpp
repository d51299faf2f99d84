#include "agreement.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>
#include <optional>
#include <thread>
#include <vector>

#include "world.hpp"

namespace backplane::mpi {
namespace {

enum class Waiting { busy, asleep };

/// FNV-1a, which unlike std::hash is the same on every machine.
int64_t digest(std::string_view text) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001B3;
  return static_cast<int64_t>(hash >> 1);
}

bool is_same_everywhere(const std::string& text, MPI_Comm ranks, Waiting waiting) {
  std::array<int64_t, 2> extremes{digest(text), -digest(text)};
  MPI_Request request = MPI_REQUEST_NULL;
  check(MPI_Iallreduce(MPI_IN_PLACE, extremes.data(), 2, MPI_INT64_T, MPI_MAX, ranks, &request));
  for (int done = 0; waiting == Waiting::asleep && done == 0;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    check(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
  }
  check(MPI_Wait(&request, MPI_STATUS_IGNORE));
  return extremes[0] == -extremes[1];
}

std::vector<std::string> gather_texts(const std::string& mine, MPI_Comm ranks) {
  int count = 0;
  check(MPI_Comm_size(ranks, &count));
  const int length = static_cast<int>(mine.size());
  std::vector<int> lengths(count);
  check(MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, ranks));
  std::vector<int> starts(count);
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
  std::string joined(starts.back() + lengths.back(), '\0');
  check(MPI_Allgatherv(mine.data(), length, MPI_CHAR, joined.data(), lengths.data(), starts.data(), MPI_CHAR, ranks));
  std::vector<std::string> texts(count);
  for (int rank = 0; rank < count; ++rank) texts[rank] = joined.substr(starts[rank], lengths[rank]);
  return texts;
}

/// In words, the first line in which a rank differs from rank 0.
std::optional<std::string> find_difference(const CallDescription& description, MPI_Comm ranks, Waiting waiting) {
  if (is_same_everywhere(description.text(), ranks, waiting)) return std::nullopt;
  const std::vector<std::string> texts = gather_texts(description.text(), ranks);
  const std::string& first = texts[0];
  const auto other = std::ranges::find_if(texts, [&](const std::string& text) { return text != first; });
  const std::string common(first.begin(), std::ranges::mismatch(first, *other).in1);
  const std::size_t line = common.rfind('\n') + 1;
  const std::size_t tab = first.find('\t', line);
  const auto value = [&](const std::string& text) { return text.substr(tab + 1, text.find('\n', tab) - tab - 1); };
  return message("the ranks disagree on ", first.substr(line, tab - line), ": rank 0 ", value(first), ", but rank ",
                 other - texts.begin(), ' ', value(*other));
}

}  // namespace

void require_same_call(const CallDescription& description) {
  if (world().size == 1) return;
  if (const auto difference = find_difference(description, communicator(), Waiting::busy)) fail(*difference);
}

bool wait_for_all_to_finish(MPI_Comm ranks) noexcept {
  static const bool together = [&] {
    try {
      bool missed = false;
      // The last rank may work for a long time yet, and needs its cores.
      while (find_difference(CallDescription("has ended"), ranks, Waiting::asleep)) missed = true;
      return !missed;
    } catch (const std::exception&) {
      return false;
    }
  }();
  return together;
}

}  // namespace backplane::mpi
