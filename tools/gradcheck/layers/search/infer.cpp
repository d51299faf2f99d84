#include "search/infer.hpp"

#include <algorithm>

#include "calls/draw.hpp"
#include "probe/probe.hpp"
#include "search/candidates.hpp"

namespace backplane::gradcheck {
namespace {

constexpr std::array first_shapes{"m k", "b m k", "k", "k k", "b c m k", "m 2", "m 3",
                                  "m 4", "2",     "3", "4",   "2 2",     "3 3", ""};
constexpr std::array later_shapes{"k n", "n k", "b k n", "b n k", "m k", "b m k", "k",
                                  "n",   "m",   "k k",   "m n",   "m 3", "3",     ""};
constexpr std::array shapes_by_rank{"", "k", "m k", "b m k"};
constexpr std::size_t max_shapes_combined = 3;

// From the widest to the narrowest.
constexpr std::array<Range, 7> candidate_ranges{
    {{}, {-1, infinity}, {0, infinity}, {-infinity, 0}, {1, infinity}, {-1, 1}, {0, 1}}};

std::vector<Setting> usual_settings(const bp_parameter& parameter) {
  if (parameter.kind == BP_KIND_BOOL && parameter.optional != 0) return {{false}, {true}, {std::monostate{}}};
  if (parameter.kind == BP_KIND_BOOL) return {{false}, {true}};
  if (parameter.default_value.kind != BP_KIND_DEFAULT) return {};
  if (parameter.kind == BP_KIND_FLOAT) return {{0.5}, {2.0}};
  if (parameter.kind == BP_KIND_INT) return {{int64_t{0}}, {int64_t{1}}, {int64_t{-1}}, {int64_t{2}}};
  if (parameter.kind == BP_KIND_INT_LIST)
    return {{std::vector<int64_t>{0}}, {std::vector<int64_t>{-1}}, {std::vector<int64_t>{1, 0}}};
  return parameter.optional != 0 ? std::vector<Setting>{{std::monostate{}}} : std::vector<Setting>{};
}

/// Counts through every way of choosing one of `options` for each of `places`, until `visit` returns true.
template <class Visit>
bool any_combination(std::size_t places, std::size_t options, Visit visit) {
  std::vector<std::size_t> chosen(places);
  while (!visit(chosen)) {
    std::size_t place = places;
    while (place > 0 && ++chosen[place - 1] == options) chosen[--place] = 0;
    if (place == 0) return false;
  }
  return true;
}

class DomainInference {
 public:
  DomainInference(Operator op, Domain domain, DType dtype) : op_(op), domain_(std::move(domain)), dtype_(dtype) {
    for (std::size_t i = 0; i < domain_.args.size(); ++i) {
      const bp_parameter& parameter = *op.parameters()[i];
      ArgumentHint& arg = domain_.args[i];
      if (!detail::is_tensor_kind(parameter.kind)) {
        if (arg.settings.empty()) arg.settings = usual_settings(parameter);
        continue;
      }
      if (arg.tensors.empty()) {
        TensorHint blank;
        if (parameter.differentiable == 0) blank.dtype = parameter.dtypes == BP_BOOL ? boolean : int64;
        arg.tensors.assign(parameter.kind == BP_KIND_TENSOR_LIST ? 2 : 1, blank);
      }
      for (TensorHint& tensor : arg.tensors) {
        if (!tensor.shape) open_shapes_.push_back(&tensor);
        has_hinted_shape_ = has_hinted_shape_ || tensor.shape;
        if (tensor.has_open_range() && !tensor.csr) open_ranges_.push_back(&tensor);
      }
    }
  }

  Inference run() {
    if (open_shapes_.empty()) {
      // The search drops what the forward refuses, so the hint is kept even if no range is found.
      if (!find_ranges()) set_ranges(Range{});
      keep(/*any_size=*/true);
    } else {
      const bool described = (open_shapes_.size() > 1 && try_any_rank("*#b")) || try_any_rank("*b");
      if (!described) try_fixed_ranks();
    }

    Inference result;
    std::string assumed;
    for (const Candidate& candidate : candidates_.chosen()) {
      result.domains.emplace_back(candidate.domain).takes_few_sizes = !candidate.any_size;
      if (candidate.assumptions.empty()) continue;
      assumed += message(assumed.empty() ? "Assumed " : "; or ", candidate.assumptions,
                         candidate.any_size ? "" : ", at the sizes that it takes");
    }
    if (!assumed.empty()) result.notes = {assumed + '.'};
    result.first_skip_reason = first_skip_reason_;
    return result;
  }

 private:
  enum class Trial { faulted, refused, not_finite, finite };
  enum class Sizes { none, some, all };

