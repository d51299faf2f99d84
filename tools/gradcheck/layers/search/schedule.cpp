#include "search/schedule.hpp"

#include <algorithm>

namespace backplane::gradcheck {
namespace {

constexpr std::array<ValueSpec, 18> scales{{{Distribution::spread, 1000},
                                            {Distribution::spread, 1e-3},
                                            {Distribution::spread, 30},
                                            {Distribution::mixed},
                                            {Distribution::edges},
                                            {Distribution::spread, 1e-6},
                                            {Distribution::spread, 5},
                                            {Distribution::spread, 100},
                                            {Distribution::spread, 1e-4, 1},
                                            {Distribution::spread, 0.1},
                                            {Distribution::spread, 1e-4, -1},
                                            {Distribution::spread, 10},
                                            {Distribution::spread, 1000},
                                            {Distribution::spread, 300},
                                            {Distribution::spread, 0.02, 1},
                                            {Distribution::spread, 1e-2},
                                            {Distribution::spread, 1, 1000},
                                            {Distribution::spread, 1, -1000}}};

constexpr std::array<ValueSpec, 11> special_points{{{Distribution::some_zeros},
                                                    {Distribution::ties},
                                                    {Distribution::zeros},
                                                    {Distribution::shared},
                                                    {Distribution::equal_gaps},
                                                    {Distribution::units},
                                                    {Distribution::all_equal},
                                                    {Distribution::small_integers, 1},
                                                    {Distribution::small_integers, 0.5},
                                                    {Distribution::small_integers, 3},
                                                    {Distribution::equal_gaps}}};

/// In float64, these are about 1e-32, 1e-9, 1e-48 and 1e-14 from 0.
constexpr std::array<ValueSpec, 4> extremes{{{Distribution::extreme, 0.6},
                                             {Distribution::extreme, 0.02},
                                             {Distribution::extreme, 1},
                                             {Distribution::extreme, 0.15}}};

/// How far from an example its cases lie, relative to each value.
constexpr std::array example_radii{0.3, 0.03, 1.0, 0.003};

/// A number of cases, of which the first few also get the guards and the second-order check.
struct Quota {
  double cases;
  double with_guards;
  double with_second_order;
};

// For an operator with one domain, in float64, at normal effort. `stages` below has the order in which they run.
// clang-format off
//                                 cases  guards  second order
constexpr Quota ordinary_quota    {    6,      4,            4};  // and at least one for each value of a setting
constexpr Quota broadcast_quota   {   16,      3,            3};
constexpr Quota unit_dim_quota    {    2,      0,            0};  // for each dim
constexpr Quota scale_quota       {   36,      0,            8};  // each of `scales`, and as many random ones
constexpr Quota special_quota     {   27,      0,            9};  // `special_points` in turn
constexpr Quota extreme_quota     {    4,      0,            0};  // `extremes` in turn
constexpr Quota end_quota         {    8,      0,            0};  // if a range is closed
constexpr Quota example_quota     {   12,      1,            2};  // the first is the example itself
// clang-format on

/// A guessed setting only has to show that the backward uses it, so its quotas are divided by this.
constexpr double guess_divisor = 3;
/// Beside float64, float32 mostly runs the same code again.
constexpr double second_dtype_fraction = 0.5;
/// Beside real cases, complex ones share the code for shapes and settings.
constexpr double complex_fraction = 0.5;

/// What a quota is multiplied by at each Effort.
constexpr std::array effort_factors{0.25, 1.0, 6.0};

/// Sizes just past the usual vector and block lengths, and some that are a whole number of them.
constexpr int64_t past_one_vector = 19;
constexpr int64_t whole_blocks = 64;
constexpr int64_t past_one_block = 77;
constexpr int64_t several_blocks = 300;

std::vector<int64_t> large_sizes(Effort effort, bool beside_float64, bool few_shapes) {
  if (effort == Effort::quick) return {beside_float64 ? past_one_vector : past_one_block};
  if (effort == Effort::normal && few_shapes) return {past_one_vector, several_blocks, 1100};
  if (effort == Effort::normal) return {past_one_vector, past_one_block, whole_blocks, several_blocks, 1100};
  return {8, 9, 16, past_one_vector, 33, whole_blocks, past_one_block, 128, 129, 256, several_blocks, 1100, 4200};
}

/// Chance alone rarely broadcasts one input in every dim and no other, so the first few inputs get a case of that.
constexpr std::size_t max_stretched_inputs = 3;

/// One case makes all dims large at once, if there are few enough for that to stay affordable.
constexpr std::size_t max_dims_all_large = 4;
constexpr int64_t size_of_two_large_dims = 33;
constexpr int64_t size_of_more_large_dims = 16;

/// Adds the cases of one domain in one dtype.
class Scheduler {
 public:
  /// `fraction` multiplies every quota.
  Scheduler(const Domain& domain, DType dtype, bool beside_float64, Effort effort, double fraction, Generator& random,
            std::vector<ScheduledCase>& cases)
      : domain_(domain),
        dtype_(dtype),
        beside_float64_(beside_float64),
        effort_(effort),
        fraction_(fraction),
        random_(random),
        cases_(cases) {}

