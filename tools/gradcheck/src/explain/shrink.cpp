#include "explain/shrink.hpp"

#include <algorithm>
#include <charconv>

#include "method/text.hpp"

namespace backplane::gradcheck {
namespace {

enum class Corner { first, last };

/// Gives `smaller` the values that `larger` has in one corner, wherever any values will do.
void take_corner(Sample& smaller, Sample larger, Corner corner) {
  const std::vector<TensorSlot> from = tensors_of(larger.call);
  const std::vector<TensorSlot> to = tensors_of(smaller.call);
  for (std::size_t i = 0; i < to.size(); ++i) {
    const Tensor& source = *from[i].tensor;
    const Dims shape = to[i].tensor->shape();
    const TensorHint& hint = hint_for(smaller, to[i]);
    if (hint.structure != Structure::none || hint.integer_range || shape.rank() > source.rank() || source.numel() == 0)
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
  SizeShrinker(Sample& sample, const StillFails& still_fails, Generator& random)
      : sample_(sample), still_fails_(still_fails), random_(random) {}

  void run() {
    // A second round, because one dim may be able to shrink only once another has.
    for (int round = 0; round < 2; ++round) {
      for (const auto& [name, rank] : Binding(sample_.binding).ranks) drop_dims(name);
      for (const auto& [name, size] : Binding(sample_.binding).sizes) shrink(name);
    }
  }

 private:
  bool adopt(const Binding& binding) {
    for (int variant = 0; variant < 4; ++variant) {
      std::optional<Sample> candidate = try_redraw(sample_, binding, random_);
      if (!candidate) return false;
      if (variant < 2) take_corner(*candidate, sample_, variant == 0 ? Corner::first : Corner::last);
      if (!still_fails_(*candidate)) continue;
      sample_ = std::move(*candidate);
      return true;
    }
    return false;
  }

  void drop_dims(const std::string& name) {
    while (sample_.binding.ranks[name] > 0) {
      Binding binding = sample_.binding;
      binding.sizes.erase(Binding::variadic_dim(name, --binding.ranks[name]));
      if (!adopt(binding)) return;
    }
  }

  void shrink(const std::string& name) {
    constexpr int64_t tried_one_by_one = 20;
    if (!sample_.binding.sizes.contains(name)) return;
    for (int64_t passing = 0; passing + 1 < sample_.binding.sizes[name];) {
      Binding binding = sample_.binding;
      int64_t& size = binding.sizes[name];
      size = passing < tried_one_by_one ? passing + 1 : (passing + size) / 2;
      if (!adopt(binding)) passing = size;
    }
  }

  Sample& sample_;
  const StillFails& still_fails_;
  Generator& random_;
};

double to_digits(double value, int digits) {
  const std::string text = number_text(value, digits);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace

std::optional<Sample> try_redraw(const Sample& sample, const Binding& binding, Generator& random) {
  try {
    return redraw(sample, binding, random);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Sample> with_values(Sample sample, std::size_t tensor, const Vector& values) {
  const TensorSlot slot = tensors_of(sample.call)[tensor];
  const auto inside = [&](double value) {
    return contains(sample.call.ranges[slot.name], rounded(value, slot.tensor->dtype()));
  };
  if (!std::ranges::all_of(values, inside)) return std::nullopt;
  *slot.tensor = backplane::tensor(values, slot.tensor->shape(), slot.tensor->dtype());
  return sample;
}

void shrink_sizes(Sample& sample, const StillFails& still_fails, Generator& random) {
  SizeShrinker(sample, still_fails, random).run();
}

void simplify_values(Sample& sample, const StillFails& still_fails) {
  constexpr std::size_t most_simplified_singly = 12;
  const auto values_of = [&](std::size_t tensor) {
    const TensorSlot slot = tensors_of(sample.call)[tensor];
    return is_floating(slot.tensor->dtype()) && hint_for(sample, slot).structure == Structure::none
               ? slot.tensor->to_vector()
               : Vector();
  };
  const std::size_t count = tensors_of(sample.call).size();
  // Equal values change together, so that a tie that the fault needs is kept and no new one is made.
  const auto adopt = [&](const std::function<double(double)>& plainer) {
    std::optional<Sample> candidate = sample;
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
    sample = std::move(*candidate);
    return true;
  };

  std::vector<double> distinct;
  for (std::size_t tensor = 0; tensor < count; ++tensor) {
    for (const double value : values_of(tensor)) {
      if (distinct.size() <= most_simplified_singly && std::ranges::count(distinct, value) == 0)
        distinct.push_back(value);
    }
  }
  if (distinct.size() > most_simplified_singly) {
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
