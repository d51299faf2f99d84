// A *structure* is a tensor, a floating number, or any nesting of them in std::vector, array, tuple, pair, map and
// optional, and in structs with Fields. Its *leaves* are its floating tensors and numbers. Integers, enums, text,
// other tensors and Constants pass through unchanged.
#pragma once

#include <backplane/detail/traversal.hpp>
#include <backplane/named_tensor.hpp>

#pragma GCC visibility push(default)
namespace backplane::detail {

using Leaves = std::vector<Tensor>;

/// Each part's path and a description of it, for comparing two structures.
using Outline = std::vector<std::pair<std::string, std::string>>;

void require_same_outline(std::string_view who, std::string_view name, const Outline& outline,
                          std::string_view model_name, const Outline& model);
Tensor join_leaves(const Leaves& leaves);
Leaves split_like(const Leaves& leaves, const Tensor& vector);
/// Refuses a tensor that an enclosing transform is differentiating, whose derivative a number would lose.
double leaf_as_number(const Tensor& leaf);

}  // namespace backplane::detail
#pragma GCC visibility pop

namespace backplane {
namespace detail {

template <class To, class From>
To with_leaves(const From& like, const Leaves& leaves) {
  auto next_leaf = [at = leaves.begin()]<class T>(std::type_identity<T>) mutable -> T {
    if constexpr (std::floating_point<T>) {
      return static_cast<T>(leaf_as_number(*at++));
    } else {
      return *at++;
    }
  };
  return rebuild<To>(like, next_leaf);
}

struct LeafCollector {
  Leaves leaves;
  void leaf(const Path& /*path*/, const Tensor& tensor) { leaves.push_back(tensor); }
};

struct NamedLeafCollector {
  NamedTensors leaves;
  void leaf(const Path& path, const Tensor& tensor) { leaves.push_back({path.text(), tensor}); }
};

struct Outliner {
  Outline outline;
  void note(const Path& path, std::string what) { outline.emplace_back(path.text(), std::move(what)); }
  void leaf(const Path& path, const Tensor& tensor) { note(path, message("of shape ", tensor.shape())); }
};

template <class Visitor, class Structure>
Visitor walked(const Structure& structure) {
  Visitor visitor;
  walk(structure, visitor);
  return visitor;
}

template <class Structure, class Model>
void require_same_structure(std::string_view who, std::string_view name, const Structure& structure,
                            std::string_view model_name, const Model& model) {
  require_same_outline(who, name, walked<Outliner>(structure).outline, model_name, walked<Outliner>(model).outline);
}

}  // namespace detail

/// A number comes as a new tensor of rank 0.
template <class Structure>
std::vector<Tensor> leaves(const Structure& structure) {
  return detail::walked<detail::LeafCollector>(structure).leaves;
}

/// The leaves, with paths such as "layers.0.weight" for names.
template <class Structure>
NamedTensors named_leaves(const Structure& structure) {
  return detail::walked<detail::NamedLeafCollector>(structure).leaves;
}

/// All the leaves' elements as one vector, in their widest dtype. It is differentiable, as are the next two.
template <class Structure>
Tensor to_flat(const Structure& structure) {
  return detail::join_leaves(leaves(structure));
}

/// The reverse: a structure like `like`, whose elements come from `vector`.
template <class Structure>
detail::Plain<Structure> from_flat(const Structure& like, const Tensor& vector) {
  return detail::with_leaves<detail::Plain<Structure>>(like, detail::split_like(leaves(like), vector));
}

/// A structure like `first`, of function(a leaf of `first`, the same leaf of each of the others), all as tensors:
/// `map_leaves([](Tensor p, Tensor g) { return p - 0.1 * g; }, parameters, gradient)`.
template <class Function, class Structure, class... Others>
detail::Plain<Structure> map_leaves(Function&& function, const Structure& first, const Others&... others) {
  (detail::require_same_structure("map_leaves", "a later structure", others, "the first", first), ...);
  std::vector<Tensor> results = leaves(first);
  [&](const auto&... rest) {
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = function(results[i], rest[i]...);
  }(leaves(others)...);
  return detail::with_leaves<detail::Plain<Structure>>(first, results);
}

}  // namespace backplane