  void add_ordinary() {
    if (domain_.example) return add_around_example();
    // Variant 1 is the one that leaves out the optional tensors.
    constexpr std::size_t min_variants = 2;
    std::size_t settings = 0;
    for (const ArgumentHint& arg : domain_.args) settings = std::max(settings, arg.settings.size());
    const std::size_t variants = std::max({count(ordinary_quota.cases), beside_float64_ ? 0 : settings, min_variants});
    for (std::size_t variant = 0; variant < variants; ++variant) {
      ScheduledCase& added = assign_checks(add(SizeMode::distinct, {}, variant), ordinary_quota, variant);
      added.second_order |= variant < settings && is_thorough();
      added.against_float64 = beside_float64_;
      added.is_essential = variant == 0 || (variant < min_variants && !beside_float64_);
    }
  }

  void add_degenerate_shapes() {
    add_broadcasts();
    add_unit_dims();
  }

  void add_scales() {
    for (std::size_t i = 0; i < count(scale_quota.cases); ++i) {
      // From 0.1 to about 300, where most functions change their behaviour.
      const ValueSpec random_scale{Distribution::spread, std::pow(10.0, between(random_, -1, 2.5))};
      const bool from_table = i / scales.size() % 2 == 0;
      assign_checks(add(SizeMode::tiny, from_table ? scales[i % scales.size()] : random_scale), scale_quota, i);
    }
  }

  void add_extremes() {
    if (Precision::of(domain_.traits.format).is_half()) return;
    for (std::size_t i = 0; i < count(extreme_quota.cases); ++i) add(SizeMode::tiny, extremes[i % extremes.size()]);
  }

  void add_range_ends() {
    const bool is_closed = has_tensor([](const TensorHint& tensor) { return tensor.closed[0] || tensor.closed[1]; });
    for (std::size_t i = 0; is_closed && i < count(end_quota.cases); ++i)
      add(SizeMode::tiny, {Distribution::ends, static_cast<double>(i % 2)});
  }

  void add_axes() {
    const bool has_short_rows = has_tensor([](const TensorHint& tensor) {
      const std::optional<int64_t> width = tensor.shape->fixed_last_size();
      return !tensor.dtype && width && *width > 1 && *width <= max_axes;
    });
    for (int i = 0; has_short_rows && !beside_float64_ && i < 2 * max_axes; ++i)
      add(SizeMode::tiny, {Distribution::axes, static_cast<double>(i)});
  }

  /// Runs one of the above, and spreads the cases that it adds over the positions from `first` to `last`.
  void add_stage(void (Scheduler::*add_cases)(), double first, double last) {
    if (domain_.example && add_cases != &Scheduler::add_ordinary) return;
    const std::size_t begin = cases_.size();
    (this->*add_cases)();
    for (std::size_t i = begin; i < cases_.size(); ++i)
      cases_[i].position =
          std::lerp(first, last, static_cast<double>(i - begin) / static_cast<double>(cases_.size() - begin));
  }

