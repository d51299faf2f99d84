// What <backplane/sparse.hpp> and its plugin share. They are shipped together, so this may change.
#pragma once

#include <backplane/abi.h>

namespace backplane::sparse::detail {

/// The operators that have no name in the registry. Some trust their arguments, so only the header may call them.
struct Helpers {
  uint32_t struct_size;
  const bp_operator* compress_triplets;
  const bp_operator* expand_rows;
  const bp_operator* factorize;
  const bp_operator* solve_with_factors;
};

inline constexpr const char* helpers_extension = "backplane.sparse_helpers/1";

}  // namespace backplane::sparse::detail
