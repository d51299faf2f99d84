#include "search/infer.hpp"

#include <algorithm>

#include "method/probe.hpp"
#include "search/sample.hpp"

namespace backplane::gradcheck {
namespace {

constexpr std::array first_shapes{"m k", "b m k", "k", "k k", "b c m k", "m 2", "m 3",
                                  "m 4", "2",     "3", "4",   "2 2",     "3 3", ""};
constexpr std::array later_shapes{"k n", "n k", "b k n", "b n k", "m k", "b m k", "k",
                                  "n",   "m",   "k k",   "m n",   "m 3", "3",     ""};
constexpr std::size_t most_shapes_combined = 3;
constexpr std::size_t most_plans = 4;

// From the widest to the narrowest.
constexpr std::array<Range, 7> domains{
    {{}, {-1, infinity}, {0, infinity}, {-infinity, 0}, {1, infinity}, {-1, 1}, {0, 1}}};

std::vector<Setting> usual_settings(const bp_parameter& parameter) {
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

class Inferrer {
 public:
  Inferrer(Operator op, Plan plan, DType dtype) : op_(op), plan_(std::move(plan)), dtype_(dtype) {
    for (std::size_t i = 0; i < plan_.args.size(); ++i) {
      const bp_parameter& parameter = *op.parameters()[i];
      ArgumentHint& arg = plan_.args[i];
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
        if (!tensor.dtype && !tensor.range && tensor.structure == Structure::none) open_ranges_.push_back(&tensor);
      }
    }
  }

  Inference run() {
    if (open_shapes_.empty()) {
      // The search drops what the forward refuses, so the hint stands even if no domain is found.
      if (!find_domain()) set_ranges(Range{});
      keep();
      return std::move(result_);
    }
    const bool several = open_shapes_.size() > 1;
    const bool elementwise =
        (several && try_shapes([](std::size_t) { return "*#b"; })) || try_shapes([](std::size_t) { return "*b"; });
    for (const char* first : first_shapes) {
      if (elementwise || result_.plans.size() == most_plans) break;
      if (open_shapes_.size() > most_shapes_combined) {
        try_shapes([&](std::size_t) { return first; });
        continue;
      }
      any_combination(open_shapes_.size() - 1, later_shapes.size(), [&](const std::vector<std::size_t>& later) {
        return try_shapes([&](std::size_t i) { return i == 0 ? first : later_shapes[later[i - 1]]; });
      });
    }
    if (result_.plans.empty()) {
      result_.notes = {message("No valid input was found", first_obstacle_.empty() ? "" : " (", first_obstacle_,
                               first_obstacle_.empty() ? "" : ")", ". Describe the arguments in the manifest:\n",
                               hint_to_write(op_))};
    }
    return std::move(result_);
  }

 private:
  enum class Trial { faulted, refused, not_finite, finite };

  /// The best that any of a few attempts achieves.
  Trial trial(Sizing sizing, double scale, uint64_t seed, int attempts) {
    Generator random(seed);
    Trial best = Trial::refused;
    for (int attempt = 0; attempt < attempts && best == Trial::refused; ++attempt) {
      try {
        const Recipe recipe{
            &plan_, dtype_, sizing, 0, 0, {Style::spread, scale}, attempt == 0 ? 0 : std::size_t{4} * attempt};
        Sample sample = draw_sample(op_, recipe, 0, random);
        // Doubled sizes still all differ, and suit an operator that needs even ones.
        for (auto& [name, size] : sample.binding.sizes) size = std::min(size * (1 + attempt % 2), plan_.max_size);
        const Problem problem = problem_of(redraw(sample, sample.binding, random).call);
        const Probe probe(problem);
        if (first_obstacle_.empty()) first_obstacle_ = probe.obstacle();
        const bool finite = std::ranges::all_of(probe.value(), [](double each) { return !std::isnan(each); });
        if (!probe.refused())
          best = finite && (scale > 1 || probe.obstacle() != "an output is not finite") ? Trial::finite
                                                                                        : Trial::not_finite;
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): this shape cannot even be built
      } catch (const Fault&) {
        return Trial::faulted;
      }
    }
    return best;
  }

  int attempts() const {
    return std::ranges::all_of(plan_.args, [](const ArgumentHint& arg) { return arg.settings.empty(); }) ? 2 : 6;
  }

  void set_ranges(Range range) {
    for (TensorHint* tensor : open_ranges_) {
      tensor->range = range;
      tensor->structure = Structure::none;
    }
  }

