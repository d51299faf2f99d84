#include "formats/json.hpp"

#include <algorithm>

namespace backplane::gradcheck {
namespace {

std::string brief(const Json& json) {
  constexpr std::size_t longest = 60;
  const std::string text = json_line(json);
  return text.size() <= longest ? text : text.substr(0, longest) + "...";
}

int64_t integer_from_json(const Json& json) {
  // Some writers give every number a point. Beyond 2^53 such a number may have been rounded.
  if (json.is_number_float()) {
    const auto number = json.get<double>();
    if (std::abs(number) < 0x1p53 && number == std::trunc(number)) return static_cast<int64_t>(number);
  }
  if (!json.is_number_integer() || (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX))
    fail("expected an int64, but found ", brief(json));
  return json.get<int64_t>();
}

template <class T>
T element_from_json(const Json& json) {
  if constexpr (std::is_same_v<T, bool>) {
    if (json.is_boolean()) return json.get<bool>();
    if (json != 0 && json != 1) fail("expected true or false, but found ", brief(json));
    return json == 1;
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return integer_from_json(json);
  } else if constexpr (ComplexNumber<T>) {
    if (!json.is_array() || json.size() != 2) fail("expected [real, imaginary], but found ", brief(json));
    return {element_from_json<typename T::value_type>(json[0]), element_from_json<typename T::value_type>(json[1])};
  } else if constexpr (std::is_same_v<T, Tensor>) {
    return tensor_from_json(json);
  } else {
    return static_cast<T>(number_from_json(json));
  }
}

template <class T>
std::vector<T> list_from_json(const Json& json) {
  if (!json.is_array()) fail("expected a list, but found ", brief(json));
  std::vector<T> items;
  for (const Json& item : json) items.push_back(element_from_json<T>(item));
  return items;
}

/// A value of the wrong kind is passed on where it can be, so that a case can expect the operator to refuse it.
Value value_from_json(const Json& json, const bp_parameter& parameter) {
  const bp_kind kind = parameter.kind;
  if (json.is_null()) return std::monostate{};
  if (json.is_object()) return tensor_from_json(json);
  if (json.is_boolean()) return json.get<bool>();
  const bool spells_number = json == "nan" || json == "inf" || json == "-inf" || !also_takes_string(parameter);
  if (json.is_string() && (kind != BP_KIND_FLOAT || !spells_number)) return json.get<std::string>();
  if (!json.is_array()) {
    // An integer for a `float` stays one, since a double would round it. Only one beyond int64 is a float there.
    const bool beyond_int64 = json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX;
    const bool is_integer = json.is_number_integer() && (kind != BP_KIND_FLOAT || !beyond_int64);
    return is_integer ? Value(integer_from_json(json)) : Value(number_from_json(json));
  }
  if (kind == BP_KIND_TENSOR_LIST) return list_from_json<Tensor>(json);
  if (kind == BP_KIND_TENSOR && !std::ranges::all_of(json, &Json::is_number_integer)) return tensor_from_json(json);
  return kind == BP_KIND_FLOAT_LIST ? Value(list_from_json<double>(json)) : Value(list_from_json<int64_t>(json));
}

/// A complex value is a list too, but of numbers.
bool is_list(const Json& json, DType dtype) {
  return json.is_array() && (!is_complex(dtype) || json.empty() || json[0].is_array());
}

/// Appends the values of lists that nest as `shape` says, as tolist() writes them. `path` holds the indices so far.
void collect_nested(const Json& data, Dims shape, DType dtype, std::vector<std::size_t>& path,
                    std::vector<const Json*>& values) {
  const bool is_value = path.size() == shape.size();
  if (is_value ? is_list(data, dtype)
               : !is_list(data, dtype) || static_cast<int64_t>(data.size()) != shape[path.size()]) {
    std::string name = "data";
    for (const std::size_t index : path) name += message('[', index, ']');
    fail("the data does not nest as shape ", shape, " does: ", name, " must be ",
         is_value ? "one value" : message("a list of ", shape[path.size()]), ", but is ", brief(data));
  }
  if (is_value) return values.push_back(&data);
  for (std::size_t i = 0; i < data.size(); ++i) {
    path.push_back(i);
    collect_nested(data[i], shape, dtype, path, values);
    path.pop_back();
  }
}

/// In row-major order, from one flat list or from nested ones.
std::vector<const Json*> values_of(const Json& data, Dims shape, DType dtype) {
  std::vector<const Json*> values;
  if (is_list(data, dtype) && std::ranges::none_of(data, [&](const Json& item) { return is_list(item, dtype); })) {
    require(shape.product() == static_cast<int64_t>(data.size()), "shape ", shape, " does not hold ", data.size(),
            " values");
    for (const Json& value : data) values.push_back(&value);
  } else {
    std::vector<std::size_t> path;
    collect_nested(data, shape, dtype, path, values);
  }
  return values;
}

DType dtype_from_json(const Json& json) {
  // What str() gives for a dtype of PyTorch.
  constexpr std::string_view prefix = "torch.";
  const std::string name = json.is_string() ? json.get<std::string>() : "";
  const std::optional<DType> dtype = dtype_named(name.starts_with(prefix) ? name.substr(prefix.size()) : name);
  if (!dtype) fail("dtype must be ", known_dtypes, ", but is ", brief(json));
  return *dtype;
}

Json tensor_to_json(const Tensor& tensor) {
  Json data = Json::array();
  if (is_complex(tensor.dtype())) {
    for (const std::complex<double> each : tensor.to_vector<std::complex<double>>())
      data.push_back(Json::array({number_to_json(each.real()), number_to_json(each.imag())}));
  } else if (is_floating(tensor.dtype())) {
    for (const double each : tensor.to_vector()) data.push_back(number_to_json(each));
  } else {
    for (const int64_t each : tensor.to_vector<int64_t>())
      data.push_back(tensor.dtype() == boolean ? Json(each != 0) : Json(each));
  }
  return {{"dtype", std::string(dtype_name(tensor.dtype()))},
          {"shape", std::vector(tensor.shape().begin(), tensor.shape().end())},
          {"data", data}};
}

}  // namespace

Json number_to_json(double number) {
  if (std::isfinite(number)) return number;
  return std::isnan(number) ? "nan" : number > 0 ? "inf" : "-inf";
}

double number_from_json(const Json& json) {
  if (json.is_number()) return json.get<double>();
  if (json == "inf" || json == "-inf") return json == "inf" ? infinity : -infinity;
  if (json.is_null())
    fail(
        R"(expected a number, but found null, which some writers put for NaN and infinity alike; write "nan", "inf" or "-inf")");
  if (json != "nan") fail(R"(expected a number, "nan", "inf" or "-inf", but found )", brief(json));
  return not_a_number;
}

std::string json_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Tensor tensor_from_json(const Json& json) {
  for (const char* key : {"dtype", "shape", "data"}) {
    if (json.contains(key)) continue;
    fail(R"(expected a tensor, which is an object with "dtype", "shape" and "data", but found )",
         json.is_object() ? message("no \"", key, "\" in ") : "", brief(json));
  }
  const DType dtype = dtype_from_json(json["dtype"]);
  const std::vector<int64_t> shape = list_from_json<int64_t>(json["shape"]);
  if (shape.size() > BP_MAX_RANK)
    throw BeyondLimits{message("a tensor has at most ", BP_MAX_RANK, " dims, not ", shape.size())};
  const std::vector<const Json*> values = values_of(json["data"], shape, dtype);
  return dispatch_any(dtype, [&]<class T> {
    return detail::generate(shape,
                            [&](int64_t i) { return element_from_json<T>(*values[static_cast<std::size_t>(i)]); });
  });
}

Tensor tensor_from_json(const Json& json, const std::string& member) {
  try {
    return tensor_from_json(json);
  } catch (const Error& error) {
    fail(error.kind(), member, ": ", error.what());
  }
}

Call call_from_json(Operator op, const Json& args) {
  Call call(op);
  for (const auto& [name, json] : args.items()) {
    const std::size_t position = op.position_of(name);
    try {
      call.args[position] = value_from_json(json, *op.parameters()[position]);
    } catch (const Error& error) {
      fail(error.kind(), "args.", name, ": ", error.what());
    }
  }
  return call;
}

Json call_to_json(const Call& call, Elements elements) {
  const auto convert = [&]<class T>(const auto& self, const T& held) -> Json {
    if constexpr (std::is_same_v<T, std::monostate>) {
      return nullptr;
    } else if constexpr (std::is_same_v<T, Tensor>) {
      return tensor_to_json(elements == Elements::included ? held : empty({0}));
    } else if constexpr (std::is_same_v<T, double>) {
      return number_to_json(held);
    } else if constexpr (std::is_same_v<T, std::vector<Tensor>> || std::is_same_v<T, std::vector<double>>) {
      Json list = Json::array();
      for (const auto& item : held) list.push_back(self(self, item));
      return list;
    } else {
      return held;
    }
  };
  Json args = Json::object();
  for (std::size_t i = 0; i < call.args.size(); ++i) {
    if (call.args[i])
      args[call.op.parameters()[i]->name] =
          std::visit([&](const auto& held) { return convert(convert, held); }, *call.args[i]);
  }
  Json json{{"op", report_name(call.op)}, {"args", args}};
  if (call.generator) json["generator"] = report_name(*call.generator);
  return json;
}

}  // namespace backplane::gradcheck
