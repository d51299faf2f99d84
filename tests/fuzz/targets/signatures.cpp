// A signature that is accepted reads the same when it is written out again.
#include <backplane/dtype.hpp>

#include "fuzz/target.hpp"
#include "signature/signature.hpp"

namespace backplane::fuzz {
namespace {

std::string default_text(const internal::Default& value) {
  const auto spell = []<class T>(const T& held) -> std::string {
    if constexpr (std::is_same_v<T, internal::NoDefault>) {
      return "";
    } else if constexpr (std::is_same_v<T, std::monostate>) {
      return "=None";
    } else if constexpr (std::is_same_v<T, std::string>) {
      const char quote = mentions(held, "'") ? '"' : '\'';
      return message('=', quote, held, quote);
    } else {
      return message('=', held);
    }
  };
  return std::visit(spell, value);
}

std::string parameters_text(const std::vector<internal::Parameter>& parameters) {
  std::string text;
  for (const internal::Parameter& parameter : parameters) {
    std::string dtypes;
    for (const DType dtype : {boolean, int64, float32, float64}) {
      if (DTypes(parameter.dtypes).contains(dtype)) dtypes += message(dtypes.empty() ? '<' : '|', dtype);
    }
    std::string type(internal::kind_name(parameter.kind));
    if (parameter.or_string) type += "|str";
    if (!dtypes.empty()) type.insert(std::string_view("Tensor").size(), dtypes + '>');
    text += message(text.empty() ? "" : ", ", parameter.constant ? "const " : "", type, parameter.optional ? "? " : " ",
                    parameter.name, default_text(parameter.default_value));
  }
  return text;
}

std::string signature_text(const internal::Signature& signature) {
  const std::string results = parameters_text(signature.results);
  return message(signature.name, '(', parameters_text(signature.parameters), ") -> ",
                 signature.results.size() > 1 ? message('(', results, ')') : results);
}

bool run_signature(std::string_view input) {
  // A plugin gives it as a C string.
  input = input.substr(0, input.find('\0'));
  internal::Signature signature;
  if (const std::optional<std::string> refusal = refusal_of([&] { signature = internal::parse_signature(input); })) {
    expect(refusal->starts_with("bad signature") && mentions(*refusal, " at column "), "no place is given: ", *refusal);
    return false;
  }
  const std::string text = signature_text(signature);
  const internal::Signature again = internal::parse_signature(text);
  // An override must repeat the signature, so that has to equal itself.
  expect(again == signature, "it changes when it is written as ", text);
  return true;
}

std::vector<std::string> signature_seeds() {
  return {"f() -> Tensor", "my.swish(Tensor x, float beta=1e-5, bool b=True, str s='a', str t=\"b\") -> const Tensor",
          "g(Tensor<int64|bool>[] all, Tensor? bias=None, int? k=-1) -> Tensor[]",
          "h(int[]? dim=None, int[] stride=[1,1], float[] w=[0.5, nan]) -> (Tensor values, const Tensor<int64> at)"};
}

}  // namespace

const Target signatures{"signatures", run_signature, signature_seeds};

}  // namespace backplane::fuzz
