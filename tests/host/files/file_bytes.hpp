// Files as strings, for tests of the parsers.
#pragma once

#include <random>
#include <span>
#include <string>

#include "support/expect.hpp"

namespace backplane::testing {

inline std::span<const std::byte> bytes_of(const std::string& text) { return std::as_bytes(std::span(text)); }

/// `header` after its length, which takes `width` bytes.
inline std::string with_length(const std::string& header, std::size_t width) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), width) + header;
}

/// Every proper prefix of a file is refused, and a file with a few bytes changed is read or refused: nothing worse.
inline void check_damaged_copies(const std::string& file, const std::function<void(const std::string&)>& parse) {
  for (std::size_t length = 0; length < file.size(); ++length) BOOST_CHECK_THROW(parse(file.substr(0, length)), Error);
  std::mt19937 random(1);
  int refused = 0;
  constexpr int trials = 3000;
  for (int trial = 0; trial < trials; ++trial) {
    std::string damaged = file;
    for (int edit = 0; edit <= trial % 3; ++edit) {
      damaged[random() % file.size()] = trial % 2 == 0 ? file[random() % file.size()] : static_cast<char>(random());
    }
    try {
      parse(damaged);
    } catch (const Error&) {
      ++refused;
    }
  }
  BOOST_TEST(refused > trials / 2);
}

}  // namespace backplane::testing

using backplane::testing::bytes_of;
using backplane::testing::check_damaged_copies;
using backplane::testing::with_length;
