#include "calls/draw.hpp"

#include <algorithm>
#include <numeric>

namespace backplane::gradcheck {
namespace {

constexpr int64_t max_elements = 1 << 20;
constexpr int64_t max_variadic_rank = 3;

template <class Visit>
void for_each_shape(Operator op, const Domain& domain, Visit visit) {
  for (std::size_t i = 0; i < domain.args.size(); ++i) {
    const bp_parameter& parameter = *op.parameters()[i];
    for (std::size_t item = 0; item < domain.args[i].tensors.size(); ++item) {
      visit(*domain.args[i].tensors[item].shape,
            parameter.kind == BP_KIND_TENSOR ? parameter.name : message(parameter.name, '[', item, ']'));
    }
  }
}

/// In order of first appearance.
std::vector<std::string> names_of(const Domain& domain, std::vector<std::string> (ShapePattern::*kind)() const) {
  std::vector<std::string> names;
  for (const ArgumentHint& arg : domain.args) {
    for (const TensorHint& tensor : arg.tensors) {
      for (const std::string& name : (*tensor.shape.*kind)()) {
        if (std::ranges::count(names, name) == 0) names.push_back(name);
      }
    }
  }
  return names;
}

int64_t draw_rank(const CaseSpec& spec, bool has_other_dims, int attempt, Generator& random) {
  const int64_t max_rank = has_other_dims ? max_variadic_rank - 1 : max_variadic_rank;
  if (spec.size_mode == SizeMode::distinct && attempt == 0)
    return (static_cast<int64_t>(spec.variant) + (has_other_dims ? 1 : 2)) % (max_rank + 1);
  if (spec.size_mode == SizeMode::broadcast) return 1 + random.below(max_rank);
  if (attempt > 2) return random.below(max_rank + 2);
  if (has_other_dims && spec.size >= min_costly_size) return 0;
  return has_other_dims ? random.below(2) : 1 + random.below(2);
}

void draw_sizes(const CaseSpec& spec, const std::vector<std::string>& names, int attempt, Generator& random,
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
    if (spec.size_mode == SizeMode::distinct) size = pool[i];
    if (spec.size_mode == SizeMode::tiny) size = random.below(6) == 0 ? 1 : 2 + random.below(tiny_span);
    if (spec.size_mode == SizeMode::all_dims) size = spec.size + (spec.size > 1 ? pool[i] : 0);
    if (attempt > 2) size += random.below(attempt / 2);
    binding.sizes[names[i]] = std::min(size, spec.domain->max_size);
  }
}

Binding draw_binding(Operator op, const CaseSpec& spec, int attempt, Generator& random) {
  const Domain& domain = *spec.domain;
  const std::string chosen = spec.size_mode == SizeMode::one_dim ? dims_of(domain).at(spec.dim) : "";
  std::vector<std::string> names = names_of(domain, &ShapePattern::names);
  const bool has_named_dims = !names.empty();
  Binding binding;
  for (const std::string& name : names_of(domain, &ShapePattern::variadic_names)) {
    int64_t& rank = binding.ranks[name] = draw_rank(spec, has_named_dims, attempt, random);
    for (int64_t i = 0; i < max_variadic_rank + 1; ++i) {
      if (Binding::variadic_dim(name, i) == chosen) rank = std::max(rank, i + 1);
    }
    for (int64_t i = 0; i < rank; ++i) names.push_back(Binding::variadic_dim(name, i));
  }
  draw_sizes(spec, names, attempt, random, binding);
  // A later attempt may need, say, an even size.
  if (!chosen.empty())
    binding.sizes[chosen] = spec.size > 1 ? std::min(spec.size + attempt / 2 % 4, domain.max_size) : spec.size;

  const int64_t one_in = spec.size_mode == SizeMode::broadcast ? 2 : 5;
  for_each_shape(op, domain, [&](const ShapePattern& shape, const std::string& input) {
    for (const int64_t position : shape.broadcast_dims(binding)) {
      if (spec.size_mode != SizeMode::distinct && random.below(one_in) == 0) binding.collapsed.emplace(input, position);
    }
    if (random.below(2) == 0) binding.trimmed.insert(input);
  });
  return binding;
}

std::vector<std::size_t> draw_choices(Operator op, const CaseSpec& spec, int attempt, Generator& random) {
  std::vector<std::size_t> choices;
  for (std::size_t i = 0; i < spec.domain->args.size(); ++i) {
    const std::size_t count = spec.domain->args[i].settings.size();
    const bool in_order = spec.variant < count && (attempt < 6 || random.below(2) == 0);
    if (count > 0) {
      choices.push_back(in_order ? spec.variant : static_cast<std::size_t>(random.below(static_cast<int64_t>(count))));
    } else {
      const bool left_out = spec.variant == 1 || ((spec.variant > 1 || attempt > 6) && random.below(4) == 0);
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

/// The call's float arguments, at which an operator such as clamp has its kinks.
Vector float_arguments_of(const Call& call) {
  Vector special_values;
  for (std::size_t i = 0; i < call.args.size(); ++i) {
    const bp_value& fallback = call.op.parameters()[i]->default_value;
    if (call.args[i] && std::holds_alternative<double>(*call.args[i]))
      special_values.push_back(std::get<double>(*call.args[i]));
    if (!call.args[i] && fallback.kind == BP_KIND_FLOAT) special_values.push_back(fallback.as.real);
  }
  return special_values;
}

}  // namespace

std::vector<std::string> dims_of(const Domain& domain) {
  std::vector<std::string> dims = names_of(domain, &ShapePattern::names);
  const int64_t each = dims.empty() ? 2 : 1;
  for (const std::string& name : names_of(domain, &ShapePattern::variadic_names)) {
    for (int64_t i = 0; i < each; ++i) dims.push_back(Binding::variadic_dim(name, i));
  }
  return dims;
}

DrawnCase draw_case(Operator op, const CaseSpec& spec, int attempt, Generator& random) {
  Binding binding = draw_binding(op, spec, attempt, random);
  return redraw({spec, {}, draw_choices(op, spec, attempt, random), Call(op)}, std::move(binding), random);
}

DrawnCase redraw(DrawnCase drawn, Binding binding, Generator& random) {
  drawn.binding = std::move(binding);
  Call& call = drawn.call;
  for (std::size_t i = 0; i < call.args.size(); ++i) {
    const ArgumentHint& hint = drawn.spec.domain->args[i];
    const bp_parameter& parameter = *call.op.parameters()[i];
    if (!hint.settings.empty()) {
      call.args[i] = value_of(hint.settings[drawn.choices[i]], drawn.binding);
    } else if (parameter.kind == BP_KIND_TENSOR_LIST) {
      call.args[i] = std::vector<Tensor>(hint.tensors.size());
    } else if (parameter.kind == BP_KIND_TENSOR) {
      Value& value = call.args[i].emplace(std::monostate{});
      if (!hint.tensors.empty() && drawn.choices[i] != 1) value.emplace<Tensor>();
    }
  }

  ValueSource source(drawn.spec.values, float_arguments_of(call), random);
  for (const TensorSlot& slot : tensors_of(call)) {
    const TensorHint& hint = hint_for(drawn, slot);
    const Shape shape = hint.shape->instantiate(drawn.binding, slot.name);
    require(std::ranges::none_of(shape, [](int64_t size) { return size < 0; }), "shape ", shape,
            " has a negative size");
    require(shape.product() <= max_elements, slot.name, " would have more than ", max_elements, " elements");
    call.is_structured |= hint.structure != Structure::none;
    const Range range = call.ranges[slot.name] = hint.range.value_or(Range{});
    *slot.tensor = hint.dtype ? draw_discrete(hint, shape, drawn.binding, random)
                              : source.draw(shape, drawn.spec.dtype, range, hint.structure);
  }
  return drawn;
}

const TensorHint& hint_for(const DrawnCase& drawn, const TensorSlot& slot) {
  return drawn.spec.domain->args[slot.parameter].tensors[slot.item];
}

}  // namespace backplane::gradcheck
