// What the readers and writers of JSON share.
#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace backplane::files {

/// In quotes and escaped. Refuses text that is not UTF-8, and `what` names it then.
std::string json_string(const std::string& text, const char* what);

/// The JSON library's account of a syntax error, without its own code and the bytes that it quotes, which may not be
/// printable. It is only for display.
std::string_view json_error_cause(const std::exception& error);

/// The string whose opening quote is at `at`, which moves to its closing one. Escapes stay as they are.
std::string_view skip_json_string(std::string_view json, std::size_t& at);

}  // namespace backplane::files
