#include "calls/draw.hpp"

#include <algorithm>
#include <numeric>

#include "calls/sparse.hpp"
#include "calls/steps.hpp"
#include "probe/constraints.hpp"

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
  if (spec.stretched_input && attempt == 0) return 2;
  if (spec.size_mode == SizeMode::broadcast) return 1 + random.below(max_rank);
  if (attempt > 2) return random.below(max_rank + 2);
  if (has_other_dims && spec.size >= min_costly_size) return 0;
  return has_other_dims ? random.below(2) : 1 + random.below(2);
}

/// A tie takes two elements, and a tie of differences three.
int64_t min_size_to_show(Distribution distribution) {
  if (distribution == Distribution::equal_gaps) return 3;
  using enum Distribution;
  return distribution == ties || distribution == all_equal || distribution == shared ? 2 : 1;
}

void draw_sizes(const CaseSpec& spec, const std::vector<std::string>& names, int attempt, Generator& random,
                Binding& binding) {
  // Beyond a few dims, sizes that all differ would make the tensors large.
  const auto different = static_cast<int64_t>(std::clamp<std::size_t>(names.size() + 1, 4, 5));
  std::vector<int64_t> pool(std::max<std::size_t>(names.size(), different));
  for (std::size_t i = 0; i < pool.size(); ++i) pool[i] = 2 + static_cast<int64_t>(i) % different;
  if (names.size() > 1) pool.resize(names.size());
  for (std::size_t i = pool.size(); i > 1; --i) std::swap(pool[i - 1], pool[random.below(static_cast<int64_t>(i))]);

  // The same small sizes each time, unless the forward has refused them.
  const bool repeats_sizes = spec.domain->traits.few_shapes && attempt <= 2;
  if (repeats_sizes) std::ranges::sort(pool, std::greater<>());
  if (repeats_sizes && names.size() == 1) pool[0] = 4;

  const int64_t tiny_span = names.size() == 1 ? 5 : names.size() == 2 ? 3 : 2;
  const int64_t min_size = std::min(min_size_to_show(spec.values.distribution), tiny_span);
  for (std::size_t i = 0; i < names.size(); ++i) {
    int64_t size = 2 + random.below(2);
    if (spec.size_mode == SizeMode::distinct) size = pool[i];
    if (spec.size_mode == SizeMode::tiny)
      size = std::max(random.below(6) == 0 ? 1 : 2 + random.below(tiny_span), min_size);
    if (repeats_sizes) size = names.size() > 2 ? 2 + static_cast<int64_t>(i == 0) : pool[i];
    if (repeats_sizes && spec.size_mode == SizeMode::distinct) size = pool[i];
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
  std::vector<std::string> stretchable;
  for_each_shape(op, domain, [&](const ShapePattern& shape, const std::string& input) {
    if (!shape.broadcast_dims(binding).empty()) stretchable.push_back(input);
  });
  for_each_shape(op, domain, [&](const ShapePattern& shape, const std::string& input) {
    for (const int64_t position : shape.broadcast_dims(binding)) {
      const bool collapses = spec.stretched_input && attempt == 0
                                 ? input == stretchable[*spec.stretched_input % stretchable.size()]
                                 : spec.size_mode != SizeMode::distinct && random.below(one_in) == 0;
      if (collapses) binding.collapsed.emplace(input, position);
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
  int64_t high = hint.integer_range ? hint.integer_range->second.evaluate(binding) : 2;
  // Sorted values become distinct when each is raised by its position.
  const int64_t width = hint.structure == Structure::increasing && !shape.empty() ? shape.back() : 1;
  high -= std::max<int64_t>(width - 1, 0);
  require(low < high || shape.product() == 0, "too few integers lie in the range from ", low);
  const uint64_t span = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  std::vector<int64_t> values(static_cast<std::size_t>(shape.product()));
  for (int64_t& value : values) value = static_cast<int64_t>(static_cast<uint64_t>(low) + random() % span);
  for (auto row = values.begin(); row != values.end() && width > 1; row += width) {
    std::sort(row, row + width);
    for (int64_t i = 0; i < width; ++i) row[i] += i;
  }
  return tensor(values, shape, *hint.dtype);
}

Tensor draw_from_set(const Vector& set, Dims shape, DType dtype, Generator& random) {
  return detail::generate(shape, [&](int64_t) { return set[random.below(std::ssize(set))]; }).to(dtype);
}

Tensor& tensor_named(Call& call, const std::string& name) {
  for (const TensorSlot& slot : tensors_of(call)) {
    if (slot.name == name) return *slot.tensor;
  }
  fail(name, " was left out of the call");
}

/// Sets the two tensors of indices too.
Tensor draw_csr(Call& call, const TensorHint& hint, Dims shape, DType dtype, ValueSource& source, Generator& random) {
  const SparsePattern pattern = draw_pattern(shape, hint.structure, random);
  tensor_named(call, hint.csr->row_pointers) = tensor(pattern.row_pointers);
  tensor_named(call, hint.csr->columns) = tensor(pattern.columns);
  if (hint.structure == Structure::none) return source.draw({std::ssize(pattern.columns)}, dtype, hint.constraint());
  return tensor(structured_sparse_values(pattern, hint.structure, random), dtype);
}

/// Raises each tensor that is to be above another. Repeating that settles chains of them, in whatever order they stand.
void impose_order(Call& call, Generator& random) {
  const std::vector<TensorSlot> slots = tensors_of(call);
  for (std::size_t round = 0; round < slots.size(); ++round) {
    for (const TensorSlot& slot : slots) {
      const Constraint& constraint = call.constraints[slot.name];
      const auto lower = std::ranges::find(slots, constraint.above, &TensorSlot::name);
      if (lower != slots.end()) *slot.tensor = raised_above(*slot.tensor, *lower->tensor, constraint.range, random);
    }
  }
}

/// The example, with each value moved by up to a fraction of its size, within its constraints.
Call draw_around_example(const CaseSpec& spec, Generator& random) {
  Call call = converted(*spec.domain->example, spec.dtype);
  apply_domain(call, *spec.domain);
  const Problem problem = problem_of(call);
  const std::vector<TensorSlot> slots = tensors_of(call);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const Input& input = problem.inputs[i];
    if (!input.varied || input.is_pinned || spec.example_radius == 0) continue;
    const Vector base = reals_of(input.value);
    Vector values = base;
    for (std::size_t j = 0; j < values.size(); ++j) {
      const Range& range = input.ranges[input.ranges.size() == 1 ? 0 : j];
      const double size = base[j] != 0 ? std::abs(base[j]) : largest_of(base) > 0 ? largest_of(base) : 1;
      const double moved = base[j] + spec.example_radius * size * random.normal();
      values[j] = std::clamp(moved, (base[j] + range.low) / 2, (base[j] + range.high) / 2);
    }
    impose_constraints(input, base, values);
    *slots[i].tensor = tensor_of_reals(values, input.value.shape(), input.value.dtype());
  }
  return call;
}

/// In a complex case, a parameter that takes only real tensors gets one of the same precision.
DType dtype_for(Operator op, std::size_t parameter, DType of_case) {
  return dtypes_of(op, *op.parameters()[parameter]).contains(of_case) ? of_case : real_dtype(of_case);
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
  if (domain.example) return {};
  std::vector<std::string> dims = names_of(domain, &ShapePattern::names);
  const int64_t each = dims.empty() ? 2 : 1;
  for (const std::string& name : names_of(domain, &ShapePattern::variadic_names)) {
    for (int64_t i = 0; i < each; ++i) dims.push_back(Binding::variadic_dim(name, i));
  }
  return dims;
}

DrawnCase draw_case(Operator op, const CaseSpec& spec, int attempt, Generator& random) {
  if (spec.domain->example) return {spec, {}, {}, draw_around_example(spec, random)};
  Binding binding = draw_binding(op, spec, attempt, random);
  return redraw({spec, {}, draw_choices(op, spec, attempt, random), Call(op)}, std::move(binding), random);
}

DrawnCase redraw(DrawnCase drawn, Binding binding, Generator& random) {
  if (drawn.spec.domain->example) return draw_case(drawn.call.op, drawn.spec, 0, random);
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

  const Domain& domain = *drawn.spec.domain;
  call.constraints.clear();
  apply_domain(call, domain);
  ValueSource source(drawn.spec.values, float_arguments_of(call), random);
  for (const TensorSlot& slot : tensors_of(call)) {
    const TensorHint& hint = domain.args[slot.parameter].tensors[slot.item];
    if (hint.is_csr_index) continue;
    const DType dtype = hint.dtype.value_or(dtype_for(call.op, slot.parameter, drawn.spec.dtype));
    const Shape shape = hint.shape->instantiate(drawn.binding, slot.name);
    require(std::ranges::none_of(shape, [](int64_t size) { return size < 0; }), "shape ", shape,
            " has a negative size");
    require(shape.product() <= max_elements || hint.csr, slot.name, " would have more than ", max_elements,
            " elements");
    if (hint.fixed.defined()) {
      *slot.tensor = hint.fixed.to(dtype);
    } else if (hint.at) {
      *slot.tensor = full(shape, *hint.at, dtype);
    } else if (hint.csr) {
      *slot.tensor = draw_csr(call, hint, shape, dtype, source, random);
    } else if (!hint.values.empty()) {
      *slot.tensor = draw_from_set(hint.values, shape, dtype, random);
    } else {
      *slot.tensor =
          hint.dtype ? draw_discrete(hint, shape, drawn.binding, random) : source.draw(shape, dtype, hint.constraint());
    }
  }
  const auto is_ordered = [](const auto& entry) {
    return !entry.second.above.empty() || entry.second.structure == Structure::increasing;
  };
  if (std::ranges::any_of(call.constraints, is_ordered)) {
    impose_order(call, random);
    require(keeps_constraints(call), "the values cannot be put in order within their ranges");
  }
  if (domain.generator && domain.generator->has_gradient() && domain.generator->info().order != BP_ORDER_NONE) {
    call.generator = domain.generator;
  } else if (domain.generator) {
    call = generated(std::move(call), *domain.generator);
  }
  return drawn;
}

}  // namespace backplane::gradcheck