  Trial attempt_once(SizeMode size_mode, double scale, int attempt, Generator& random) {
    try {
      const CaseSpec spec{&domain_, dtype_, size_mode, 0, 0, {Distribution::spread, scale}, std::size_t{4} * attempt};
      DrawnCase drawn = draw_case(op_, spec, 0, random);
      // Doubled sizes still all differ, and suit an operator that needs even ones.
      for (auto& [name, size] : drawn.binding.sizes) size = std::min(size * (1 + attempt % 2), domain_.max_size);
      drawn = redraw(drawn, drawn.binding, random);
      const Problem problem = problem_of(drawn.call);
      const Probe probe(problem);
      if (!first_skip_reason_) first_skip_reason_ = probe.skip_reason();
      if (probe.is_skipped_as(SkipReason::Kind::refused)) return Trial::refused;
      taken_.push_back(open_shapes_of(drawn));
      const bool finite = std::ranges::all_of(probe.value(), [](double each) { return !std::isnan(each); });
      // An infinity at large values is an overflow, and says nothing about the domain.
      return finite && (scale > 1 || !probe.is_skipped_as(SkipReason::Kind::output_not_finite)) ? Trial::finite
                                                                                                : Trial::not_finite;
    } catch (const Error& error) {
      if (aborts_check(error)) throw;
      // No tensor of this shape can be built.
      return Trial::refused;
    } catch (const Fault&) {
      return Trial::faulted;
    }
  }

  /// The first of a few attempts that is not refused.
  Trial trial(SizeMode size_mode, double scale, uint64_t seed, int attempts) {
    Generator random(seed);
    Trial outcome = Trial::refused;
    for (int attempt = 0; attempt < attempts && outcome == Trial::refused; ++attempt)
      outcome = attempt_once(size_mode, scale, attempt, random);
    return outcome;
  }

  /// Which sizes the forward takes for the names of the present shapes. One draw may suit it by chance.
  Sizes survey() {
    constexpr uint64_t rounds = 12;
    uint64_t taken = 0;
    for (uint64_t seed = 1; seed <= rounds; ++seed) {
      Generator random(seed);
      bool any = false;
      for (int attempt = 0; attempt < attempts() && (!any || open_shapes_.size() != 1); ++attempt)
        any |= attempt_once(SizeMode::distinct, 1, attempt, random) != Trial::refused;
      taken += any ? 1 : 0;
    }
    return taken == rounds ? Sizes::all : taken > 0 ? Sizes::some : Sizes::none;
  }

  CallShapes open_shapes_of(DrawnCase& drawn) const {
    CallShapes shapes(open_shapes_.size());
    for (const TensorSlot& slot : tensors_of(drawn.call)) {
      const auto open = std::ranges::find(open_shapes_, &domain_.args[slot.parameter].tensors[slot.item]);
      if (open != open_shapes_.end()) shapes[open - open_shapes_.begin()] = slot.tensor->shape();
    }
    return shapes;
  }

  int attempts() const {
    return std::ranges::all_of(domain_.args, [](const ArgumentHint& arg) { return arg.settings.empty(); }) ? 2 : 6;
  }

  void set_ranges(Range range) {
    for (TensorHint* tensor : open_ranges_) {
      tensor->range = range;
      tensor->structure = Structure::none;
    }
  }

  bool is_finite_throughout() {
    for (uint64_t seed = 1; seed <= 6; ++seed) {
      const Trial outcome = trial(SizeMode::distinct, seed <= 4 ? 1 : 3, seed, attempts());
      // A fault counts as finite here: the search will meet it again, and report it.
      if (outcome == Trial::not_finite || (outcome == Trial::refused && seed == 1)) return false;
    }
    return true;
  }

  bool find_ranges() {
    const bool found = open_ranges_.empty() || std::ranges::any_of(candidate_ranges, [&](Range range) {
                         set_ranges(range);
                         return is_finite_throughout();
                       });
    if (!found) {
      set_ranges(Range{});
      open_ranges_[0]->structure = Structure::spd;
      return is_finite_throughout();
    }
    // One input may need a narrow domain that the others do not.
    for (TensorHint* tensor : open_ranges_) {
      const Range common = *tensor->range;
      for (const Range wider : candidate_ranges) {
        tensor->range = wider;
        if ((wider.low == common.low && wider.high == common.high) || is_finite_throughout()) break;
      }
    }
    return true;
  }

  template <class ShapeOf>
  bool try_shapes(ShapeOf shape_of) {
    for (std::size_t i = 0; i < open_shapes_.size(); ++i) open_shapes_[i]->shape = ShapePattern::parse(shape_of(i));
    taken_.clear();
    const bool broadcasts = open_shapes_[0]->shape->text() == "*#b";
    const auto accepted = [&] {
      for (uint64_t seed = 1; seed <= 6 && broadcasts; ++seed) {
        if (trial(SizeMode::broadcast, 1, seed, attempts() / 2) < Trial::not_finite) return false;
      }
      const Trial outcome = trial(SizeMode::distinct, 1, 1, attempts());
      // A fault may only mean that the operator does not validate its shapes. It counts as accepted for "*b", where all
      // inputs have one shape.
      return outcome >= Trial::not_finite || (outcome == Trial::faulted && shape_of(0) == std::string_view("*b"));
    };
    set_ranges({0, 1});
    bool possible = accepted();
    if (!possible && !open_ranges_.empty() && open_shapes_[0]->shape->text() == "k k") {
      open_ranges_[0]->range = Range{};
      open_ranges_[0]->structure = Structure::spd;
      possible = accepted();
    }
    return possible && find_ranges();
  }

