// Counts of whole parts, for totals that are not negative.
#pragma once

#include <cstdint>

namespace backplane::kernels {

constexpr int64_t divide_up(int64_t total, int64_t part) { return (total + part - 1) / part; }

constexpr int64_t round_up(int64_t total, int64_t unit) { return divide_up(total, unit) * unit; }

}  // namespace backplane::kernels
