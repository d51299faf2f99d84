#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

/// Byte-level byte-pair encoding: a word starts as one token for each byte, and neighbours are then merged in the order
/// of merges.txt.
class Tokenizer {
 public:
  /// Reads vocab.json and merges.txt.
  explicit Tokenizer(const std::filesystem::path& folder);

  /// As in `transformers`, "<|endoftext|>" in the text is that one token.
  std::vector<int64_t> encode(std::string_view text) const;
  /// The bytes of a token, which may be only a part of a character.
  const std::string& decode(int64_t id) const { return bytes_of_id_.at(id); }

  int64_t size() const { return std::ssize(bytes_of_id_); }
  int64_t end_of_text() const { return end_of_text_; }

 private:
  /// By the spelling of the two files.
  using Ids = std::unordered_map<std::string, int64_t>;
  struct Merge {
    int64_t rank;
    int64_t result;
  };

  Ids read_vocabulary(const std::filesystem::path& path);
  void read_merges(const std::filesystem::path& path, const Ids& ids);
  void encode_word(std::string_view word, std::vector<int64_t>& ids) const;

  std::vector<std::string> bytes_of_id_;
  std::array<int64_t, 256> id_of_byte_{};
  std::map<std::pair<int64_t, int64_t>, Merge> merges_;
  int64_t end_of_text_ = 0;
};
