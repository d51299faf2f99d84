#include "search/schedule.hpp"

#include <algorithm>

namespace backplane::gradcheck {
namespace {

constexpr std::array<ValueRecipe, 18> scales{{{Style::spread, 1000},
                                              {Style::spread, 1e-3},
                                              {Style::spread, 30},
                                              {Style::mixed},
                                              {Style::edges},
                                              {Style::spread, 1e-6},
                                              {Style::spread, 5},
                                              {Style::spread, 100},
                                              {Style::spread, 1e-4, 1},
                                              {Style::spread, 0.1},
                                              {Style::spread, 1e-4, -1},
                                              {Style::spread, 10},
                                              {Style::spread, 1000},
                                              {Style::spread, 300},
                                              {Style::spread, 0.02, 1},
                                              {Style::spread, 1e-2},
                                              {Style::spread, 1, 1000},
                                              {Style::spread, 1, -1000}}};

constexpr std::array<ValueRecipe, 9> special_points{{{Style::some_zeros},
                                                     {Style::ties},
                                                     {Style::zeros},
                                                     {Style::shared},
                                                     {Style::units},
                                                     {Style::all_equal},
                                                     {Style::small_integers, 1},
                                                     {Style::small_integers, 0.5},
                                                     {Style::small_integers, 3}}};

/// The cases of one plan in one dtype.
class Scheduler {
 public:
  Scheduler(const Plan& plan, DType dtype, bool beside_float64, double share, std::vector<Errand>& errands)
      : plan_(plan), dtype_(dtype), beside_float64_(beside_float64), share_(share), errands_(errands) {}

  void add_ordinary() {
    std::size_t settings = 0;
    for (const ArgumentHint& arg : plan_.args) settings = std::max(settings, arg.settings.size());
    for (std::size_t turn = 0; turn < std::max({count(6), beside_float64_ ? 0 : settings, std::size_t{2}}); ++turn) {
      Errand& errand = add(Sizing::distinct, {}, turn);
      errand.guards = turn < count(4);
      errand.second_order = turn < count(4) || (turn < settings && share_ > 0.3);
      errand.against_float64 = beside_float64_;
    }
  }

  void add_degenerate_shapes() {
    const std::size_t dims = dims_of(plan_).size();
    const bool broadcasts = std::ranges::any_of(plan_.args, [](const ArgumentHint& arg) {
      return std::ranges::any_of(
          arg.tensors, [](const TensorHint& tensor) { return tensor.shape->text().find('#') != std::string::npos; });
    });
    for (std::size_t i = 0; broadcasts && i < count(16); ++i) {
      Errand& errand = add(Sizing::broadcast);
      errand.guards = errand.second_order = i < count(3);
    }
    for (std::size_t dim = 0; dim < dims; ++dim) {
      for (std::size_t i = 0; i < count(2); ++i) add_sized(dim, 1).second_order = i == 0 && share_ > 0.3;
      if (plan_.allows_empty) add_sized(dim, 0).guards = true;
    }
    if (dims > 1) add(Sizing::all_dims).recipe.size = 1;
  }

  void add_scales(Generator& random) {
    for (std::size_t i = 0; i < count(36); ++i) {
      const ValueRecipe between_scales{Style::spread, std::pow(10.0, between(random, -1, 2.5))};
      Errand& errand = add(Sizing::tiny, i / scales.size() % 2 == 0 ? scales[i % scales.size()] : between_scales);
      errand.second_order = i < count(8);
    }
  }

  /// Sizes just past the usual vector and block lengths, and one that is a whole number of them.
  void add_large_sizes(Effort effort) {
    std::vector<int64_t> sizes{19, 77, 64, 300, 1100};
    if (effort == Effort::quick) sizes = {beside_float64_ ? 19 : 77};
    if (effort == Effort::deep) sizes = {8, 9, 16, 19, 33, 64, 77, 128, 129, 256, 300, 1100, 4200};
    const std::size_t dims = dims_of(plan_).size();
    int64_t previous = 0;
    for (const int64_t wanted : sizes) {
      const int64_t size = std::min(wanted, plan_.max_size);
      for (std::size_t dim = 0; dim < dims && size != previous; ++dim) {
        const bool square = is_repeated(dims_of(plan_)[dim]);
        if (square && size > (beside_float64_ ? 77 : 300)) continue;
        Errand& errand = add_sized(dim, size);
        errand.guards = wanted == (square ? 64 : 300) || (wanted == 19 && effort != Effort::quick);
        errand.second_order = wanted == 19 && !beside_float64_;
      }
      previous = size;
    }
    if (dims > 1 && dims <= 4 && effort != Effort::quick) add(Sizing::all_dims).recipe.size = dims == 2 ? 33 : 16;
  }

  void add_special_points() {
    for (std::size_t i = 0; i < count(27); ++i)
      add(Sizing::tiny, special_points[i % special_points.size()]).second_order = i < count(9);
  }

 private:
  std::size_t count(double usual) const { return static_cast<std::size_t>(std::ceil(usual * share_)); }

  /// A dim of a square matrix, whose cost grows too fast for the largest sizes.
  bool is_repeated(const std::string& dim) const {
    return std::ranges::any_of(plan_.args, [&](const ArgumentHint& arg) {
      return std::ranges::any_of(
          arg.tensors, [&](const TensorHint& tensor) { return std::ranges::count(tensor.shape->names(), dim) > 1; });
    });
  }

  Errand& add(Sizing sizing, ValueRecipe values = {}, std::size_t turn = SIZE_MAX) {
    return errands_.emplace_back(Errand{{&plan_, dtype_, sizing, 0, 0, values, turn}});
  }

  Errand& add_sized(std::size_t dim, int64_t size) {
    Errand& errand = add(Sizing::one_dim);
    errand.recipe.dim = dim;
    errand.recipe.size = size;
    return errand;
  }

  const Plan& plan_;
  DType dtype_;
  bool beside_float64_;
  double share_;
  std::vector<Errand>& errands_;
};

}  // namespace

std::span<const ValueRecipe> usual_scales() { return scales; }

std::vector<Errand> schedule(const std::vector<Plan>& plans, const std::vector<Plan>& guessed, DTypes dtypes,
                             Effort effort, Generator& random) {
  const double effort_share = effort == Effort::quick ? 0.25 : effort == Effort::normal ? 1 : 6;
  std::vector<Errand> errands;
  std::vector<Scheduler> schedulers;
  std::vector<Scheduler> brief;
  for (const DType dtype : {float64, float32}) {
    if (!dtypes.contains(dtype)) continue;
    const bool beside_float64 = dtype == float32 && dtypes.contains(float64);
    const double share = effort_share * (beside_float64 ? 0.5 : 1) / std::sqrt(static_cast<double>(plans.size()));
    for (const Plan& plan : plans) schedulers.emplace_back(plan, dtype, beside_float64, share, errands);
    for (const Plan& plan : guessed) brief.emplace_back(plan, dtype, beside_float64, share / 3, errands);
  }
  for (Scheduler& each : schedulers) each.add_ordinary();
  for (Scheduler& each : schedulers) each.add_degenerate_shapes();
  for (Scheduler& each : schedulers) each.add_scales(random);
  for (Scheduler& each : schedulers) each.add_large_sizes(effort);
  for (Scheduler& each : schedulers) each.add_special_points();
  for (Scheduler& each : brief) each.add_ordinary();
  for (Scheduler& each : brief) each.add_scales(random);
  return errands;
}

}  // namespace backplane::gradcheck
