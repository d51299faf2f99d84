// The two functions of <backplane/extensions/strided_loops.h>, which has their contract. Neither allocates.
#pragma once

#include <backplane/abi.h>

namespace backplane::loops {

bool try_copy(const bp_tensor& out, const bp_tensor& in);
bool try_add(const bp_tensor& out, const bp_tensor& a, const bp_tensor& b);

}  // namespace backplane::loops
