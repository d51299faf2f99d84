#include "search/example_values.hpp"

#include <algorithm>

namespace backplane::gradcheck {
namespace {

// From the widest to the narrowest.
constexpr std::array<Range, 9> usual_ranges{
    {{}, {-1, infinity}, {-infinity, 1}, {0, infinity}, {-infinity, 0}, {1, infinity}, {-1, 1}, {0, 1}, {-1, 0}}};

/// A hole that takes one value in 30 hides from this many once in a thousand times.
constexpr int64_t elements_to_draw = 200;
constexpr int64_t min_draws = 6;
constexpr int64_t max_draws = 32;

class ValueInference {
 public:
  ValueInference(const ExampleTrials& trials, std::size_t tensor)
      : trials_(trials), tensor_(tensor), example_(trials.tensors()[tensor].value), values_(reals_of(example_)) {}

  std::optional<TensorHint> run() const {
    if (values_.empty()) return std::nullopt;
    for (const TensorHint& candidate : candidates()) {
      if (is_finite_throughout(candidate)) return candidate;
    }
    return std::nullopt;
  }

 private:
  TensorHint hint_with(Range range, Structure structure = Structure::none) const {
    TensorHint hint;
    hint.shape = exact_shape(example_.shape());
    hint.range = range;
    hint.structure = structure;
    return hint;
  }

  std::vector<TensorHint> candidates() const {
    const bool is_real = !is_complex(example_.dtype());
    const bool is_square =
        is_real && example_.rank() >= 2 && example_.size(-1) == example_.size(-2) && example_.size(-1) > 1;
    const auto is = [&](Structure structure) { return trials_.example_keeps(tensor_, hint_with({}, structure)); };
    std::vector<TensorHint> hints;
    const auto [low, high] = std::ranges::minmax(values_);
    const bool needs_symmetry = is_square && is(Structure::symmetric) && relies_on_symmetry();
    const bool is_definite = is_square && is(Structure::spd);
    // A factorisation may return finite values for an indefinite matrix too, which then mean nothing.
    if (needs_symmetry) return {hint_with({}, is_definite ? Structure::spd : Structure::symmetric)};
    for (const Range& range : usual_ranges) {
      if (low >= range.low && high <= range.high) hints.push_back(hint_with(range));
    }
    if (is_definite) hints.push_back(hint_with({}, Structure::spd));
    if (is_real && example_.rank() > 0 && example_.size(-1) > 1) {
      if (rows_add_up_to_one() && is(Structure::simplex)) hints.push_back(hint_with({}, Structure::simplex));
      if (is(Structure::increasing)) hints.push_back(hint_with({}, Structure::increasing));
    }
    // The example's own bounds, for a domain that begins somewhere else, as at another argument.
    hints.insert(hints.end(), {hint_with({low, infinity}), hint_with({-infinity, high})});
    if (low < high) hints.push_back(hint_with({low, high}));
    return hints;
  }

  bool rows_add_up_to_one() const {
    const auto width = static_cast<std::size_t>(example_.size(-1));
    for (std::size_t first = 0; first < values_.size(); first += width) {
      const std::span<const double> row = std::span(values_).subspan(first, width);
      if (std::abs(std::accumulate(row.begin(), row.end(), 0.0) - 1) > Precision::of(float32).rtol) return false;
    }
    return true;
  }

  ExampleTrials::Outputs outputs_for(const Vector& values) const {
    std::vector<Tensor> tensors;
    for (const ExampleTrials::ExampleTensor& each : trials_.tensors()) tensors.push_back(each.value.clone());
    tensors[tensor_] = tensor(values, example_.shape(), example_.dtype());
    return trials_.run_with(tensors);
  }

  /// A symmetric example proves nothing, and a missing transpose shows only in other matrices. So this asks whether the
  /// forward refuses those, or reads only one of their triangles, as a Cholesky factorisation does.
  bool relies_on_symmetry() const {
    constexpr double relative_change = 0.05;
    const auto size = static_cast<std::size_t>(example_.size(-1));
    const ExampleTrials::Outputs usual = outputs_for(values_);
    const double change = relative_change * largest_of(values_) / static_cast<double>(size);
    return std::ranges::any_of(std::array{true, false}, [&](bool upper) {
      Vector values = values_;
      for (std::size_t at = 0; at < values.size(); ++at) {
        const std::size_t row = at / size % size;
        if (upper ? row < at % size : row > at % size) values[at] += change;
      }
      const ExampleTrials::Outputs changed = outputs_for(values);
      return !changed || are_equal(changed, usual);
    });
  }

  bool is_finite_throughout(const TensorHint& hint) const {
    Domain domain = trials_.example_domain();
    trials_.hint_in(domain, tensor_) = hint;
    Generator random(1);
    for (int64_t draw = 0; draw < std::clamp(elements_to_draw / example_.numel(), min_draws, max_draws); ++draw) {
      const bool is_large = draw % 3 == 2;
      std::optional<std::vector<Tensor>> tensors = trials_.draw(domain, is_large ? 3 : 1, random);
      if (!tensors || !is_finite(trials_.run_with(*tensors), /*allows_infinity=*/is_large)) return false;
    }
    return true;
  }

  const ExampleTrials& trials_;
  std::size_t tensor_;
  Tensor example_;
  Vector values_;
};

}  // namespace

std::optional<TensorHint> infer_values(const ExampleTrials& trials, std::size_t tensor) {
  return ValueInference(trials, tensor).run();
}

}  // namespace backplane::gradcheck
