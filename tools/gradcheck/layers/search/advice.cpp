#include "search/advice.hpp"

#include <algorithm>

namespace backplane::gradcheck {
namespace {

constexpr std::string_view constraining_hints =
    "A hint can state a range, a kind (such as increasing or spd), values, above or csr, and can name examples or a "
    "generator.";

std::string_view example_hint(const bp_parameter& parameter) {
  switch (parameter.kind) {
    case BP_KIND_TENSOR:
      if (parameter.differentiable != 0) return R"({ shape = "m n", range = [-inf, inf] })";
      return parameter.dtypes == BP_BOOL ? R"({ shape = "m n", dtype = "bool" })"
                                         : R"({ shape = "m", dtype = "int64", range = [0, "n"] })";
    case BP_KIND_TENSOR_LIST:
      return R"(["m n", "k n"])";
    case BP_KIND_FLOAT:
      return "[0.5, 2]";
    case BP_KIND_BOOL:
      return "[false, true]";
    case BP_KIND_STRING:
      return R"(["one", "another"])";
    default:
      return parameter.kind == BP_KIND_INT ? "[0, 1]" : "[[0], [0, 1]]";
  }
}

std::string hint_to_write(Operator op) {
  std::string text = message("[[check]]\noperators = [\"", report_name(op), "\"]");
  for (const bp_parameter* parameter : op.parameters())
    text += message("\nargs.", parameter->name, " = ", example_hint(*parameter));
  return text;
}

/// Then the caller gave a function, and wrote no signature.
bool is_closure(Operator op) { return std::string_view(op.info().library).empty(); }

bool is_plain_tensor(const bp_parameter& parameter) {
  return detail::is_tensor_kind(parameter.kind) && parameter.dtypes == 0;
}

/// The dtype that a tensor seems meant to have, if that is not floating: the one in its hint, or the one that its name
/// suggests. No trial can find this out, since the core converts a plain Tensor before the forward sees it.
std::optional<DType> intended_dtype(const bp_parameter& parameter, const ArgumentHint& hint) {
  constexpr std::array<std::string_view, 5> index_names{"index", "indices", "idx", "ids", "labels"};
  if (!hint.tensors.empty() && hint.tensors.front().dtype) return hint.tensors.front().dtype;
  const std::string_view name = parameter.name;
  if (std::ranges::count(index_names, name) > 0) return int64;
  return name == "mask" ? std::optional(boolean) : std::nullopt;
}

std::string remedy_for(Operator op, const Domain& domain, bool refused, bool has_hints) {
  constexpr std::string_view conversion =
      "A plain Tensor is converted to the dtype of the others, whatever a hint says";
  int plain_tensors = 0;
  for (std::size_t i = 0; i < domain.args.size() && refused && !is_closure(op); ++i) {
    const bp_parameter& parameter = *op.parameters()[i];
    if (!is_plain_tensor(parameter)) continue;
    ++plain_tensors;
    if (const std::optional<DType> dtype = intended_dtype(parameter, domain.args[i])) {
      return message(conversion, ": if ", parameter.name, " holds ", *dtype, ", write Tensor<", *dtype,
                     "> in the signature. Otherwise describe the arguments in the manifest.");
    }
  }
  const std::string caveat =
      plain_tensors > 1
          ? message(conversion, ": write Tensor<int64> or Tensor<bool> in the signature for one that holds those. ")
          : "";
  if (has_hints) return caveat + "Compare the hint with what the forward requires. " + std::string(constraining_hints);
  return caveat + "Describe the arguments in the manifest:\n" + hint_to_write(op);
}

std::string in_brackets(const std::optional<SkipReason>& reason) { return reason ? " (" + reason->text + ')' : ""; }

}  // namespace

std::string advice_without_input(Operator op, const Domain& domain, const std::optional<SkipReason>& first_skip,
                                 bool has_hints, std::string_view where) {
  return message("No valid input was found", where, in_brackets(first_skip), ". ",
                 remedy_for(op, domain, first_skip && first_skip->kind == SkipReason::Kind::refused, has_hints));
}

std::string advice_without_dtype(DType dtype, const std::optional<SkipReason>& first_skip) {
  return message(
      "It declares ", dtype, ", but no ", dtype, " call could be checked", in_brackets(first_skip),
      ". Declare only the dtypes that it takes, in traits.dtypes (in C, the definition's dtypes): others are "
      "then converted or refused for it.");
}

std::string advice_on_thin_coverage(const std::string& gap, const std::optional<SkipReason>& first_skip,
                                    bool by_value) {
  if (!by_value)
    return message(gap, in_brackets(first_skip),
                   ". If it takes no larger size, say so with max_size or a fixed shape in a hint.");
  return message(gap, in_brackets(first_skip), ". Most of the values that were drawn lie outside its domain. ",
                 constraining_hints);
}

std::string advice_on_randomness(bool has_own_stream) {
  if (has_own_stream) {
    return "The forward gives different results for the same inputs, so it has no differences to compare. Only the "
           "default random streams are pinned: have it draw on one of those, or seed its own at each call.";
  }
  return "The forward gives different results for the same inputs, so it has no differences to compare. Have it draw "
         "on "
         "backplane's random stream, which is pinned, or take a seed as an argument and list some in a hint.";
}

}  // namespace backplane::gradcheck
