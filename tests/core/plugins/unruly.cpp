// A plugin on the bare C ABI that breaks its rules. The variable MISDEED, if set, says how it goes wrong as it loads.
// Each of its operators doubles a tensor, and goes wrong as its name says once there are more than five elements.
#include <backplane/abi.h>

#include <cfenv>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>

namespace {

const bp_api* api;

bool commits(std::string_view misdeed) {
  const char* chosen = std::getenv("MISDEED");
  return chosen != nullptr && chosen == misdeed;
}

[[gnu::constructor]] void initialise() {
  if (commits("initialiser throws")) throw std::runtime_error("no settings file");
  if (commits("initialiser rounds up")) std::fesetround(FE_UPWARD);
}

bp_status round_up(void* /*user*/, int64_t /*begin*/, int64_t /*end*/) { return std::fesetround(FE_UPWARD); }

/// Stores twice `x` in results[0], and then does the misdeed.
bp_status doubled(bp_tensor* x, std::string_view misdeed, bp_tensor** results) {
  if (x->numel <= 5) misdeed = "";
  if (misdeed == "null") return BP_OK;
  if (misdeed == "silent") return BP_FAILED;
  results[0] = misdeed == "shape" ? api->sum_to(x, 0, nullptr)
                                  : api->copy(x, misdeed == "dtype" ? bp_dtype{BP_FLOAT32} : x->dtype);
  if (misdeed == "shape" || misdeed == "dtype") return BP_OK;
  if (misdeed == "extra") results[1] = api->copy(x, x->dtype);
  if (misdeed == "throws") throw std::out_of_range("no such row");
  if (misdeed == "rounds") std::fesetround(FE_UPWARD);
  if (misdeed == "loop" && api->parallel_for(x->numel, 1, round_up, nullptr) != BP_OK) return BP_FAILED;
  return api->add_to(results[0], x);
}

/// `user` is the operator's name, such as "forward_null".
std::string_view misdeed_in(std::string_view direction, void* user) {
  const std::string_view name = static_cast<const char*>(user);
  return name.starts_with(direction) ? name.substr(direction.size()) : "";
}

bp_status forward(void* user, const bp_call* call, bp_tensor** outputs) {
  return doubled(call->args[0].as.tensor, misdeed_in("forward_", user), outputs);
}

bp_status backward(void* user, const bp_call* call, bp_tensor** grads) {
  return doubled(call->upstream[0], misdeed_in("backward_", user), grads);
}

bp_status add(bp_registrar* registrar, const char* name, const std::string& result = "Tensor<float64>") {
  const std::string signature = name + ("(Tensor x) -> " + result);
  bp_operator_def def{};
  def.struct_size = sizeof def;
  def.signature = signature.c_str();
  def.user = const_cast<char*>(name);
  def.forward = forward;
  def.backward = backward;
  def.dtypes = BP_FLOAT64;
  return api->register_operator(registrar, api->define_operator(&def));
}

bp_status init_badly(bp_registrar* registrar) {
  if (commits("initialiser rounds up")) return BP_OK;
  if (commits("init rounds up")) return std::fesetround(FE_UPWARD);
  add(registrar, "first_half");
  if (commits("init throws")) throw std::runtime_error("no licence");
  if (commits("init throws a number")) throw 7;  // NOLINT(*-exception-baseclass)
  if (commits("init loads")) return api->load(api->standard_manifest(), nullptr);
  if (commits("registers twice")) return add(registrar, "first_half");
  if (commits("registers exp")) return api->register_operator(registrar, api->find_operator("exp"));
  if (commits("long signature")) return add(registrar, "wordy", "Tensor " + std::string(5000, 'y'));
  return BP_FAILED;
}

bp_status init(const bp_api* host, bp_registrar* registrar) {
  api = host;
  if (std::getenv("MISDEED") != nullptr) return init_badly(registrar);
  for (const char* name : {"forward_null", "forward_silent", "forward_dtype", "forward_extra", "forward_throws",
                           "forward_rounds", "forward_loop", "backward_null", "backward_shape", "backward_dtype",
                           "backward_extra", "backward_throws", "backward_rounds", "backward_loop"}) {
    add(registrar, name);
  }
  return add(registrar, "forgets_its_list", "Tensor[]");
}

}  // namespace

const bp_plugin* backplane_plugin() {
  if (commits("entry throws")) throw std::runtime_error("no entry");
  static const bp_plugin plugin{sizeof plugin, 1, commits("no init") ? nullptr : init};
  return commits("entry is null") ? nullptr : &plugin;
}
