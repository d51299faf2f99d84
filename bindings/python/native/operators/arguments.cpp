#include "operators/arguments.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

namespace nb = nanobind;

namespace backplane::python {
namespace {

template <class... Parts>
[[noreturn]] void refuse(Operator op, const Parts&... parts) {
  throw nb::type_error(message(op.name(), ": ", parts..., "; it is ", op.signature()).c_str());
}

bool is_number(nb::handle value) { return PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr()); }
bool is_sequence(nb::handle value) { return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()); }

class ArgumentReader {
 public:
  ArgumentReader(Operator op, const bp_parameter& parameter) : op_(op), parameter_(parameter) {}

  CallArgument read(nb::handle value, nb::list& inputs) const {
    if (value.is_none()) {
      if (parameter_.optional == 0) refuse(op_, parameter_.name, " must not be None");
      return NoArgument();
    }
    if (parameter_.kind == BP_KIND_TENSOR && !is_number(value)) {
      inputs.append(value);
      return InputArgument();
    }
    if (parameter_.kind == BP_KIND_INT_LIST && PyLong_CheckExact(value.ptr())) return std::vector{integer(value)};
    if (parameter_.kind != BP_KIND_TENSOR_LIST) return setting(value);
    if (!is_sequence(value)) refuse(op_, parameter_.name, " must be a list of arrays, but is ", type_of(value));
    inputs.extend(value);
    return InputListArgument{static_cast<int64_t>(nb::len(value))};
  }

 private:
  static std::string type_of(nb::handle value) { return nb::inst_name(value).c_str(); }

  CallArgument setting(nb::handle value) const {
    if (PyBool_Check(value.ptr())) return value.ptr() == Py_True;
    if (PyFloat_Check(value.ptr())) return nb::cast<double>(value);
    if (PyLong_Check(value.ptr())) return integer(value);
    if (PyUnicode_Check(value.ptr())) return nb::cast<std::string>(value);
    if (is_sequence(value) || PyRange_Check(value.ptr())) return numbers(value);
    // NumPy's values have no gradient to lose. Those of the frameworks may have.
    if (nb::hasattr(value, "__array_interface__") && !PyType_Check(value.ptr())) return setting(value.attr("tolist")());
    if (nb::hasattr(value, "shape")) {
      refuse(op_, parameter_.name, " is a setting, which can be neither traced nor differentiated, so it must be a ",
             "plain Python value, but is ", type_of(value));
    }
    if (PyIndex_Check(value.ptr())) return integer(nb::int_(value));
    if (!nb::hasattr(value, "__float__")) refuse(op_, parameter_.name, " cannot be ", type_of(value));
    return nb::cast<double>(nb::float_(value));
  }

  int64_t integer(nb::handle value) const {
    int overflow = 0;
    const int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
    require(overflow == 0, op_.name(), ": ", parameter_.name, " does not fit int64");
    return number;
  }

  CallArgument numbers(nb::handle items) const {
    std::vector<int64_t> integers;
    std::vector<double> reals;
    for (const nb::handle item : items) {
      const CallArgument number = setting(item);
      if (const auto* whole = std::get_if<int64_t>(&number)) {
        reals.push_back(static_cast<double>(integers.emplace_back(*whole)));
      } else if (const auto* real = std::get_if<double>(&number)) {
        reals.push_back(*real);
      } else {
        refuse(op_, parameter_.name, " cannot hold ", type_of(item));
      }
    }
    if (integers.size() == reals.size() && parameter_.kind != BP_KIND_FLOAT_LIST) return integers;
    return reals;
  }

  Operator op_;
  const bp_parameter& parameter_;
};

}  // namespace

OperatorCall bind_arguments(Operator op, const nb::tuple& positional, const nb::dict& named, nb::list& inputs) {
  const std::span<const bp_parameter* const> parameters = op.parameters();
  if (positional.size() > parameters.size())
    refuse(op, "takes ", parameters.size(), " arguments, but was given ", positional.size());
  std::vector<nb::handle> given(parameters.size());
  for (std::size_t i = 0; i < positional.size(); ++i) given[i] = positional[i];
  for (const auto [key, value] : named) {
    const auto name = nb::cast<std::string_view>(key);
    const auto found = std::ranges::find(parameters, name, &bp_parameter::name);
    if (found == parameters.end()) refuse(op, "has no argument \"", name, '"');
    if (std::exchange(given[found - parameters.begin()], value).is_valid()) refuse(op, name, " is given twice");
  }

  OperatorCall call{op, std::vector<CallArgument>(parameters.size())};
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const bp_value& fallback = parameters[i]->default_value;
    if (!given[i].is_valid() && fallback.kind == BP_KIND_DEFAULT) refuse(op, parameters[i]->name, " is missing");
    // Defaults are spelt out, so that one call has one text.
    const nb::object value = given[i].is_valid() ? nb::borrow(given[i]) : to_python(fallback);
    call.arguments[i] = ArgumentReader(op, *parameters[i]).read(value, inputs);
  }
  return call;
}

nb::object to_python(const bp_value& value) {
  switch (value.kind) {
    case BP_KIND_BOOL:
      return nb::bool_(value.as.integer != 0);
    case BP_KIND_INT:
      return nb::int_(value.as.integer);
    case BP_KIND_FLOAT:
      return nb::float_(value.as.real);
    case BP_KIND_STRING:
      return nb::str(value.as.string, value.count);
    case BP_KIND_INT_LIST:
      return nb::cast(std::vector(value.as.integers, value.as.integers + value.count));
    case BP_KIND_FLOAT_LIST:
      return nb::cast(std::vector(value.as.reals, value.as.reals + value.count));
    default:
      return nb::none();
  }
}

}  // namespace backplane::python
