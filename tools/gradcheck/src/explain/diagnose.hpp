#pragma once

#include "search/sample.hpp"

namespace backplane::gradcheck {

/// What a sample is found to have wrong, if anything.
using CheckSample = std::function<std::optional<Finding>(const Sample&)>;

/// Shrinks a failing sample, and finds out by further samples when and how the operator is wrong.
/// Both `sample` and `finding` become the shrunk ones.
void diagnose(Sample& sample, Finding& finding, const CheckSample& check, uint64_t seed);

}  // namespace backplane::gradcheck
