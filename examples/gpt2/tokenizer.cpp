#include "tokenizer.hpp"

#include <backplane/error.hpp>
#include <nlohmann/json.hpp>
#include <queue>
#include <sstream>

#include "files.hpp"
#include "words.hpp"

namespace bp = backplane;

namespace {

constexpr std::string_view end_of_text_marker = "<|endoftext|>";

/// The files spell each byte as a visible character. One that is visible in Latin-1 stands for itself, and the others
/// take the characters from U+0100 on, so that a space is "Ġ".
std::array<std::string, 256> spellings_of_bytes() {
  std::array<std::string, 256> spellings;
  for (int byte = 0, spare = 0x100; byte < 256; ++byte) {
    const bool is_visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const int code = is_visible ? byte : spare++;
    spellings[byte] = code < 0x80
                          ? std::string{static_cast<char>(code)}
                          : std::string{static_cast<char>(0xC0 | code >> 6), static_cast<char>(0x80 | code % 64)};
  }
  return spellings;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& folder) {
  read_merges(folder / "merges.txt", read_vocabulary(folder / "vocab.json"));
}

Tokenizer::Ids Tokenizer::read_vocabulary(const std::filesystem::path& path) {
  const nlohmann::json file = read_json_object(path);
  const std::array<std::string, 256> spellings = spellings_of_bytes();
  std::unordered_map<std::string_view, char> byte_of;
  for (int byte = 0; byte < 256; ++byte) byte_of[spellings[byte]] = static_cast<char>(byte);

  Ids ids;
  bytes_of_id_.resize(file.size());
  for (const auto& entry : file.items()) {
    const std::string_view token = entry.key();
    const nlohmann::json& id = entry.value();
    bp::require(id.is_number_unsigned() && id.get<std::size_t>() < file.size() && bytes_of_id_[id].empty(),
                path.string(), ": the token \"", token, "\" needs an id of its own below ", file.size());
    ids.emplace(token, id);
    for (std::size_t at = 0, length = 0; at < token.size(); at += length) {
      length = (token[at] & 0x80) == 0 ? 1 : 2;
      const auto byte = byte_of.find(token.substr(at, length));
      bp::require(byte != byte_of.end(), path.string(), ": the token \"", token, "\" is not spelt in GPT-2's bytes");
      bytes_of_id_[id] += byte->second;
    }
  }
  const auto id_of = [&](const std::string& token) {
    bp::require(ids.contains(token), path.string(), ": lacks the token \"", token, '"');
    return ids.at(token);
  };
  std::ranges::transform(spellings, id_of_byte_.begin(), id_of);
  end_of_text_ = id_of(std::string(end_of_text_marker));
  return ids;
}

void Tokenizer::read_merges(const std::filesystem::path& path, const Ids& ids) {
  const std::string name = path.string();
  std::istringstream lines(read_text(path));
  std::string line;
  for (int64_t number = 1; std::getline(lines, line); ++number) {
    if (line.ends_with('\r')) line.pop_back();
    // Other lines that start with '#' are merges of that sign.
    if (line.empty() || line.starts_with("#version")) continue;
    const std::size_t space = line.find(' ');
    bp::require(space != std::string::npos, name, ':', number, ": needs two tokens with a space between them");
    const auto id_of = [&](const std::string& token) {
      bp::require(ids.contains(token), name, ':', number, ": vocab.json lacks the token \"", token, '"');
      return ids.at(token);
    };
    const std::string left = line.substr(0, space);
    const std::string right = line.substr(space + 1);
    const std::pair neighbours{id_of(left), id_of(right)};
    merges_[neighbours] = {.rank = number, .result = id_of(left + right)};
  }
  // A file that was cut short would silently give other tokens than the model knows.
  const int64_t unmerged = std::ssize(id_of_byte_) + 1;
  bp::require(std::ssize(merges_) >= size() - unmerged, name, ": has ", merges_.size(),
              " merges, but vocab.json needs ", size() - unmerged);
}

std::vector<int64_t> Tokenizer::encode(std::string_view text) const {
  std::vector<int64_t> ids;
  while (true) {
    const std::size_t marker = text.find(end_of_text_marker);
    for (const std::string_view word : split_into_words(text.substr(0, marker))) encode_word(word, ids);
    if (marker == std::string_view::npos) return ids;
    ids.push_back(end_of_text_);
    text.remove_prefix(marker + end_of_text_marker.size());
  }
}

// A word can be as long as the text, so its tokens are a linked list, and the possible merges wait in a heap.
void Tokenizer::encode_word(std::string_view word, std::vector<int64_t>& ids) const {
  constexpr int64_t merged_away = -1;
  struct Token {
    int64_t id;
    int64_t previous;
    int64_t next;
  };
  const int64_t end = std::ssize(word);
  std::vector<Token> tokens(end);
  for (int64_t i = 0; i < end; ++i) tokens[i] = {id_of_byte_[static_cast<unsigned char>(word[i])], i - 1, i + 1};

  const auto merge_at = [&](int64_t left) -> const Merge* {
    if (left < 0 || tokens[left].next == end) return nullptr;
    const auto found = merges_.find({tokens[left].id, tokens[tokens[left].next].id});
    return found == merges_.end() ? nullptr : &found->second;
  };
  using RankAndPlace = std::pair<int64_t, int64_t>;
  std::priority_queue<RankAndPlace, std::vector<RankAndPlace>, std::greater<>> waiting;
  const auto offer = [&](int64_t left) {
    if (const Merge* merge = merge_at(left)) waiting.emplace(merge->rank, left);
  };
  for (int64_t i = 0; i < end; ++i) offer(i);

  while (!waiting.empty()) {
    const auto [rank, place] = waiting.top();
    waiting.pop();
    const Merge* merge = merge_at(place);
    if (merge == nullptr || merge->rank != rank) continue;  // An earlier merge took one of the two.
    Token& left = tokens[place];
    Token& right = tokens[left.next];
    left.id = merge->result;
    left.next = right.next;
    right.id = merged_away;
    if (left.next != end) tokens[left.next].previous = place;
    offer(left.previous);
    offer(place);
  }
  for (int64_t i = 0; i != end; i = tokens[i].next) ids.push_back(tokens[i].id);
}
