#include "operators/arguments.hpp"

#include <backplane/detail/adapter.hpp>

#include "operators/primitives.hpp"
#include "tensor/kernels.hpp"

namespace backplane::core {
namespace {

/// Finds the one dtype in which the plain Tensor arguments arrive.
class Promotion {
 public:
  void add(const bp_value& value) {
    if (value.kind == BP_KIND_TENSOR) {
      ((value.flags & BP_VALUE_COMPLEX_NUMBER) != 0 ? numbers_ : tensors_) |= value.as.tensor->dtype;
    } else if (value.kind == BP_KIND_TENSOR_LIST) {
      for (uint32_t i = 0; i < value.count; ++i) tensors_ |= value.as.tensors[i]->dtype;
    } else if (is_number(value.kind)) {
      numbers_ |= static_cast<bp_dtype>(number_dtype(value.kind));
    }
  }

  DType result(const bp_operator_def& def) const {
    // A number takes the tensors' dtype if that can hold its like: 0.5 makes integers float32, and leaves floats alone.
    bp_dtype weak = (numbers_ & BP_FLOAT64) != 0 ? bp_dtype{BP_FLOAT32} : numbers_;
    if ((numbers_ & complex_dtypes.bits) != 0) weak = BP_COMPLEX64;
    const DType given = common_dtype(DTypes(tensors_ != 0 ? tensors_ | weak : numbers_)).value();
    const DTypes declared(def.dtypes);
    if (declared.contains(given)) return given;
    const std::optional<DType> promoted = common_dtype(given, declared);
    require(promoted && !DTypes(def.refused_dtypes).contains(given), "takes ", declared, ", but was given ", given,
            promoted ? ", which it does not promote: cast it" : "");
    return *promoted;
  }

