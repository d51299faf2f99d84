// Numbers and tensors as findings show them.
#pragma once

#include <string>

#include "probe/problem.hpp"

namespace backplane::gradcheck {

std::string number_text(double value, int digits = 6);
/// Enough significant digits to tell two numbers apart, and at least 6.
int digits_to_differ(double a, double b);
/// Such as "x[1, 2]", or "x" for rank 0.
std::string element_text(const std::string& name, Dims shape, int64_t element);
/// The same for one of a tensor's real numbers, which may be a part of an element: "imag(x[1, 2])".
std::string real_text(const std::string& name, Dims shape, DType dtype, int64_t index);
/// "x = [0, 1], y = 2".
std::string inputs_text(const Problem& problem);

}  // namespace backplane::gradcheck
