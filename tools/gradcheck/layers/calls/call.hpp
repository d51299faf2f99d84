// One call of a registered operator, with all its arguments.
#pragma once

#include <map>
#include <variant>

#include "calls/constraint.hpp"

namespace backplane::gradcheck {

/// std::monostate is None.
using Value = std::variant<std::monostate, Tensor, std::vector<Tensor>, bool, int64_t, double, std::string,
                           std::vector<int64_t>, std::vector<double>>;

struct Call {
  explicit Call(Operator callee) : op(callee), args(callee.parameters().size()) {}

  Operator op;
  /// One for each parameter; none takes the default.
  std::vector<std::optional<Value>> args;
  /// By the name of the input. One that is absent may have any values.
  std::map<std::string, Constraint> constraints;
  /// If set, the tensors are free inputs that this differentiable operator turns into those of `op`. The two are
  /// checked together, so that no step leaves the set that it generates.
  std::optional<Operator> generator;
  FunctionTraits traits;
  int max_order = 2;
};

/// One tensor among a call's arguments.
struct TensorSlot {
  std::size_t parameter;
  std::size_t item;
  /// Such as "x" or "tensors[1]".
  std::string name;
  Tensor* tensor;
};

/// The name in reports and saved cases: the bare one, unless that has yielded to another operator.
std::string report_name(Operator op);
/// Whether a name in a hint, bare or qualified, means this operator.
bool is_named(Operator op, std::string_view name);

/// Those in which a tensor parameter may arrive.
inline DTypes dtypes_of(Operator op, const bp_parameter& parameter) {
  return DTypes(parameter.dtypes != 0 ? parameter.dtypes : op.info().dtypes);
}
/// The dtypes of the cases that an operator can be checked in. In a real one, all differentiable parameters have that
/// dtype. In a complex one, at least one has, and the others are real.
DTypes checkable_dtypes(Operator op);

std::vector<TensorSlot> tensors_of(Call& call);
/// The same call with its floating and complex tensors in the precision of `dtype`.
Call converted(Call call, DType dtype);
bool has_complex_tensor(Call call);

std::vector<Tensor> run(const Call& call);
/// The call with the results of `generator` in place of its tensors.
Call generated(Call call, Operator generator);
/// The call as a function of its tensors.
Problem problem_of(Call call);

/// An argument as it is written in a message; empty for tensors.
std::string setting_text(const Value& value);

/// ", dim = 0, keepdim = true", for the arguments that are given and are not tensors.
std::string settings_text(const Call& call);

/// Every argument that is given, tensors first.
std::string call_text(const Call& call);

/// Is given the tensors of each forward before it runs, so that they can be recovered after a crash.
class CallRecorder {
 public:
  /// `call` is the same object for as long as only the tensors change.
  virtual void record(const std::shared_ptr<const Call>& call, std::span<const Tensor> tensors) = 0;

  static inline CallRecorder* current = nullptr;

 protected:
  ~CallRecorder() = default;
};

}  // namespace backplane::gradcheck
