// A function of tensors, applied to scalar numbers of any type. A derivative of such a function is another one, so each
// level of a nested number type only asks for the derivative of the level below.
#pragma once

#include <backplane/ad/array.hpp>
#include <backplane/ad/detail/perturbation.hpp>
#include <backplane/ad/tape.hpp>
#include <backplane/autograd.hpp>
#include <backplane/random.hpp>
#include <numeric>

namespace backplane::ad::detail {

using TensorVector = std::vector<Tensor>;
using TensorFunction = std::function<TensorVector(const TensorVector&)>;

/// The elements of several tensors, one after another.
template <class T>
struct Packed {
  std::vector<T> elements;
  std::vector<Shape> shapes;

  void append(const Packed& more) {
    elements.insert(elements.end(), more.elements.begin(), more.elements.end());
    shapes.insert(shapes.end(), more.shapes.begin(), more.shapes.end());
  }
  template <class Read>
  auto map(Read read) const {
    Packed<std::remove_cvref_t<std::invoke_result_t<Read, const T&>>> result{{}, shapes};
    std::ranges::transform(elements, std::back_inserter(result.elements), read);
    return result;
  }
  /// Calls visit(elements, shape) for each tensor.
  template <class Visit>
  void for_each(Visit visit) const {
    std::span<const T> rest = elements;
    for (const Shape& shape : shapes) {
      visit(rest.first(shape.product()), shape);
      rest = rest.subspan(shape.product());
    }
  }
};

inline Packed<double> pack(const TensorVector& tensors) {
  Packed<double> packed;
  for (const Tensor& each : tensors) packed.append({each.detach().to_vector(), {each.shape()}});
  return packed;
}

inline TensorVector unpack(const Packed<double>& packed) {
  TensorVector tensors;
  packed.for_each([&](std::span<const double> elements, Dims shape) { tensors.push_back(tensor_of(elements, shape)); });
  return tensors;
}

/// A recorded run of a function at the first `count` of its derivative's arguments.
struct RecordedRun {
  TensorVector inputs;
  TensorVector outputs;
  /// The remaining arguments.
  TensorVector vector;
  /// Whether the derivative is itself being differentiated.
  bool is_nested = false;

  RecordedRun(const TensorFunction& function, const TensorVector& arguments, std::size_t count)
      : vector(arguments.begin() + static_cast<std::ptrdiff_t>(count), arguments.end()),
        is_nested(std::ranges::any_of(arguments, [](const Tensor& each) { return each.requires_grad(); })) {
    for (const Tensor& each : std::span(arguments).first(count)) {
      inputs.push_back(each.requires_grad() ? each : each.detach().requires_grad(true));
    }
    const GradMode recording(true);
    outputs = function(inputs);
  }

  TensorVector pull_back(const TensorVector& upstream, bool create_graph) const {
    return grad(outputs, inputs, upstream, {.retain_graph = true, .create_graph = create_graph, .allow_unused = true});
  }

  /// The pull-back is linear in its upstream gradient, and pulling back through that gives the Jacobian's own product.
  TensorVector push_forward() const {
    Generator generator(1);
    TensorVector upstream;
    for (const Tensor& output : outputs)
      upstream.push_back(rand(output.shape(), float64, generator).requires_grad(true));
    const GradMode recording(true);
    const TensorVector gradients = pull_back(upstream, true);
    try {
      TensorVector tangents =
          grad(gradients, upstream, vector, {.retain_graph = true, .create_graph = is_nested, .allow_unused = true});
      // If the product is zero, so is any gradient along the direction, unless the pass could not reach `upstream`.
      require(!std::ranges::all_of(tangents, is_constant_zero) || along_direction(gradients) == 0,
              ErrorKind::first_order_only, "ad::call: the operator's backward detaches its upstream gradient");
      return tangents;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::first_order_only || is_nested) throw;
      return push_forward_by_rows();
    }
  }

  /// For a first-order operator: one backward for each element of the results.
  TensorVector push_forward_by_rows() const {
    Packed<double> unit = pack(outputs).map([](double /*element*/) { return 0.0; });
    Packed<double> product = unit;
    for (std::size_t i = 0; i < unit.elements.size(); ++i) {
      unit.elements[i] = 1;
      product.elements[i] = along_direction(pull_back(unpack(unit), false));
      unit.elements[i] = 0;
    }
    return unpack(product);
  }

