// Registers scaled_OP for the operator that SCALED_OPERATOR names: the same operator, but with the gradient of its
// parameter SCALED_PARAMETER multiplied by SCALED_FACTOR. The operator must have been loaded before.
#include <backplane/ops.hpp>
#include <backplane/plugin.hpp>
#include <cstdlib>

namespace bp = backplane;

namespace {

struct ScaleGradient : bp::Function<ScaleGradient> {
  static constexpr auto signature = "scale_gradient(Tensor x, float factor) -> Tensor";
  static constexpr bp::Traits traits{.dtypes = bp::gradient_dtypes};

  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x, double /*factor*/) { return x; }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad, double factor) {
    return grad * factor;
  }
};

struct Spoiled {
  std::string name;
  std::size_t parameter;
  double factor;
};

bp_status forward(void* user, const bp_call* call, bp_tensor** outputs) noexcept {
  return bp::detail::guarded([&] {
    const Spoiled& spoiled = *static_cast<const Spoiled*>(user);
    const bp::Operator original(spoiled.name);
    std::vector<bp_value> args(call->args, call->args + call->arg_count);
    bp_value& arg = args[spoiled.parameter];
    const bool is_list = arg.kind == BP_KIND_TENSOR_LIST;
    std::vector<bp::Tensor> scaled;
    for (const bp::Tensor& each :
         bp::TensorList(bp::detail::as_tensors(is_list ? arg.as.tensors : &arg.as.tensor), is_list ? arg.count : 1)) {
      scaled.push_back(each.defined() && each.requires_grad() ? ScaleGradient::apply(each, spoiled.factor) : each);
    }
    arg = is_list ? bp::Argument(scaled).value() : bp::Argument(scaled[0]).value();
    std::vector<bp::Tensor> results = original.call_values(args);
    if (original.results()[0]->kind == BP_KIND_TENSOR_LIST)
      outputs = bp::api().output_list(call, static_cast<uint32_t>(results.size()));
    for (bp::Tensor& result : results) *outputs++ = result.release();
  });
}

std::string variable(const char* name) {
  bp::require(std::getenv(name) != nullptr, name, " is not set");
  return std::getenv(name);
}

}  // namespace

BACKPLANE_PLUGIN(plugin) {
  const bp::Operator original(variable("SCALED_OPERATOR"));
  static Spoiled spoiled{std::string(original.name()), original.position_of(variable("SCALED_PARAMETER")),
                         std::stod(variable("SCALED_FACTOR"))};
  const std::string signature = bp::message("scaled_", original.signature());
  bp_operator_def def{};
  def.struct_size = sizeof def;
  def.flags = BP_OPERATOR_COMPOSITE;
  def.signature = signature.c_str();
  def.dtypes = original.info().dtypes;
  def.user = &spoiled;
  def.forward = forward;
  plugin.add(bp::Operator(bp::detail::check(bp::api().define_operator(&def))));
}
