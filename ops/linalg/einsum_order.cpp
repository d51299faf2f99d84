#include "linalg/einsum_order.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

namespace backplane::linalg {
namespace {

constexpr double endless_work = std::numeric_limits<double>::infinity();

struct PlannedOrder {
  ContractionOrder steps;
  double work = 0;
};

/// What a greedy search makes smallest at each step.
enum class Greed : bool { memory, work };

class OrderSearch {
 public:
  OrderSearch(std::span<const IndexSet> factors, const IndexSet& result, const IndexSizes& sizes)
      : factors_(factors), result_(result) {
    const IndexSet used = std::accumulate(factors.begin(), factors.end(), IndexSet(), std::bit_or<>());
    sizes_.reserve(used.count());
    for (std::size_t index = 0; index < used.size(); ++index) {
      // An empty dim would make every order look free, also one whose other products are huge.
      if (used[index]) sizes_.emplace_back(index, static_cast<double>(std::max<int64_t>(sizes[index], 1)));
    }
  }

  PlannedOrder greedy(Greed greed) const {
    std::vector<Pending> pending;
    pending.reserve(factors_.size());
    for (const IndexSet& indices : factors_) pending.push_back({indices, volume(indices), pending.size()});
    PlannedOrder order;
    order.steps.reserve(factors_.size());
    while (pending.size() > 1) {
      const Choice best = best_pair(pending, greed);
      Pending& first = pending[best.first];
      order.steps.emplace_back(first.place, pending[best.second].place);
      order.work += work_of(first.indices | pending[best.second].indices, volume(best.product));
      first = {best.product, volume(best.product), first.place};
      pending.erase(pending.begin() + static_cast<std::ptrdiff_t>(best.second));
    }
    return order;
  }

  /// Finds the best split of every subset of the factors, from the small subsets up.
  ContractionOrder optimal() const {
    std::vector<Subset> subsets(std::size_t{1} << factors_.size());
    const std::size_t whole = subsets.size() - 1;
    std::vector<IndexSet> within(subsets.size());
    for (std::size_t set = 1; set <= whole; ++set)
      within[set] = within[set & (set - 1)] | factors_[static_cast<std::size_t>(std::countr_zero(set))];
    for (std::size_t set = 1; set <= whole; ++set) {
      Subset& best = subsets[set];
      best.indices = within[set] & (within[whole ^ set] | result_);
      if (std::has_single_bit(set)) continue;
      const double product_size = volume(best.indices);
      // The lowest factor is never in the second part, so that each split is seen once.
      const std::size_t others = set & (set - 1);
      for (std::size_t part = others; part != 0; part = (part - 1) & others) {
        const Subset& a = subsets[set ^ part];
        const Subset& b = subsets[part];
        if (best.second != 0 && a.work + b.work >= best.work) continue;
        const double work = a.work + b.work + work_of(a.indices | b.indices, product_size);
        if (best.second == 0 || work < best.work) best = {best.indices, work, part};
      }
    }
    ContractionOrder steps;
    add_steps(subsets, whole, steps);
    return steps;
  }

 private:
  struct Pending {
    IndexSet indices;
    double size;
    std::size_t place;
  };
  struct Choice {
    std::size_t first = 0;
    std::size_t second = 1;
    IndexSet product;
  };
  struct Subset {
    /// Those of the subset's product.
    IndexSet indices;
    double work = 0;
    /// The factors of the last step's second operand.
    std::size_t second = 0;
  };

  double volume(const IndexSet& indices) const {
    double product = 1;
    for (const auto& [index, size] : sizes_) product *= indices[index] ? size : 1;
    return product;
  }

  /// The multiply-adds, and the elements that are written.
  double work_of(const IndexSet& involved, double product_size) const { return volume(involved) + product_size; }

  /// Outer products come last, since they sum nothing away.
  Choice best_pair(const std::vector<Pending>& pending, Greed greed) const {
    // The indices that at least one, two and three of the factors and the result have.
    std::array<IndexSet, 3> held{result_};
    for (const Pending& factor : pending)
      held = {held[0] | factor.indices, held[1] | (held[0] & factor.indices), held[2] | (held[1] & factor.indices)};

    // This keeps the search short in a long list of operands, and still covers the longest chain of matrices.
    const std::size_t candidates = std::min<std::size_t>(pending.size(), letter_count + 1);
    Choice best;
    std::pair least{true, endless_work};
    for (std::size_t j = 1; j < candidates; ++j) {
      for (std::size_t i = 0; i < j; ++i) {
        const IndexSet shared = pending[i].indices & pending[j].indices;
        if (shared.none() && !least.first) continue;
        const IndexSet involved = pending[i].indices | pending[j].indices;
        const IndexSet product = involved & (~shared | held[2]);
        const std::pair cost{shared.none(), greed == Greed::work ? work_of(involved, volume(product))
                                                                 : volume(product) - pending[i].size - pending[j].size};
        if (j > 1 && !(cost < least)) continue;
        least = cost;
        best = {i, j, product};
      }
    }
    return best;
  }

  static void add_steps(const std::vector<Subset>& subsets, std::size_t set, ContractionOrder& steps) {
    const std::size_t second = subsets[set].second;
    if (second == 0) return;
    add_steps(subsets, set ^ second, steps);
    add_steps(subsets, second, steps);
    steps.emplace_back(std::countr_zero(set), std::countr_zero(second));
  }

  std::span<const IndexSet> factors_;
  IndexSet result_;
  std::vector<std::pair<std::size_t, double>> sizes_;
};

}  // namespace

ContractionOrder contraction_order(std::span<const IndexSet> factors, const IndexSet& result, const IndexSizes& sizes) {
  const OrderSearch search(factors, result, sizes);
  PlannedOrder order = search.greedy(Greed::memory);
  // No search goes on if it would take longer than the products. Each of its tries costs some tens of multiply-adds.
  const auto is_worth = [&](double tries) { return order.work > 32 * tries; };
  const auto count = static_cast<double>(factors.size());
  if (!is_worth(count * count * count)) return std::move(order.steps);
  if (PlannedOrder other = search.greedy(Greed::work); other.work < order.work) order = std::move(other);
  constexpr std::size_t max_searched_factors = 12;
  if (factors.size() <= max_searched_factors && is_worth(std::pow(3, count))) return search.optimal();
  return std::move(order.steps);
}

}  // namespace backplane::linalg
