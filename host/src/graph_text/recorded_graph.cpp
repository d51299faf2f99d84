#include "graph_text/recorded_graph.hpp"

#include <backplane/detail/adapter.hpp>

namespace backplane::recorded {
namespace {

std::string value_text(const bp_value& value) {
  switch (value.kind) {
    case BP_KIND_FLOAT:
      return message(value.as.real);
    case BP_KIND_INT:
      return message(value.as.integer);
    case BP_KIND_BOOL:
      return message(value.as.integer != 0);
    case BP_KIND_STRING:
      return message('"', std::string_view(value.as.string, value.count), '"');
    case BP_KIND_INT_LIST:
      return message(std::span(value.as.integers, value.count));
    case BP_KIND_FLOAT_LIST:
      return message(std::span(value.as.reals, value.count));
    default:
      return value.kind == BP_KIND_NONE ? "None" : "";
  }
}

Input input_of(const bp_graph_input& given) {
  const auto dtype = static_cast<DType>(given.layout.dtype);
  Input input{given.node, given.output, given.name, "", given.name};
  if (given.layout.dtype != 0)
    input.layout = message(dtype, Dims(given.layout.shape, static_cast<std::size_t>(given.layout.rank)));
  if (!input.name.empty()) return input;
  const std::string number = dtype == float32 ? message(static_cast<float>(given.value)) : message(given.value);
  input.constant = given.layout.rank == 0 && !is_complex(dtype) ? number : input.layout;
  return input;
}

Node node_of(const bp_graph_node& given) {
  if (given.op == nullptr) return {};
  std::span inputs(given.inputs, given.input_count);
  if (given.args == nullptr) {
    Node node{message(given.op->name, "_backward"), false, {}};
    for (const bp_graph_input* input : inputs) {
      if (input->node >= 0) node.parameters.push_back({"", false, {input_of(*input)}});
    }
    return node;
  }
  Node node{given.op->name, given.output_count > 1 || given.op->results[0]->kind == BP_KIND_TENSOR_LIST, {}};
  bool follows_a_gap = false;
  for (uint32_t i = 0; i < given.op->parameter_count; ++i) {
    const bp_parameter& declared = *given.op->parameters[i];
    Parameter parameter{"", declared.kind == BP_KIND_TENSOR_LIST, {}};
    if (detail::is_tensor_kind(declared.kind)) {
      const std::size_t count = parameter.is_list ? given.args[i].count : 1;
      for (const bp_graph_input* input : std::exchange(inputs, inputs.subspan(count)).first(count)) {
        if (input->layout.dtype != 0) parameter.inputs.push_back(input_of(*input));
      }
      if (follows_a_gap) parameter.label = message(declared.name, '=');
      follows_a_gap = follows_a_gap || parameter.inputs.empty();
    } else if (const std::string text = value_text(given.args[i]); text != value_text(declared.default_value)) {
      parameter.setting = message(declared.name, '=', text);
    }
    if (!parameter.inputs.empty() || !parameter.setting.empty()) node.parameters.push_back(std::move(parameter));
  }
  return node;
}

}  // namespace

Graph graph_of(const Tensor& result) {
  Graph graph;
  const std::string name = result.name();
  const bp_input layout{result.shape().data(), static_cast<int32_t>(result.rank()),
                        static_cast<bp_dtype>(result.dtype())};
  graph.result = input_of({sizeof(bp_graph_input), 0, -1, layout, name.c_str(),
                           result.rank() == 0 && !is_complex(result.dtype()) ? result.detach().item() : 0});
  const auto visit = [](void* user, const bp_graph_node* node) noexcept {
    return detail::guarded([&] {
      Graph& growing = *static_cast<Graph*>(user);
      growing.result.node = std::ssize(growing.nodes);
      growing.result.output = node->walked_output;
      growing.nodes.push_back(node_of(*node));
    });
  };
  detail::check(api().walk_graph(result.handle(), visit, &graph));
  return graph;
}

}  // namespace backplane::recorded
