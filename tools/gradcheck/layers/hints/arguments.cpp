#include "hints/arguments.hpp"

#include <algorithm>
#include <iterator>
#include <sstream>

namespace backplane::gradcheck {
namespace {

double real_number(const Quantity& given, const HintPath& path) {
  if (std::holds_alternative<std::string>(given)) refuse_hint(path, "expected a number");
  return std::holds_alternative<double>(given) ? std::get<double>(given)
                                               : static_cast<double>(std::get<int64_t>(given));
}

std::optional<DType> dtype_of(const bp_parameter& parameter, std::optional<DType> given, const HintPath& path) {
  if (!given) return usual_dtype(parameter);
  if (*given != int64 && *given != boolean) {
    refuse_hint(path, R"(dtype must be "int64" or "bool"; floating tensors are tried in each dtype that the operator )",
                "declares");
  }
  const DTypes declared(parameter.dtypes);
  if (declared.bits != 0 && !declared.contains(*given)) refuse_hint(path, parameter.name, " must be ", declared);
  return given;
}

std::array<bool, 2> closed_ends(const std::string& closed, const TensorHint& hint, const HintPath& path) {
  if (closed != "both" && closed != "low" && closed != "high")
    refuse_hint(path, R"(closed must be "both", "low" or "high")");
  if (!hint.range) refuse_hint(path, "closed needs the range of a floating tensor");
  const std::array ends{closed != "high" && std::isfinite(hint.range->low),
                        closed != "low" && std::isfinite(hint.range->high)};
  if (!ends[0] && !ends[1]) refuse_hint(path, "only a finite end of a range can be closed");
  return ends;
}

Structure structure_of(const std::string& kind, const TensorHint& hint, const HintPath& path) {
  const std::vector<std::string_view> known(structure_names.begin() + 1, structure_names.end());
  const auto found = std::ranges::find(known, kind);
  if (found == known.end()) refuse_hint(path, "unknown kind \"", kind, "\"; it may be one of ", known);
  const auto structure = static_cast<Structure>(found - known.begin() + 1);
  if (structure != Structure::increasing && hint.dtype) refuse_hint(path, "only a floating tensor has the kind ", kind);
  if (hint.dtype == boolean) refuse_hint(path, "a bool tensor has no kind");
  if (structure == Structure::increasing && hint.shape && hint.shape->text().empty())
    refuse_hint(path, "an increasing tensor needs at least one dim");
  return structure;
}

void require_valid_set(const InputHint& given, std::optional<DType> dtype, const HintPath& path) {
  if (!given.range.empty() || !given.kind.empty() || !given.above.empty() || given.csr)
    refuse_hint(path, "values gives every element, so it cannot stand with range, kind, above or csr");
  for (std::size_t i = 0; i < given.values.size(); ++i) {
    const double value = given.values[i];
    if (std::isnan(value)) refuse_hint(path / i, "a value cannot be NaN");
    if (dtype == boolean && value != 0 && value != 1) refuse_hint(path / i, "a bool tensor holds only 0 and 1");
    if (dtype == int64 && (value != std::trunc(value) || std::abs(value) >= 0x1p53))
      refuse_hint(path / i, "the values of an int64 tensor must be integers below 2^53");
  }
}

void require_valid_at(const InputHint& given, std::optional<DType> dtype, const HintPath& path) {
  if (dtype) refuse_hint(path, "only a floating tensor is checked at one value");
  if (!std::isfinite(*given.at)) refuse_hint(path, "at must be a finite number");
  if (!given.range.empty() || !given.kind.empty() || !given.values.empty() || given.constant || !given.above.empty() ||
      given.csr)
    refuse_hint(path, "at gives every element, so it cannot stand with range, kind, values, constant, above or csr");
}

void require_sparse_matrix(const TensorHint& hint, const HintPath& path) {
  using enum Structure;
  if (hint.dtype) refuse_hint(path / "csr", "csr belongs to the floating tensor that holds the matrix's values");
  if (!hint.above.empty()) refuse_hint(path / "above", "above cannot stand with csr");
  if (hint.structure == separated || hint.structure == simplex || hint.structure == increasing)
    refuse_hint(path / "kind", "the kind of a CSR matrix may be diagonally_dominant, full_rank, spd or symmetric");
  if (!hint.shape) return;
  std::istringstream text(hint.shape->text());
  const std::vector<std::string> dims{std::istream_iterator<std::string>(text), {}};
  if (dims.size() != 2 || !hint.shape->variadic_names().empty() || hint.shape->text().find('#') != std::string::npos)
    refuse_hint(path / "shape", R"(with csr, shape is that of the matrix, such as "m n")");
  if ((hint.structure == spd || hint.structure == symmetric) && dims[0] != dims[1])
    refuse_hint(path / "shape", R"(a symmetric matrix is square, such as "n n")");
}

}  // namespace

std::optional<DType> usual_dtype(const bp_parameter& parameter) {
  if (parameter.differentiable != 0) return std::nullopt;
  return parameter.dtypes == BP_BOOL ? boolean : int64;
}

SizeExpression ArgumentReader::integer(const Quantity& given, const HintPath& path) {
  if (const auto* number = std::get_if<int64_t>(&given)) return SizeExpression::constant(*number);
  if (std::holds_alternative<double>(given)) refuse_hint(path, "expected an integer, or a dim's name in quotes");
  SizeExpression expression = within_hint(path, [&] { return SizeExpression::parse(std::get<std::string>(given)); });
  for (const std::string& name : expression.names()) used_names_.emplace_back(name, path);
  return expression;
}

void ArgumentReader::read_range(const std::vector<Quantity>& range, const HintPath& path, TensorHint& hint) {
  if (range.size() != 2) refuse_hint(path, "range must be [low, high]");
  if (hint.dtype == boolean) refuse_hint(path, "a bool tensor has no range");
  if (hint.dtype == int64) {
    hint.integer_range = std::pair{integer(range[0], path / 0), integer(range[1], path / 1)};
    if (!std::holds_alternative<int64_t>(range[0]) || !std::holds_alternative<int64_t>(range[1])) return;
  }
  const Range ends{real_number(range[0], path / 0), real_number(range[1], path / 1)};
  if (!(ends.low < ends.high)) refuse_hint(path, "the range [", ends.low, ", ", ends.high, "] is empty");
  if (!hint.dtype) hint.range = ends;
}

TensorHint ArgumentReader::tensor(const bp_parameter& parameter, const InputHint& given, const HintPath& path) {
  TensorHint hint;
  hint.dtype = dtype_of(parameter, given.dtype, path / "dtype");
  if (given.shape) {
    hint.shape = within_hint(path / "shape", [&] { return ShapePattern::parse(*given.shape); });
    for (const std::string& name : hint.shape->names()) dim_names_.insert(name);
  }
  if (!given.range.empty()) read_range(given.range, path / "range", hint);
  if (!given.closed.empty()) hint.closed = closed_ends(given.closed, hint, path / "closed");
  if (!given.kind.empty()) hint.structure = structure_of(given.kind, hint, path / "kind");
  if (!given.values.empty()) require_valid_set(given, hint.dtype, path / "values");
  hint.values = given.values;
  if (given.constant && hint.dtype) refuse_hint(path / "constant", "only a floating tensor can be held constant");
  hint.is_constant = given.constant;
  hint.above = given.above;
  if (given.at) require_valid_at(given, hint.dtype, path / "at");
  hint.at = given.at;
  if (given.csr) {
    hint.csr = CsrIndices{given.csr->row_pointers, given.csr->columns};
    require_sparse_matrix(hint, path);
  }
  return hint;
}

Setting ArgumentReader::setting(const bp_parameter& parameter, const SettingHint& given, const HintPath& path) {
  if (std::holds_alternative<std::monostate>(given)) {
    if (parameter.optional == 0) refuse_hint(path, parameter.name, " does not take None");
    return {std::monostate{}};
  }
  if (parameter.kind == BP_KIND_BOOL) {
    if (!std::holds_alternative<bool>(given)) refuse_hint(path, "expected true or false");
    return {std::get<bool>(given)};
  }
  if (parameter.kind == BP_KIND_STRING ||
      (also_takes_string(parameter) && std::holds_alternative<std::string>(given))) {
    if (!std::holds_alternative<std::string>(given)) refuse_hint(path, "expected a string");
    return {std::get<std::string>(given)};
  }
  const auto* list = std::get_if<std::vector<Quantity>>(&given);
  if (parameter.kind == BP_KIND_FLOAT_LIST) {
    if (list == nullptr) refuse_hint(path, "expected a list of numbers");
    std::vector<double> reals;
    for (const Quantity& item : *list)
      reals.push_back(real_number(item, path / reals.size()));  // NOLINT(*-inefficient-vector-operation)
    return {reals};
  }
  if (parameter.kind == BP_KIND_INT_LIST && list != nullptr) {
    Setting integers{std::vector<int64_t>{}};
    for (const Quantity& item : *list) integers.integers.push_back(integer(item, path / integers.integers.size()));
    return integers;
  }
  const auto as_quantity = [&]<class T>(const T& held) -> Quantity {
    if constexpr (std::is_same_v<T, int64_t> || std::is_same_v<T, double> || std::is_same_v<T, std::string>)
      return held;
    refuse_hint(
        path, parameter.kind == BP_KIND_FLOAT ? "expected a number" : "expected an integer, or a dim's name in quotes");
  };
  const Quantity quantity = std::visit(as_quantity, given);
  if (parameter.kind == BP_KIND_FLOAT) return {real_number(quantity, path)};
  return {int64_t{}, {integer(quantity, path)}};
}

void ArgumentReader::require_known_dims() const {
  for (const auto& [name, path] : used_names_) {
    if (!dim_names_.contains(name))
      refuse_hint(path, '"', name, "\" is not the name of a dim in any shape of this check");
  }
}

}  // namespace backplane::gradcheck
