#include <backplane/graph_text.hpp>

#include "graph_text/recorded_graph.hpp"

namespace backplane {
namespace {

std::string dot_string(const std::string& text) {
  std::string quoted = "\"";
  for (const char c : text)
    quoted += c == '\n' ? "\\n" : c == '"' || c == '\\' ? std::string{'\\', c} : std::string(1, c);
  return quoted + '"';
}

}  // namespace

std::string graphviz(const Tensor& result) {
  const recorded::Graph graph = recorded::graph_of(result);
  std::vector<std::string> leaf_labels(graph.nodes.size());
  std::string edges;
  int64_t constants = 0;
  const auto connect = [&](const recorded::Input& input, const std::string& to) {
    if (input.node < 0) {
      edges += message("  c", ++constants, " [shape=plain, label=", dot_string(input.constant), "];\n  c", constants,
                       " -> ", to, " [style=dashed];\n");
      return;
    }
    const recorded::Node& source = graph.nodes[input.node];
    if (source.op.empty()) leaf_labels[input.node] = input.name;
    std::string label = source.has_several_outputs ? message('[', input.output, "] ") : "";
    if (!source.op.empty() && !input.name.empty() && to != "result") label += input.name + ' ';
    edges += message("  n", input.node, " -> ", to, " [label=", dot_string(label + input.layout), "];\n");
  };
  std::vector<std::string> labels;
  for (const recorded::Node& node : graph.nodes) {
    std::string label = node.op;
    for (const recorded::Parameter& parameter : node.parameters) {
      if (!parameter.setting.empty()) label += '\n' + parameter.setting;
      for (const recorded::Input& input : parameter.inputs) connect(input, message('n', labels.size()));
    }
    labels.push_back(label);
  }
  connect(graph.result, "result");

  std::string dot = "digraph {\n  node [shape=box];\n  edge [fontsize=10];\n";
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const bool is_leaf = labels[i].empty();
    dot += message("  n", i, is_leaf ? " [shape=ellipse, label=" : " [label=",
                   dot_string(!is_leaf                 ? labels[i]
                              : leaf_labels[i].empty() ? "leaf"
                                                       : leaf_labels[i]),
                   "];\n");
  }
  return dot +
         message("  result [shape=plain, label=", dot_string(graph.result.name.empty() ? "result" : graph.result.name),
                 "];\n", edges, "}\n");
}

}  // namespace backplane
