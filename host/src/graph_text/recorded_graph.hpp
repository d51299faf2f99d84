// A copy of a result's graph, with the texts that both printers use.
#pragma once

#include <backplane/tensor.hpp>
#include <string>
#include <vector>

namespace backplane::recorded {

struct Input {
  /// A position among the nodes; -1 for an input that needs no gradient.
  int64_t node = -1;
  uint32_t output = 0;
  std::string name;
  /// Such as "float32[2, 3]".
  std::string layout;
  /// For a constant: its name, else its value if it is a number, else its layout.
  std::string constant;
};

struct Parameter {
  /// The text of an argument that is not a tensor, as in "dim=[0]".
  std::string setting;
  bool is_list = false;
  std::vector<Input> inputs;
  /// Such as "bias=", for a tensor that follows one that was left out.
  std::string label{};
};

struct Node {
  /// Empty for a leaf.
  std::string op;
  bool has_several_outputs = false;
  /// Without those that were left out or have their default.
  std::vector<Parameter> parameters;
};

struct Graph {
  /// Each comes after its inputs.
  std::vector<Node> nodes;
  Input result;
};

Graph graph_of(const Tensor& result);

}  // namespace backplane::recorded
