// A set of valid calls of an operator: one [[check]] of a manifest, or what was inferred without one.
#pragma once

#include "calls/call.hpp"
#include "calls/shape_pattern.hpp"

namespace backplane::gradcheck {

struct TensorHint {
  std::optional<ShapePattern> shape;
  /// For a floating tensor.
  std::optional<Range> range;
  /// For an int64 tensor: low <= i < high.
  std::optional<std::pair<SizeExpression, SizeExpression>> integer_range;
  /// None for a floating tensor, which is tried in each dtype.
  std::optional<DType> dtype;
  Structure structure = Structure::none;
  /// As in Constraint. The tensors that `above` and `csr` name are other arguments of the same domain.
  std::array<bool, 2> closed{};
  bool is_constant = false;
  std::string above{};
  /// If set, `shape` is that of the matrix, and not of the vector of its values.
  std::optional<CsrIndices> csr{};
  /// Set for the two tensors that another's `csr` names. They need nothing else but the dtype int64, and any shape.
  bool is_csr_index = false;
  /// If not empty, each element is one of these. A floating tensor is then held constant.
  Vector values{};
  /// If defined, the tensor is always this one, in the dtype of the case if it is floating.
  Tensor fixed{};
  /// If set, every element is this, and the gradient is checked only there.
  std::optional<double> at{};

  /// Whether only a range could still be said of it.
  bool has_open_range() const {
    return !dtype && !range && structure == Structure::none && values.empty() && !fixed.defined() && !at;
  }
  Constraint constraint() const;
};

/// A value for an argument that is not a tensor. An int or an int[] may depend on the sizes.
struct Setting {
  Value value;
  std::vector<SizeExpression> integers{};
};

struct ArgumentHint {
  /// One for a Tensor, and one for each item of a Tensor[]. None leaves a `Tensor?` out.
  std::vector<TensorHint> tensors;
  /// None leaves the argument to its default.
  std::vector<Setting> settings;
};

struct Domain {
  /// One for each parameter.
  std::vector<ArgumentHint> args;
  /// A reason not to check the operator; else empty.
  std::string skip;
  bool allows_empty = false;
  int64_t max_size = INT64_MAX;
  int max_order = 2;
  /// Those of the operator's dtypes to try.
  DTypes dtypes = gradient_dtypes;
  FunctionTraits traits{};
  /// An operator with the same parameters, which returns a valid tensor for each of the drawn ones. If it has a
  /// gradient, the two are checked together: see Call.
  std::optional<Operator> generator{};
  /// If set, cases are drawn around this call, and `args` only constrains their values.
  std::shared_ptr<const Call> example{};
  /// Inference has found that the forward takes only some sizes for the names.
  bool takes_few_sizes = false;
  /// What was assumed in making it, for the report.
  std::vector<std::string> notes{};
};

/// The dtypes of its cases, out of `possible`. Complex numbers have no order, and most kinds of matrix are real.
DTypes dtypes_to_try(const Domain& domain, DTypes possible);

/// Gives a call that was not drawn, such as a reference case, the constraints and traits of a domain.
void apply_domain(Call& call, const Domain& domain);

/// Applies the first domain whose constraints the call keeps, so that no step leaves it.
void apply_first_fitting_domain(Call& call, const std::vector<Domain>& domains);

}  // namespace backplane::gradcheck