  double along_direction(const TensorVector& gradients) const {
    const std::vector<double> slopes = pack(gradients).elements;
    const std::vector<double> direction = pack(vector).elements;
    return std::inner_product(slopes.begin(), slopes.end(), direction.begin(), 0.0, std::plus(), passed_on<double>);
  }

  static bool is_constant_zero(const Tensor& tensor) {
    return !tensor.requires_grad() && std::ranges::all_of(tensor.to_vector(), is_zero<double>);
  }
};

/// An estimate of what a call keeps for its backward: its arguments and results, as much again that the operator may
/// save, and the small objects around them.
template <class V>
std::size_t kept_bytes(const Packed<V>& x, const Packed<V>& y) {
  return 2 * (x.elements.size() + y.elements.size()) * sizeof(V) + 1024 * (x.shapes.size() + y.shapes.size());
}

inline Packed<double> evaluate(const TensorFunction& function, const Packed<double>& x) {
  return pack(function(unpack(x)));
}
template <class T, std::size_t N, class Tag>
Packed<Dual<T, N, Tag>> evaluate(const TensorFunction& function, const Packed<Dual<T, N, Tag>>& x);

template <class V>
Packed<BasicReal<V>> evaluate(const TensorFunction& function, const Packed<BasicReal<V>>& x) {
  const Packed<V> at = x.map([](const BasicReal<V>& each) { return each.value(); });
  const std::size_t count = x.shapes.size();
  if constexpr (Active<V>) {
    const Packed<V> y = evaluate(function, at);
    const TensorFunction pulled_back = [function, count](const TensorVector& arguments) {
      const RecordedRun run(function, arguments, count);
      return run.pull_back(run.vector, run.is_nested);
    };
    const auto pull_back = [pulled_back, at, shapes = y.shapes](std::span<const V> upstream, std::span<V> gradient) {
      Packed<V> arguments = at;
      arguments.append({{upstream.begin(), upstream.end()}, shapes});
      std::ranges::copy(evaluate(pulled_back, arguments).elements, gradient.begin());
    };
    return {BasicTape<V>::external_call(x.elements, y.elements, pull_back, kept_bytes(at, y)), y.shapes};
  } else {
    // At first order the graph is kept, so the function runs once.
    const RecordedRun run(function, unpack(at), count);
    const Packed<V> y = pack(run.outputs);
    const auto pull_back = [run, shapes = y.shapes](std::span<const V> upstream, std::span<V> gradient) {
      const TensorVector found = run.pull_back(unpack({{upstream.begin(), upstream.end()}, shapes}), false);
      std::ranges::copy(pack(found).elements, gradient.begin());
    };
    return {BasicTape<V>::external_call(x.elements, y.elements, pull_back, kept_bytes(at, y)), y.shapes};
  }
}

template <class T, std::size_t N, class Tag>
Packed<Dual<T, N, Tag>> evaluate(const TensorFunction& function, const Packed<Dual<T, N, Tag>>& x) {
  using Number = Dual<T, N, Tag>;
  const Packed<T> at = x.map([](const Number& each) { return each.value(); });
  const Packed<T> y = evaluate(function, at);
  const TensorFunction pushed_forward = [function, count = x.shapes.size()](const TensorVector& arguments) {
    return RecordedRun(function, arguments, count).push_forward();
  };
  std::vector<typename Number::Tangents> tangents(y.elements.size());
  for (std::size_t direction = 0; direction < N; ++direction) {
    const Packed<T> along = x.map([&](const Number& each) { return each.tangent(direction); });
    if (std::ranges::all_of(along.elements, [](const T& each) { return is_zero(each); })) continue;
    Packed<T> arguments = at;
    arguments.append(along);
    const Packed<T> product = evaluate(pushed_forward, arguments);
    for (std::size_t i = 0; i < tangents.size(); ++i) tangents[i][direction] = product.elements[i];
  }
  Packed<Number> result{{}, y.shapes};
  for (std::size_t i = 0; i < tangents.size(); ++i) result.elements.emplace_back(y.elements[i], tangents[i]);
  Perturbation::pass_on(x.elements, result.elements);
  return result;
}

}  // namespace backplane::ad::detail