  void add_large_sizes() {
    const std::vector<std::string> dims = dims_of(domain_);
    int64_t previous = 0;
    for (const int64_t wanted : large_sizes(effort_, beside_float64_, domain_.traits.few_shapes)) {
      const int64_t size = std::min(wanted, domain_.max_size);
      for (std::size_t dim = 0; dim < dims.size() && size != previous; ++dim) {
        const bool square = is_repeated(dims[dim]);
        if (square && size > (beside_float64_ ? past_one_block : several_blocks)) continue;
        ScheduledCase& added = add_sized(dim, size);
        added.guards =
            wanted == (square ? whole_blocks : several_blocks) || (wanted == past_one_vector && is_thorough());
        added.is_essential = previous == 0 && !beside_float64_;
        added.second_order = wanted == past_one_vector && !beside_float64_;
      }
      previous = size;
    }
    if (dims.size() > 1 && dims.size() <= max_dims_all_large && is_thorough())
      add(SizeMode::all_dims).spec.size = dims.size() == 2 ? size_of_two_large_dims : size_of_more_large_dims;
  }

  void add_special_points() {
    for (std::size_t i = 0; i < count(special_quota.cases); ++i)
      assign_checks(add(SizeMode::tiny, special_points[i % special_points.size()]), special_quota, i);
  }

 private:
  bool has_tensor(const std::function<bool(const TensorHint&)>& test) const {
    return std::ranges::any_of(domain_.args,
                               [&](const ArgumentHint& arg) { return std::ranges::any_of(arg.tensors, test); });
  }

  void add_around_example() {
    for (std::size_t i = 0; i < count(example_quota.cases); ++i) {
      ScheduledCase& added = assign_checks(add(SizeMode::distinct), example_quota, i);
      added.spec.example_radius = i == 0 ? 0 : example_radii[(i - 1) % example_radii.size()];
      added.is_essential = i == 0;
    }
  }

  void add_broadcasts() {
    const bool broadcasts =
        has_tensor([](const TensorHint& tensor) { return tensor.shape->text().find('#') != std::string::npos; });
    for (std::size_t i = 0; broadcasts && i < count(broadcast_quota.cases); ++i) {
      ScheduledCase& added = assign_checks(add(SizeMode::broadcast), broadcast_quota, i);
      if (i % 2 == 1 && i / 2 < max_stretched_inputs) added.spec.stretched_input = i / 2;
    }
  }

  /// Each dim in turn is 1, and 0 if the hint allows that. Then all are 1.
  void add_unit_dims() {
    const std::size_t dims = dims_of(domain_).size();
    for (std::size_t dim = 0; dim < dims; ++dim) {
      for (std::size_t i = 0; i < count(unit_dim_quota.cases); ++i)
        assign_checks(add_sized(dim, 1), unit_dim_quota, i).second_order |= i == 0 && is_thorough();
      if (domain_.allows_empty) add_sized(dim, 0).guards = true;
    }
    if (dims > 1) add(SizeMode::all_dims).spec.size = 1;
  }

  /// Whether every setting and every dim of 1 is checked to second order. That depends on the effort alone, so an
  /// operator with many hints gets it for each of them.
  bool is_thorough() const { return effort_ != Effort::quick; }

  std::size_t count(double usual) const { return static_cast<std::size_t>(std::ceil(usual * fraction_)); }

  ScheduledCase& assign_checks(ScheduledCase& scheduled, const Quota& quota, std::size_t index) const {
    scheduled.guards = index < count(quota.with_guards);
    scheduled.second_order = index < count(quota.with_second_order);
    return scheduled;
  }

  /// Whether it is a dim of a square matrix, whose cost grows too fast for the largest sizes.
  bool is_repeated(const std::string& dim) const {
    return has_tensor([&](const TensorHint& tensor) { return std::ranges::count(tensor.shape->names(), dim) > 1; });
  }

