#include <backplane/graph_text.hpp>
#include <map>
#include <set>

#include "graph_text/recorded_graph.hpp"

namespace backplane {
namespace {

constexpr std::size_t max_inline_length = 60;

/// Of an expression's outermost operator, lowest first.
enum class Precedence { sum, product, sign, atom };

struct Text {
  std::string text;
  Precedence precedence = Precedence::atom;

  std::string parenthesized_below(Precedence needed) const { return precedence < needed ? '(' + text + ')' : text; }
};

class ExpressionWriter {
 public:
  explicit ExpressionWriter(const recorded::Graph& graph)
      : graph_(graph), uses_(graph.nodes.size()), names_(graph.nodes.size()), texts_(graph.nodes.size()) {
    for (const recorded::Node& node : graph.nodes) {
      for (const recorded::Parameter& parameter : node.parameters) {
        for (const recorded::Input& input : parameter.inputs) count_use(input);
      }
    }
  }

  std::string write() {
    std::string lines;
    for (std::size_t i = 0; i < graph_.nodes.size(); ++i) {
      const recorded::Node& node = graph_.nodes[i];
      if (node.op.empty()) {
        texts_[i].text = names_[i].empty() ? fresh_name("leaf") : names_[i];
        continue;
      }
      texts_[i] = text_of(node);
      const bool is_last = i + 1 == graph_.nodes.size();
      if (is_last || (uses_[i] == 1 && names_[i].empty() && texts_[i].text.size() <= max_inline_length)) continue;
      const std::string name = names_[i].empty() ? fresh_name("t") : names_[i];
      lines += name + " = " + std::exchange(texts_[i], {name}).text + '\n';
    }
    const recorded::Input& result = graph_.result;
    if (result.node < 0 || graph_.nodes.back().op.empty())
      return result.name.empty() ? text_of(result).text : result.name;
    return lines + (result.name.empty() ? "" : result.name + " = ") + text_of(result).text;
  }

 private:
  void count_use(const recorded::Input& input) {
    taken_.insert(input.name);
    if (input.node < 0) return;
    ++uses_[input.node];
    if (!input.name.empty() && !graph_.nodes[input.node].has_several_outputs) names_[input.node] = input.name;
  }

  std::string fresh_name(const std::string& stem) {
    std::string name;
    while (name.empty() || taken_.contains(name)) name = message(stem, ++counters_[stem]);
    return name;
  }

  Text text_of(const recorded::Input& input) const {
    if (input.node < 0) return {input.constant, input.constant.starts_with('-') ? Precedence::sign : Precedence::atom};
    const Text& made = texts_[input.node];
    return graph_.nodes[input.node].has_several_outputs ? Text{message(made.text, '[', input.output, ']')} : made;
  }

  Text text_of(const recorded::Node& node) const {
    struct Infix {
      std::string_view op;
      const char* symbol;
      Precedence precedence;
    };
    static constexpr auto infix = std::to_array<Infix>({{"add", " + ", Precedence::sum},
                                                        {"sub", " - ", Precedence::sum},
                                                        {"mul", " * ", Precedence::product},
                                                        {"div", " / ", Precedence::product}});
    std::vector<Text> parts;
    for (const recorded::Parameter& parameter : node.parameters) {
      std::vector<std::string> items;
      items.reserve(parameter.inputs.size());
      for (const recorded::Input& input : parameter.inputs) items.push_back(text_of(input).text);
      parts.push_back(parameter.is_list ? Text{message(items)}
                      : items.empty()   ? Text{parameter.setting}
                                        : text_of(parameter.inputs[0]));
      parts.back().text.insert(0, parameter.label);
    }
    if (const auto* found = std::ranges::find(infix, node.op, &Infix::op); found != infix.end() && parts.size() == 2) {
      const auto [op, symbol, precedence] = *found;
      // Floating-point arithmetic is not associative, so a right operand of equal precedence keeps its brackets.
      return {parts[0].parenthesized_below(precedence) + symbol +
                  parts[1].parenthesized_below(precedence == Precedence::sum ? Precedence::product : Precedence::sign),
              precedence};
    }
    if (node.op == "neg" && parts.size() == 1)
      return {'-' + parts[0].parenthesized_below(Precedence::atom), Precedence::sign};
    std::string call = node.op + '(';
    for (const Text& part : parts) call += (&part == parts.data() ? "" : ", ") + part.text;
    return {call + ')'};
  }

  const recorded::Graph& graph_;
  std::vector<int64_t> uses_;
  std::vector<std::string> names_;
  std::vector<Text> texts_;
  std::set<std::string> taken_;
  std::map<std::string, int64_t> counters_;
};

}  // namespace

std::string expression(const Tensor& result) { return ExpressionWriter(recorded::graph_of(result)).write(); }

}  // namespace backplane
