// What makes, views, writes and prints tensors outside the registry.
#include <backplane/ops.hpp>

#include "fuzz/bounded_memory.hpp"
#include "fuzz/target.hpp"
#include "fuzz/tensor_spec.hpp"

namespace backplane::fuzz {
namespace {

/// Summing visits every element, also of a broadcast view.
constexpr int64_t max_summed = 1 << 17;

Tensor with_shape(const Tensor& tensor, Dims shape) {
  expect(tensor.shape() == shape, "the shape is ", tensor.shape(), ", and not ", shape);
  return tensor;
}

Tensor filled(Choices& choices) {
  const std::vector<int64_t> shape = choices.one_in(2) ? choices.integers() : choices.shape();
  const DType dtype = choices.dtype();
  switch (choices.below(5)) {
    case 0:
      return with_shape(full(shape, choices.real(), dtype), shape);
    case 1:
      return with_shape(full(shape, choices.integer(), dtype), shape);
    case 2:
      return with_shape(rand(shape, dtype), shape);
    case 3:
      return with_shape(randn(shape, dtype), shape);
    default:
      return with_shape(tensor(std::vector<double>(choices.below(7)), shape, dtype), shape);
  }
}

template <class N>
Tensor counted(N start, N stop, N step) {
  Tensor range = arange(start, stop, step, dtype_of<N>);
  const std::vector<N> values = range.to_vector<N>();
  const bool has_room = step > 0 ? start < stop : start > stop;
  expect(values.empty() || (has_room && values.front() == start), "arange(", start, ", ", stop, ", ", step, ") is ",
         to_string(range));
  if constexpr (std::is_integral_v<N>) {
    if (values.empty()) return range;
    N next = 0;
    const bool ends = __builtin_add_overflow(values.back(), step, &next) || (step > 0 ? next >= stop : next <= stop);
    expect(ends && (step > 0 ? values.back() < stop : values.back() > stop), "arange(", start, ", ", stop, ", ", step,
           ") ends at ", values.back());
  }
  return range;
}

Tensor spaced_out(Choices& choices) {
  const std::array integers{choices.integer(), choices.integer(), choices.integer()};
  const std::array reals{choices.real(), choices.real(), choices.real()};
  switch (choices.below(4)) {
    case 0:
      return counted(integers[0], integers[1], integers[2]);
    case 1:
      return counted(reals[0], reals[1], reals[2]);
    case 2:
      return with_shape(linspace(reals[0], reals[1], integers[0], choices.dtype()), {integers[0]});
    default:
      return with_shape(eye(integers[0], integers[1], choices.dtype()), {integers[0], integers[1]});
  }
}

Index chosen_index(Choices& choices) {
  const auto bound = [&] { return choices.one_in(2) ? std::optional(choices.integer()) : std::nullopt; };
  switch (choices.below(5)) {
    case 0:
      return choices.integer();
    case 1:
      return Slice{bound(), bound(), bound()};
    case 2:
      return ellipsis;
    case 3:
      return new_axis;
    default:
      return TensorSpec::chosen(choices).make();
  }
}

Tensor strided_view(const Tensor& x, Choices& choices) {
  const std::vector<int64_t> shape = choices.shape();
  std::vector<int64_t> strides(shape.size());
  for (int64_t& stride : strides) stride = choices.integer();
  // Whatever the view reaches of the memory has been written.
  return with_shape(x.clone().as_strided(shape, strides, choices.integer()), shape);
}

Tensor overwritten(const Tensor& x, Choices& choices) {
  const Tensor source = TensorSpec::chosen(choices).make();
  if (x.numel() > max_summed) return x;
  choices.one_in(2) ? x.add_from(source) : x.copy_from(source);
  return x;
}

Tensor derived(const Tensor& x, Choices& choices) {
  switch (choices.below(8)) {
    case 0:
      return strided_view(x, choices);
    case 1:
      return x.broadcast_to(choices.one_in(2) ? choices.integers() : choices.shape());
    case 2:
      return x.numel() > max_summed ? x : x.sum_to(choices.one_in(2) ? choices.integers() : choices.shape());
    case 3:
      return with_shape(x.to(choices.dtype()), x.shape());
    case 4:
      return overwritten(x, choices);
    case 5:
      return x[chosen_index(choices)];
    case 6:
      return x[{chosen_index(choices), chosen_index(choices), chosen_index(choices)}];
    default:
      return x.broadcast_to(broadcast_shapes(x.shape(), Shape::filled(choices.below(BP_MAX_RANK + 1), 2)));
  }
}

bool run_tensor_functions(std::string_view input) {
  constexpr std::size_t longest_text = 16 << 20;
  const BoundedMemory memory;
  Choices choices(input);
  return !refusal_of([&] {
    const int64_t origin = choices.below(4);
    Tensor x = origin == 0 ? filled(choices) : origin == 1 ? spaced_out(choices) : TensorSpec::chosen(choices).make();
    for (int step = 0; step < 4 && !choices.exhausted(); ++step) {
      describe_input(message("step ", step, " from ", x.dtype(), x.shape(), " with strides ", x.strides()));
      x = derived(x, choices);
    }
    expect(x.numel() == x.shape().product(), x.shape(), " has ", x.numel(), " elements");
    const std::size_t length = to_string(x).size();
    expect(length <= longest_text, x.shape(), " prints as ", length, " bytes");
    expect(are_identical(x, x.clone()), "a clone differs");
  });
}

}  // namespace

const Target tensors{"tensors", run_tensor_functions, [] { return random_seeds(1000, 40); }};

}  // namespace backplane::fuzz