  /// Whether each tensor was given in some accepted call. A wrong shape for a `Tensor?` is accepted whenever it is left
  /// out.
  bool takes_each_tensor() const {
    for (std::size_t i = 0; i < open_shapes_.size(); ++i) {
      if (std::ranges::none_of(taken_, [&](const CallShapes& call) { return call[i].has_value(); })) return false;
    }
    return true;
  }

  void set_shapes(const std::string& shape) {
    for (TensorHint* tensor : open_shapes_) tensor->shape = ShapePattern::parse(shape);
  }

  /// The rank r such that the forward accepts every shape of rank r or more, and none below; none if there is no such
  /// rank.
  std::optional<std::size_t> lowest_rank() {
    std::vector<Sizes> by_rank;
    for (const char* shape : shapes_by_rank) {
      set_shapes(shape);
      by_rank.push_back(survey());
    }
    const auto lowest = std::ranges::find_if(by_rank, [](Sizes sizes) { return sizes != Sizes::none; });
    const auto higher = by_rank.end() - lowest;
    if (higher < 2 || std::count(lowest, by_rank.end(), Sizes::all) < higher) return std::nullopt;
    return lowest - by_rank.begin();
  }

  /// Returns whether that describes the operator, so that no other shapes need be tried.
  bool try_any_rank(const std::string& shape) {
    if (!try_shapes([&](std::size_t) { return shape; })) return false;
    // Shapes that broadcast were tried at several ranks, and a hinted shape may set the rank of these.
    const std::optional<std::size_t> lowest = shape == "*#b" || has_hinted_shape_ ? 0 : lowest_rank();
    set_shapes(lowest > 0 ? message(shape, ' ', shapes_by_rank[*lowest]) : shape);
    keep(lowest.has_value());
    return lowest.has_value();
  }

  void try_fixed_ranks() {
    const auto settles = [&](auto shape_of) {
      if (!try_shapes(shape_of)) return false;
      const bool any_size = survey() == Sizes::all;
      if (!takes_each_tensor()) return false;
      keep(any_size);
      return any_size;
    };
    for (const char* first : first_shapes) {
      if (candidates_.is_full()) return;
      if (open_shapes_.size() > max_shapes_combined) {
        settles([&](std::size_t) { return first; });
        continue;
      }
      any_combination(open_shapes_.size() - 1, later_shapes.size(), [&](const std::vector<std::size_t>& later) {
        return settles([&](std::size_t i) { return i == 0 ? first : later_shapes[later[i - 1]]; });
      });
    }
  }

  void keep(bool any_size) {
    std::string assumed;
    for (std::size_t i = 0; i < domain_.args.size(); ++i) {
      for (TensorHint& tensor : domain_.args[i].tensors) {
        std::string parts =
            std::ranges::count(open_shapes_, &tensor) > 0 ? message(" of shape \"", tensor.shape->text(), '"') : "";
        if (std::ranges::count(open_ranges_, &tensor) > 0) {
          if (std::isfinite(tensor.range->low) || std::isfinite(tensor.range->high))
            parts += message(" in (", tensor.range->low, ", ", tensor.range->high, ')');
          if (tensor.structure == Structure::spd) parts += " positive definite";
        }
        if (!parts.empty()) assumed += message(assumed.empty() ? "" : ", ", op_.parameters()[i]->name, parts);
      }
    }
    std::vector<std::string> shapes;
    shapes.reserve(open_shapes_.size());
    for (const TensorHint* tensor : open_shapes_) shapes.push_back(tensor->shape->text());
    candidates_.add({domain_, assumed, shapes, taken_, any_size});
  }

  Operator op_;
  Domain domain_;
  DType dtype_;
  std::vector<TensorHint*> open_shapes_;
  std::vector<TensorHint*> open_ranges_;
  bool has_hinted_shape_ = false;
  std::optional<SkipReason> first_skip_reason_;
  /// The calls that the forward took since the last shapes were proposed.
  std::vector<CallShapes> taken_;
  Candidates candidates_;
};

}  // namespace

Inference complete_domain(Operator op, Domain domain, DType dtype) {
  if (domain.example) return {{std::move(domain)}, {}, {}};
  return DomainInference(op, std::move(domain), dtype).run();
}

}  // namespace backplane::gradcheck
