// The order in which einsum multiplies its operands.
#pragma once

#include <array>
#include <bitset>
#include <span>
#include <utility>
#include <vector>

#include "linalg/einsum_equation.hpp"

namespace backplane::linalg {

using IndexSet = std::bitset<index_count>;
using IndexSizes = std::array<int64_t, index_count>;

/// Each step multiplies two factors, and leaves the product in the place of the first. The last leaves it in place 0.
using ContractionOrder = std::vector<std::pair<std::size_t, std::size_t>>;

/// For up to 12 factors, the order with the least work, unless a greedy one is quicker than the search. For more, the
/// better of two greedy orders. Each index of a factor is in another factor or in the result.
ContractionOrder contraction_order(std::span<const IndexSet> factors, const IndexSet& result, const IndexSizes& sizes);

}  // namespace backplane::linalg