  bool is_finite_throughout() {
    for (uint64_t seed = 1; seed <= 6; ++seed) {
      const Trial outcome = trial(Sizing::distinct, seed <= 4 ? 1 : 3, seed, attempts());
      // A fault is for the search to report.
      if (outcome == Trial::not_finite || (outcome == Trial::refused && seed == 1)) return false;
    }
    return true;
  }

  bool find_domain() {
    const bool found = open_ranges_.empty() || std::ranges::any_of(domains, [&](Range range) {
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
      for (const Range wider : domains) {
        tensor->range = wider;
        if ((wider.low == common.low && wider.high == common.high) || is_finite_throughout()) break;
      }
    }
    return true;
  }

  template <class ShapeOf>
  bool try_shapes(ShapeOf shape_of) {
    for (std::size_t i = 0; i < open_shapes_.size(); ++i) open_shapes_[i]->shape = ShapePattern::parse(shape_of(i));
    const bool broadcasts = open_shapes_[0]->shape->text() == "*#b";
    const auto accepted = [&] {
      for (uint64_t seed = 1; seed <= 6 && broadcasts; ++seed) {
        if (trial(Sizing::broadcast, 1, seed, attempts() / 2) < Trial::not_finite) return false;
      }
      const Trial outcome = trial(Sizing::distinct, 1, 1, attempts());
      // An operator that does not check its shapes faults on wrong ones. With one input, no shape is to blame.
      return outcome >= Trial::not_finite || (outcome == Trial::faulted && shape_of(0) == std::string_view("*b"));
    };
    set_ranges({0, 1});
    bool possible = accepted();
    if (!possible && !open_ranges_.empty() && open_shapes_[0]->shape->text() == "k k") {
      open_ranges_[0]->range = Range{};
      open_ranges_[0]->structure = Structure::spd;
      possible = accepted();
    }
    if (!possible || !find_domain()) return false;
    keep();
    return true;
  }

  void keep() {
    result_.plans.push_back(plan_);
    std::string assumed;
    for (std::size_t i = 0; i < plan_.args.size(); ++i) {
      for (TensorHint& tensor : plan_.args[i].tensors) {
        std::string parts =
            std::ranges::count(open_shapes_, &tensor) > 0 ? message(" of shape \"", tensor.shape->text(), '"') : "";
        if (std::ranges::count(open_ranges_, &tensor) > 0) {
          if (std::isfinite(tensor.range->low) || std::isfinite(tensor.range->high))
            parts += message(" in (", tensor.range->low, ", ", tensor.range->high, ')');
          if (tensor.structure == Structure::spd) parts += " positive definite";
        }
        if (!parts.empty()) assumed += message(assumed.empty() ? "Assumed " : ", ", op_.parameters()[i]->name, parts);
      }
    }
    if (!assumed.empty()) result_.notes.push_back(assumed + '.');
  }

  Operator op_;
  Plan plan_;
  DType dtype_;
  std::vector<TensorHint*> open_shapes_;
  std::vector<TensorHint*> open_ranges_;
  std::string first_obstacle_;
  Inference result_;
};

std::string_view example_hint(const bp_parameter& parameter) {
  switch (parameter.kind) {
    case BP_KIND_TENSOR:
      if (parameter.differentiable != 0) return R"({ shape = "m n", range = [-inf, inf] })";
      return parameter.dtypes == BP_BOOL ? R"({ shape = "m n", dtype = "bool" })"
                                         : R"({ shape = "m", dtype = "int64", range = [0, "n"] })";
    case BP_KIND_TENSOR_LIST:
      return R"(["m n", "k n"])";
    case BP_KIND_FLOAT:
      return "[0.5, 2]";
    case BP_KIND_BOOL:
      return "[false, true]";
    case BP_KIND_STRING:
      return R"(["one", "another"])";
    default:
      return parameter.kind == BP_KIND_INT ? "[0, 1]" : "[[0], [0, 1]]";
  }
}

}  // namespace

Inference complete_plan(Operator op, Plan plan, DType dtype) { return Inferrer(op, std::move(plan), dtype).run(); }

std::string hint_to_write(Operator op) {
  std::string text = message("[[check]]\noperators = [\"", op.name(), "\"]");
  for (const bp_parameter* parameter : op.parameters())
    text += message("\nargs.", parameter->name, " = ", example_hint(*parameter));
  return text;
}

}  // namespace backplane::gradcheck
