// Parts of the errors about files.
#pragma once

#include <backplane/error.hpp>
#include <filesystem>
#include <new>
#include <string>
#include <string_view>

namespace backplane::files {

/// Thrown for an array that is sound, but that no tensor can hold. The other arrays of its file can still be read.
struct Unreadable : Error {
  using Error::Error;
};

/// Text from a file, made fit for a message: in quotes, of bounded length, and with no control characters.
std::string in_quotes(std::string_view text);

/// Names the format of a file that starts with these bytes, if it is often mistaken for ours. Otherwise it is empty.
std::string_view likely_format(std::string_view start);

/// Runs `body`, and puts `where` before the message of its failure.
template <class Body>
decltype(auto) within(const std::string& where, const Body& body) {
  try {
    return body();
  } catch (const Unreadable& error) {
    throw Unreadable(message(where, ": ", error.what()));
  } catch (const Error& error) {
    fail(error.kind(), where, ": ", error.what());
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::out_of_memory, where, ": out of memory");
  }
}

template <class Body>
decltype(auto) within_file(const char* function, const std::filesystem::path& path, const Body& body) {
  require(!path.empty(), function, ": the path is empty");
  require(path.native().find('\0') == std::string::npos, function, ": the path has a null character in it");
  return within(message(function, ": ", path.string()), body);
}

template <class Body>
decltype(auto) within_tensor(std::string_view name, const Body& body) {
  return within("tensor " + in_quotes(name), body);
}

}  // namespace backplane::files
