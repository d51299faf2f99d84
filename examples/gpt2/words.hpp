#pragma once

#include <string_view>
#include <vector>

/// GPT-2's pre-tokenisation. No token reaches across two of these parts of the text, which must be UTF-8:
///
///     "It's  42 °C"  ->  "It", "'s", " ", " 42", " °", "C"
std::vector<std::string_view> split_into_words(std::string_view text);
