#include "search/advice.hpp"

#include <algorithm>

namespace backplane::gradcheck {
namespace {

constexpr std::string_view declare_dtypes =
    "Declare only the dtypes that it takes, in traits.dtypes (in C, the definition's dtypes): others are then "
    "converted or refused for it.";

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
  std::string text = message("[[check]]\noperators = [\"", op.name(), "\"]");
  for (const bp_parameter* parameter : op.parameters())
    text += message("\nargs.", parameter->name, " = ", example_hint(*parameter));
  return text;
}

/// Whether the error is that of reading a tensor's elements as this dtype, which they are not.
bool reads_as(const std::string& obstacle, DType dtype) {
  return obstacle.find(message("were asked for as ", dtype)) != std::string::npos;
}

std::string remedy_for(Operator op, const std::string& obstacle) {
  const bool has_plain_tensor = std::ranges::any_of(op.parameters(), [](const bp_parameter* parameter) {
    return detail::is_tensor_kind(parameter->kind) && parameter->dtypes == 0;
  });
  for (const DType dtype : {int64, boolean}) {
    if (!has_plain_tensor || !reads_as(obstacle, dtype) || obstacle.find("they are float") == std::string::npos)
      continue;
    return message("A plain Tensor is converted to the dtype of the others, whatever a hint says: write Tensor<", dtype,
                   "> in the signature for one that holds ", dtype, '.');
  }
  if (reads_as(obstacle, float32) && DTypes(op.info().dtypes).contains(float64)) return std::string(declare_dtypes);
  return "Describe the arguments in the manifest:\n" + hint_to_write(op);
}

}  // namespace

std::string advice_without_input(Operator op, const std::string& obstacle, std::string_view where) {
  return message("No valid input was found", where, obstacle.empty() ? "" : " (" + obstacle + ')', ". ",
                 remedy_for(op, obstacle));
}

std::string advice_without_dtype(DType dtype, const std::string& obstacle) {
  return message("It declares ", dtype, ", but no ", dtype, " call could be checked (", obstacle, "). ",
                 declare_dtypes);
}

}  // namespace backplane::gradcheck
