// A result's recorded graph, for people. Tensors appear by their names: see Tensor::named.
#pragma once

#include <backplane/tensor.hpp>
#include <string>

#pragma GCC visibility push(default)
namespace backplane {

/// The expression that made a result: "sum(w * x + 2)". A part that is used twice, is named or is long gets a line of
/// its own before that. What needs no gradient was not recorded, and shows as its name, its value or its shape.
std::string expression(const Tensor& result);

/// The same graph in Graphviz's DOT language.
std::string graphviz(const Tensor& result);

}  // namespace backplane
#pragma GCC visibility pop
