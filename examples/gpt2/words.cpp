#include "words.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <backplane/error.hpp>
#include <memory>
#include <string>

namespace bp = backplane;

namespace {

std::string pcre2_message(int code) {
  std::array<PCRE2_UCHAR, 256> buffer{};
  pcre2_get_error_message(code, buffer.data(), buffer.size());
  return reinterpret_cast<const char*>(buffer.data());
}

using Pattern = std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)>;

Pattern compile_word_pattern() {
  // Unicode's white space. PCRE2's own \s has U+180E besides.
  const std::string space = R"(\t-\r\x{85}\p{Z})";
  const std::string source = bp::message("'(?:s|t|re|ve|m|ll|d)",              // The end of an English contraction
                                         R"(| ?\p{L}+| ?\p{N}+)",              // Letters, or digits
                                         R"(| ?[^\p{L}\p{N})", space, "]+",    // Signs
                                         "|[", space, "]+(?![^", space, "])",  // Spaces, but for the next word's own
                                         "|[", space, "]+");
  int error = 0;
  PCRE2_SIZE place = 0;
  Pattern pattern(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(), PCRE2_UTF | PCRE2_ANCHORED,
                                &error, &place, nullptr),
                  pcre2_code_free);
  if (!pattern) bp::fail("the pattern of words does not compile: ", pcre2_message(error));
  return pattern;
}

}  // namespace

std::vector<std::string_view> split_into_words(std::string_view text) {
  static const Pattern pattern = compile_word_pattern();
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  std::vector<std::string_view> words;
  for (std::size_t start = 0; start < text.size(); start += words.back().size()) {
    // The first match checks the encoding of the whole text. Doing so for each word would take quadratic time.
    const int status = pcre2_match(pattern.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), start,
                                   start == 0 ? 0 : PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (status < 0) bp::fail("the text cannot be split into words: ", pcre2_message(status));
    words.push_back(text.substr(start, pcre2_get_ovector_pointer(match.get())[1] - start));
  }
  return words;
}