  ScheduledCase& add(SizeMode size_mode, ValueSpec values = {}, std::size_t variant = random_variant) {
    return cases_.emplace_back(ScheduledCase{{&domain_, dtype_, size_mode, 0, 0, values, variant}});
  }

  ScheduledCase& add_sized(std::size_t dim, int64_t size) {
    ScheduledCase& added = add(SizeMode::one_dim);
    added.spec.dim = dim;
    added.spec.size = size;
    return added;
  }

  const Domain& domain_;
  DType dtype_;
  bool beside_float64_;
  Effort effort_;
  double fraction_;
  Generator& random_;
  std::vector<ScheduledCase>& cases_;
};

struct Stage {
  void (Scheduler::*add_cases)();
  /// The positions of its cases. Those that start later are harder to explain a general fault from.
  double first;
  double last;
  bool also_for_guesses;
};

// clang-format off
constexpr std::array stages{
    Stage{&Scheduler::add_ordinary,          -1,   0, true},
    Stage{&Scheduler::add_degenerate_shapes,  0,   1, false},
    Stage{&Scheduler::add_scales,             0,   1, true},
    Stage{&Scheduler::add_large_sizes,        0.1, 1, false},
    Stage{&Scheduler::add_special_points,     0.2, 1, false},
    Stage{&Scheduler::add_axes,               0.4, 1, false},
    Stage{&Scheduler::add_range_ends,         0.5, 1, false},
    Stage{&Scheduler::add_extremes,           0.6, 1, false},
};
// clang-format on

}  // namespace

std::span<const ValueSpec> usual_scales() { return scales; }
std::span<const ValueSpec> extreme_scales() { return extremes; }

std::vector<ScheduledCase> schedule(const std::vector<Domain>& domains, const std::vector<Domain>& guessed,
                                    DTypes dtypes, Effort effort, Generator& random) {
  std::vector<ScheduledCase> cases;
  std::vector<Scheduler> for_domains;
  std::vector<Scheduler> for_guesses;
  for (const DType dtype : {float64, float32, complex128, complex64}) {
    const auto add_schedulers = [&](const std::vector<Domain>& some, double divisor,
                                    std::vector<Scheduler>& schedulers) {
      for (const Domain& domain : some) {
        const DTypes tried = dtypes_to_try(domain, dtypes);
        if (!tried.contains(dtype)) continue;
        const bool beside_float64 = real_dtype(dtype) == float32 && tried.contains(with_precision_of(dtype, float64));
        // The domains of one operator share most of its code, so n of them get sqrt(n) times the cases of one.
        const auto alike =
            std::max<int64_t>(1, std::ranges::count_if(domains, [&](const Domain& each) {
                                return !each.example == !domain.example && dtypes_to_try(each, dtypes).contains(dtype);
                              }));
        const bool beside_real = is_complex(dtype) && tried.contains(real_dtype(dtype));
        const double fraction = effort_factors.at(static_cast<std::size_t>(effort)) *
                                (beside_float64 ? second_dtype_fraction : 1) * (beside_real ? complex_fraction : 1) /
                                std::sqrt(static_cast<double>(alike));
        schedulers.emplace_back(domain, dtype, beside_float64, effort, fraction / divisor, random, cases);
      }
    };
    add_schedulers(domains, 1, for_domains);
    add_schedulers(guessed, guess_divisor, for_guesses);
  }
  for (const Stage& stage : stages) {
    for (Scheduler& each : for_domains) each.add_stage(stage.add_cases, stage.first, stage.last);
    // A fault at a hinted value is surely the operator's, so it is to be found before one at a guess.
    for (Scheduler& each : stage.also_for_guesses ? std::span(for_guesses) : std::span<Scheduler>())
      each.add_stage(stage.add_cases, stage.first / 2 + 0.75, stage.last / 2 + 0.75);
  }
  std::ranges::stable_sort(cases, {}, &ScheduledCase::position);
  return cases;
}

}  // namespace backplane::gradcheck
