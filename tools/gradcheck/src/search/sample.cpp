#include "search/sample.hpp"

#include <algorithm>
#include <numeric>

namespace backplane::gradcheck {
namespace {

constexpr int64_t most_elements = 1 << 20;
constexpr int64_t most_variadic_rank = 3;

template <class Visit>
void for_each_shape(Operator op, const Plan& plan, Visit visit) {
  for (std::size_t i = 0; i < plan.args.size(); ++i) {
    const bp_parameter& parameter = *op.parameters()[i];
    for (std::size_t item = 0; item < plan.args[i].tensors.size(); ++item) {
      visit(*plan.args[i].tensors[item].shape,
            parameter.kind == BP_KIND_TENSOR ? parameter.name : message(parameter.name, '[', item, ']'));
    }
  }
}

/// In order of first appearance.
std::vector<std::string> names_of(const Plan& plan, std::vector<std::string> (ShapePattern::*kind)() const) {
  std::vector<std::string> names;
  for (const ArgumentHint& arg : plan.args) {
    for (const TensorHint& tensor : arg.tensors) {
      for (const std::string& name : (*tensor.shape.*kind)()) {
        if (std::ranges::count(names, name) == 0) names.push_back(name);
      }
    }
  }
  return names;
}

int64_t draw_rank(const Recipe& recipe, bool has_other_dims, int attempt, Generator& random) {
  const int64_t most = has_other_dims ? most_variadic_rank - 1 : most_variadic_rank;
  if (recipe.sizing == Sizing::distinct && attempt == 0)
    return (static_cast<int64_t>(recipe.turn) + (has_other_dims ? 1 : 2)) % (most + 1);
  if (recipe.sizing == Sizing::broadcast) return 1 + random.below(most);
  if (attempt > 2) return random.below(most + 2);
  if (has_other_dims && recipe.size >= 300) return 0;
  return has_other_dims ? random.below(2) : 1 + random.below(2);
}

void draw_sizes(const Recipe& recipe, const std::vector<std::string>& names, int attempt, Generator& random,
                Binding& binding) {
  // Beyond a few dims, sizes that all differ would make the tensors large.
  const auto different = static_cast<int64_t>(std::clamp<std::size_t>(names.size() + 1, 4, 5));
  std::vector<int64_t> pool(std::max<std::size_t>(names.size(), different));
  for (std::size_t i = 0; i < pool.size(); ++i) pool[i] = 2 + static_cast<int64_t>(i) % different;
  if (names.size() > 1) pool.resize(names.size());
  for (std::size_t i = pool.size(); i > 1; --i) std::swap(pool[i - 1], pool[random.below(static_cast<int64_t>(i))]);

  const int64_t tiny_span = names.size() == 1 ? 5 : names.size() == 2 ? 3 : 2;
  for (std::size_t i = 0; i < names.size(); ++i) {
    int64_t size = 2 + random.below(2);
    if (recipe.sizing == Sizing::distinct) size = pool[i];
    if (recipe.sizing == Sizing::tiny) size = random.below(6) == 0 ? 1 : 2 + random.below(tiny_span);
    if (recipe.sizing == Sizing::all_dims) size = recipe.size + (recipe.size > 1 ? pool[i] : 0);
    if (attempt > 2) size += random.below(attempt / 2);
    binding.sizes[names[i]] = std::min(size, recipe.plan->max_size);
  }
}

Binding draw_binding(Operator op, const Recipe& recipe, int attempt, Generator& random) {
  const Plan& plan = *recipe.plan;
  const std::string chosen = recipe.sizing == Sizing::one_dim ? dims_of(plan).at(recipe.dim) : "";
  std::vector<std::string> names = names_of(plan, &ShapePattern::names);
  const bool has_named_dims = !names.empty();
  Binding binding;
  for (const std::string& name : names_of(plan, &ShapePattern::variadic_names)) {
    int64_t& rank = binding.ranks[name] = draw_rank(recipe, has_named_dims, attempt, random);
    for (int64_t i = 0; i < most_variadic_rank + 1; ++i) {
      if (Binding::variadic_dim(name, i) == chosen) rank = std::max(rank, i + 1);
    }
    for (int64_t i = 0; i < rank; ++i) names.push_back(Binding::variadic_dim(name, i));
  }
  draw_sizes(recipe, names, attempt, random, binding);
  // A later attempt may need, say, an even size.
  if (!chosen.empty())
    binding.sizes[chosen] = recipe.size > 1 ? std::min(recipe.size + attempt / 2 % 4, plan.max_size) : recipe.size;

  const int64_t one_in = recipe.sizing == Sizing::broadcast ? 2 : 5;
  for_each_shape(op, plan, [&](const ShapePattern& shape, const std::string& input) {
    for (const int64_t position : shape.broadcast_dims(binding)) {
      if (recipe.sizing != Sizing::distinct && random.below(one_in) == 0) binding.collapsed.emplace(input, position);
    }
    if (random.below(2) == 0) binding.trimmed.insert(input);
  });
  return binding;
}

std::vector<std::size_t> draw_choices(Operator op, const Recipe& recipe, int attempt, Generator& random) {
  std::vector<std::size_t> choices;
  for (std::size_t i = 0; i < recipe.plan->args.size(); ++i) {
    const std::size_t count = recipe.plan->args[i].settings.size();
    const bool in_turn = recipe.turn < count && (attempt < 6 || random.below(2) == 0);
    if (count > 0) {
      choices.push_back(in_turn ? recipe.turn : static_cast<std::size_t>(random.below(static_cast<int64_t>(count))));
    } else {
      const bool left_out = recipe.turn == 1 || ((recipe.turn > 1 || attempt > 6) && random.below(4) == 0);
      choices.push_back(op.parameters()[i]->optional != 0 && left_out ? 1 : 0);
    }
  }
  return choices;
}

Value value_of(const Setting& setting, const Binding& binding) {
  if (setting.integers.empty()) return setting.value;
  std::vector<int64_t> integers;
  integers.reserve(setting.integers.size());
  for (const SizeExpression& each : setting.integers) integers.push_back(each.evaluate(binding));
  return std::holds_alternative<int64_t>(setting.value) ? Value(integers[0]) : Value(integers);
}

Tensor draw_discrete(const TensorHint& hint, Dims shape, const Binding& binding, Generator& random) {
  const int64_t low = hint.integer_range ? hint.integer_range->first.evaluate(binding) : 0;
  const int64_t high = hint.integer_range ? hint.integer_range->second.evaluate(binding) : 2;
  require(low < high || shape.product() == 0, "no integer lies in [", low, ", ", high, ')');
  const uint64_t span = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  return detail::generate(shape,
                          [&](int64_t) { return static_cast<int64_t>(static_cast<uint64_t>(low) + random() % span); })
      .to(*hint.dtype);
}

Vector landmarks_of(const Call& call) {
  Vector landmarks;
  for (std::size_t i = 0; i < call.args.size(); ++i) {
    const bp_value& fallback = call.op.parameters()[i]->default_value;
    if (call.args[i] && std::holds_alternative<double>(*call.args[i]))
      landmarks.push_back(std::get<double>(*call.args[i]));
    if (!call.args[i] && fallback.kind == BP_KIND_FLOAT) landmarks.push_back(fallback.as.real);
  }
  return landmarks;
}

}  // namespace

std::vector<std::string> dims_of(const Plan& plan) {
  std::vector<std::string> dims = names_of(plan, &ShapePattern::names);
  const int64_t each = dims.empty() ? 2 : 1;
  for (const std::string& name : names_of(plan, &ShapePattern::variadic_names)) {
    for (int64_t i = 0; i < each; ++i) dims.push_back(Binding::variadic_dim(name, i));
  }
  return dims;
}

Sample draw_sample(Operator op, const Recipe& recipe, int attempt, Generator& random) {
  Binding binding = draw_binding(op, recipe, attempt, random);
  return redraw({recipe, {}, draw_choices(op, recipe, attempt, random), Call(op)}, std::move(binding), random);
}

Sample redraw(Sample sample, Binding binding, Generator& random) {
  sample.binding = std::move(binding);
  Call& call = sample.call;
  for (std::size_t i = 0; i < call.args.size(); ++i) {
    const ArgumentHint& hint = sample.recipe.plan->args[i];
    const bp_parameter& parameter = *call.op.parameters()[i];
    if (!hint.settings.empty()) {
      call.args[i] = value_of(hint.settings[sample.choices[i]], sample.binding);
    } else if (parameter.kind == BP_KIND_TENSOR_LIST) {
      call.args[i] = std::vector<Tensor>(hint.tensors.size());
    } else if (parameter.kind == BP_KIND_TENSOR) {
      call.args[i] = hint.tensors.empty() || sample.choices[i] == 1 ? Value() : Value(Tensor());
    }
  }

  ValueSource source(sample.recipe.values, landmarks_of(call), random);
  for (const TensorSlot& slot : tensors_of(call)) {
    const TensorHint& hint = hint_for(sample, slot);
    const Shape shape = hint.shape->instantiate(sample.binding, slot.name);
    require(std::ranges::none_of(shape, [](int64_t size) { return size < 0; }), "shape ", shape,
            " has a negative size");
    require(shape.product() <= most_elements, slot.name, " would have more than ", most_elements, " elements");
    call.is_structured |= hint.structure != Structure::none;
    const Range range = call.ranges[slot.name] = hint.range.value_or(Range{});
    *slot.tensor = hint.dtype ? draw_discrete(hint, shape, sample.binding, random)
                              : source.draw(shape, sample.recipe.dtype, range, hint.structure);
  }
  return sample;
}

const TensorHint& hint_for(const Sample& sample, const TensorSlot& slot) {
  return sample.recipe.plan->args[slot.parameter].tensors[slot.item];
}

}  // namespace backplane::gradcheck
