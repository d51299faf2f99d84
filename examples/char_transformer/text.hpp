#pragma once

#include <backplane/create.hpp>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

/// A file's characters as numbers. A character is a UTF-8 sequence, so that samples are valid text too.
class Text {
 public:
  explicit Text(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    backplane::require(file.is_open() && !std::filesystem::is_directory(path), path, ": cannot be read");
    std::stringstream contents;
    contents << file.rdbuf();
    for_each_character(contents.str(), [&](const std::string& character) {
      const auto [entry, is_new] = numbers_.emplace(character, alphabet.size());
      if (is_new) alphabet.push_back(character);
      tokens.push_back(entry->second);
    });
  }

  std::vector<int64_t> encode(const std::string& text) const {
    std::vector<int64_t> encoded;
    for_each_character(text, [&](const std::string& character) {
      backplane::require(numbers_.contains(character), "the file has no \"", character, '"');
      encoded.push_back(numbers_.at(character));
    });
    return encoded;
  }

  std::vector<std::string> alphabet;
  std::vector<int64_t> tokens;

 private:
  template <class Visit>
  static void for_each_character(const std::string& text, const Visit& visit) {
    for (std::size_t first = 0, end = 1; first < text.size(); first = end++) {
      const bool leads = (text[first] & 0xC0) == 0xC0;
      while (leads && end < text.size() && end < first + 4 && (text[end] & 0xC0) == 0x80) ++end;
      visit(text.substr(first, end - first));
    }
  }

  std::map<std::string, int64_t> numbers_;
};
