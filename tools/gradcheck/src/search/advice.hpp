// What to tell the author of an operator whose forward takes nothing, or nothing of one dtype.
#pragma once

#include "search/plan.hpp"

namespace backplane::gradcheck {

/// `obstacle` is why the first call was dropped, and `where` is a phrase such as " for one of its hints". Both may be
/// empty.
std::string advice_without_input(Operator op, const std::string& obstacle, std::string_view where = "");

std::string advice_without_dtype(DType dtype, const std::string& obstacle);

}  // namespace backplane::gradcheck
