#include "search/shrink.hpp"

#include <algorithm>
#include <charconv>

#include "calls/steps.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

enum class Corner { first, last };

/// Copies one corner of each tensor of `larger` into `smaller`, except for tensors whose values are constrained.
void take_corner(DrawnCase& smaller, DrawnCase larger, Corner corner) {
  const std::vector<TensorSlot> from = tensors_of(larger.call);
  const std::vector<TensorSlot> to = tensors_of(smaller.call);
  for (std::size_t i = 0; i < to.size(); ++i) {
    const Tensor& source = *from[i].tensor;
    const Dims shape = to[i].tensor->shape();
    const bool is_index = smaller.spec.domain->args[to[i].parameter].tensors[to[i].item].integer_range.has_value();
    if (!smaller.call.constraints[to[i].name].has_free_elements() || is_index || shape.rank() > source.rank() ||
        source.numel() == 0)
      continue;
    int64_t offset = 0;
    bool fits = true;
    for (int64_t dim = 1; dim <= source.rank(); ++dim) {
      const int64_t spare = source.size(-dim) - (dim <= shape.rank() ? shape[shape.rank() - dim] : 1);
      fits = fits && spare >= 0;
      if (corner == Corner::last) offset += spare * source.stride(-dim);
    }
    if (fits) *to[i].tensor = source.as_strided(shape, source.strides().last(shape.rank()), offset).clone();
  }
}

class SizeShrinker {
 public:
  SizeShrinker(DrawnCase& drawn, const StillFails& still_fails, Generator& random)
      : drawn_(drawn), still_fails_(still_fails), random_(random) {}

  void run() {
    // A second round, because one dim may be able to shrink only once another has.
    for (int round = 0; round < 2; ++round) {
      for (const auto& [name, rank] : Binding(drawn_.binding).ranks) drop_dims(name);
      for (const auto& [name, size] : Binding(drawn_.binding).sizes) shrink(name);
    }
  }

 private:
  /// Keeps these sizes if they fail: with the old values of either corner, or with one of two fresh draws.
  bool adopt(const Binding& binding) {
    for (int variant = 0; variant < 4; ++variant) {
      std::optional<DrawnCase> candidate = try_redraw(drawn_, binding, random_);
      if (!candidate) return false;
      if (variant < 2) take_corner(*candidate, drawn_, variant == 0 ? Corner::first : Corner::last);
      if (!keeps_constraints(candidate->call) || !still_fails_(*candidate)) continue;
      drawn_ = std::move(*candidate);
      return true;
    }
    return false;
  }

  void drop_dims(const std::string& name) {
    while (drawn_.binding.ranks[name] > 0) {
      Binding binding = drawn_.binding;
      binding.sizes.erase(Binding::variadic_dim(name, --binding.ranks[name]));
      if (!adopt(binding)) return;
    }
  }

  void shrink(const std::string& name) {
    constexpr int64_t tried_one_by_one = 20;
    if (!drawn_.binding.sizes.contains(name) || settled_[name] == drawn_.binding.sizes) return;
    for (int64_t passing = 0; passing + 1 < drawn_.binding.sizes[name];) {
      Binding binding = drawn_.binding;
      int64_t& size = binding.sizes[name];
      size = passing < tried_one_by_one ? passing + 1 : (passing + size) / 2;
      if (!adopt(binding)) passing = size;
    }
    settled_[name] = drawn_.binding.sizes;
  }

  DrawnCase& drawn_;
  const StillFails& still_fails_;
  Generator& random_;
  /// For each dim, all the sizes at which it could be shrunk no further.
  std::map<std::string, std::map<std::string, int64_t>> settled_;
};

double to_digits(double value, int digits) {
  const std::string text = number_text(value, digits);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace

std::optional<DrawnCase> try_redraw(const DrawnCase& drawn, const Binding& binding, Generator& random) {
  try {
    return redraw(drawn, binding, random);
  } catch (const Error& error) {
    if (aborts_check(error)) throw;
    return std::nullopt;
  }
}

std::optional<DrawnCase> with_values(DrawnCase drawn, std::size_t tensor, const Vector& values) {
  const TensorSlot slot = tensors_of(drawn.call)[tensor];
  const Constraint& constraint = drawn.call.constraints[slot.name];
  if (constraint.is_given || (constraint.structure != Structure::none && constraint.structure != Structure::increasing))
    return std::nullopt;
  *slot.tensor = tensor_of_reals(values, slot.tensor->shape(), slot.tensor->dtype());
  return keeps_constraints(drawn.call) ? std::optional(std::move(drawn)) : std::nullopt;
}

void shrink_sizes(DrawnCase& drawn, const StillFails& still_fails, Generator& random) {
  SizeShrinker(drawn, still_fails, random).run();
}

void simplify_values(DrawnCase& drawn, const StillFails& still_fails) {
  constexpr std::size_t max_simplified_singly = 12;
  const auto values_of = [&](std::size_t tensor) {
    const TensorSlot slot = tensors_of(drawn.call)[tensor];
    const Constraint& constraint = drawn.call.constraints[slot.name];
    return can_have_gradient(slot.tensor->dtype()) && !constraint.is_given &&
                   (constraint.structure == Structure::none || constraint.structure == Structure::increasing)
               ? reals_of(*slot.tensor)
               : Vector();
  };
  const std::size_t count = tensors_of(drawn.call).size();
  // Equal values change together, so that a tie that the fault needs is kept and no new one is made.
  const auto adopt = [&](const std::function<double(double)>& plainer) {
    std::optional<DrawnCase> candidate = drawn;
    std::set<double> before;
    std::set<double> after;
    for (std::size_t tensor = 0; tensor < count && candidate; ++tensor) {
      Vector values = values_of(tensor);
      before.insert(values.begin(), values.end());
      std::ranges::transform(values, values.begin(), plainer);
      after.insert(values.begin(), values.end());
      if (!values.empty()) candidate = with_values(*candidate, tensor, values);
    }
    if (!candidate || after.size() < before.size() || !still_fails(*candidate)) return false;
    drawn = std::move(*candidate);
    return true;
  };

  std::vector<double> distinct;
  for (std::size_t tensor = 0; tensor < count; ++tensor) {
    for (const double value : values_of(tensor)) {
      if (distinct.size() <= max_simplified_singly && std::ranges::count(distinct, value) == 0)
        distinct.push_back(value);
    }
  }
  if (distinct.size() > max_simplified_singly) {
    for (int digits = 2; digits <= 4 && !adopt([&](double value) { return to_digits(value, digits); });) ++digits;
    return;
  }
  for (const double old : distinct) {
    for (const double plain : {old == 0 ? 0.0 : 1.0, 2.0, 3.0, -1.0, 0.5, to_digits(old, 1), to_digits(old, 2),
                               to_digits(old, 4), to_digits(old, 7)}) {
      if (plain == old || adopt([&](double value) { return value == old ? plain : value; })) break;
    }
  }
}

}  // namespace backplane::gradcheck
