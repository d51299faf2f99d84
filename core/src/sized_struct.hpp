#pragma once

#include <algorithm>
#include <backplane/error.hpp>
#include <cstring>

namespace backplane::core {

/// Copies a caller's struct, which may be older and shorter or newer and longer. Members that it lacks are zero.
template <class Struct>
Struct read_sized(const Struct& given, const char* name) {
  require(given.struct_size >= sizeof given.struct_size, name, ": struct_size is not set");
  Struct copy{};
  std::memcpy(&copy, &given, std::min<std::size_t>(given.struct_size, sizeof copy));
  return copy;
}

}  // namespace backplane::core