 private:
  bp_dtype tensors_ = 0;
  bp_dtype numbers_ = 0;
};

void require_present(const bp_parameter& parameter, const bp_value& value) {
  if (value.kind == BP_KIND_TENSOR) {
    require(value.as.tensor != nullptr, parameter.name, " is a null tensor");
  } else if (value.kind >= BP_KIND_STRING && value.count > 0) {
    require(value.as.string != nullptr, parameter.name, " has ", value.count, " items at a null address");
    for (uint32_t i = 0; value.kind == BP_KIND_TENSOR_LIST && i < value.count; ++i) {
      require(value.as.tensors[i] != nullptr, parameter.name, '[', i, "] is an undefined tensor");
    }
  }
}

}  // namespace

[[gnu::noinline, gnu::flatten]] TensorRef number_tensor(const bp_value& number, DType dtype) {
  TensorRef tensor = allocate(dtype, {});
  dispatch_any(dtype, [&]<class T> {
    *static_cast<T*>(tensor->data) =
        number.kind == BP_KIND_FLOAT ? static_cast<T>(number.as.real) : static_cast<T>(number.as.integer);
  });
  return tensor;
}

[[gnu::noinline]] void Arguments::bind(const Implementation& op, std::span<const bp_value> given) {
  require(given.size() <= op.parameters.size(), "takes ", op.parameters.size(), " arguments, but was given ",
          given.size(), "; it is ", op.signature_text);
  Promotion promotion;
  for (std::size_t i = 0; i < op.parameters.size(); ++i) {
    const bp_parameter& parameter = op.parameters[i];
    bp_value& value =
        values_.push_back(i < given.size() && given[i].kind != BP_KIND_DEFAULT ? given[i] : parameter.default_value);
    require(value.kind != BP_KIND_DEFAULT, parameter.name, " is missing; it is ", op.signature_text);
    require_present(parameter, value);
    if (value.kind != parameter.kind) coerce(parameter, value);
    if (detail::is_tensor_kind(parameter.kind) && parameter.dtypes == 0) promotion.add(value);
  }
  bind_tensors(op, promotion.result(op.def));
}

void Arguments::coerce(const bp_parameter& parameter, bp_value& value) {
  // The operator tells the two kinds apart.
  if (value.kind == BP_KIND_STRING && parameter.or_string != 0) return;
  if (value.kind == BP_KIND_NONE && parameter.optional != 0) {
    value = {};
  } else if (parameter.kind == BP_KIND_TENSOR && is_number(value.kind)) {
    // It becomes a tensor once the dtype is known.
  } else if (parameter.kind == BP_KIND_FLOAT && is_number(value.kind)) {
    value = Scalar(value.as.integer).value();
  } else if (parameter.kind == BP_KIND_INT_LIST && value.kind == BP_KIND_INT) {
    value = Argument(Dims(static_cast<int64_t*>(keep(number_tensor(value, int64))->data), 1)).value();
  } else if (parameter.kind == BP_KIND_FLOAT_LIST && (value.kind == BP_KIND_INT || value.kind == BP_KIND_FLOAT)) {
    value =
        Argument(std::span<const double>(static_cast<double*>(keep(number_tensor(value, float64))->data), 1)).value();
  } else if (parameter.kind == BP_KIND_FLOAT_LIST && value.kind == BP_KIND_INT_LIST) {
    auto* reals = static_cast<double*>(keep(allocate(float64, {value.count}))->data);
    std::copy_n(value.as.integers, value.count, reals);
    value = Argument(std::span<const double>(reals, value.count)).value();
  } else {
    const bool undefined = parameter.kind == BP_KIND_TENSOR && value.kind == BP_KIND_NONE;
    fail(parameter.name, " must be ", internal::kind_name(parameter.kind), parameter.or_string != 0 ? " or str" : "",
         ", but is ", undefined ? "None or an undefined tensor" : internal::kind_name(value.kind));
  }
}

void Arguments::bind_tensors(const Implementation& op, DType common) {
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const bp_parameter& parameter = op.parameters[i];
    if (parameter.kind == BP_KIND_TENSOR) add_input(op, parameter, values_[i], common);
    for (uint32_t item = 0; parameter.kind == BP_KIND_TENSOR_LIST && item < values_[i].count; ++item) {
      add_input(op, parameter, {BP_KIND_TENSOR, 0, 0, {values_[i].as.tensors[item]}}, common);
    }
  }
  // Pointers into `inputs_` are taken only now, since it may have moved as it grew.
  bp_tensor* const* next = inputs_.data();
  for (std::size_t i = 0; i < values_.size(); ++i) {
    bp_value& value = values_[i];
    if (op.parameters[i].kind == BP_KIND_TENSOR) {
      value = {*next != nullptr ? bp_kind{BP_KIND_TENSOR} : bp_kind{BP_KIND_NONE}, 0, 0, {*next}};
      ++next;
    } else if (op.parameters[i].kind == BP_KIND_TENSOR_LIST) {
      value.as.tensors = std::exchange(next, next + value.count);
    }
  }
}

void Arguments::add_input(const Implementation& op, const bp_parameter& parameter, const bp_value& value,
                          DType common) {
  if (value.kind == BP_KIND_NONE) {
    inputs_.push_back(nullptr);
    return;
  }

  const DType given = value.kind == BP_KIND_TENSOR ? impl(value.as.tensor)->type() : number_dtype(value.kind);
  const DType wanted = parameter.dtypes == 0 ? common : given;
  require(parameter.dtypes == 0 || DTypes(parameter.dtypes).contains(given), parameter.name, " must be ",
          DTypes(parameter.dtypes), ", but is ", given);

  TensorImpl* tensor = nullptr;
  bool expiring = true;
  if (value.kind != BP_KIND_TENSOR) {
    tensor = keep(number_tensor(value, wanted));
  } else if (tensor = impl(value.as.tensor);
             given != wanted || !(tensor->is_contiguous() || op.has(BP_OPERATOR_STRIDED))) {
    tensor = keep(recorded_copy(*tensor, wanted));
  } else {
    expiring = (value.flags & BP_VALUE_EXPIRING) != 0;
  }
  if (expiring) expiring_ |= only_input(inputs_.size());
  inputs_.push_back(tensor);
}

TensorImpl* Arguments::keep(TensorRef temporary) { return temporaries_.push_back(std::move(temporary)).get(); }

}  // namespace backplane::core
