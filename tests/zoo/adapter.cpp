// Registers each case of the compiled zoo that ZOO_LIBRARY names, as zoo_NAME. The zoo's functions get the host's own
// buffers, neither copied nor cleared, so gradcheck sees them as it sees any plugin.
#include <dlfcn.h>

#include <backplane/plugin.hpp>
#include <cstdlib>

#include "zoo.h"

namespace bp = backplane;

namespace {

using Arrays = std::array<zoo_array, ZOO_MAX_INPUTS>;

zoo_array array_of(const bp_tensor* tensor) {
  bp::require(tensor->rank <= ZOO_MAX_RANK, "takes at most ", static_cast<int>(ZOO_MAX_RANK), " dims");
  zoo_array array{tensor->rank, {}, tensor->data};
  std::copy_n(tensor->shape, tensor->rank, array.shape);
  return array;
}

bp_tensor* allocate_like(const zoo_array& array, bp_dtype dtype) {
  return bp::detail::check(bp::api().allocate(dtype, array.rank, array.shape));
}

bp_status forward(void* user, const bp_call* call, bp_tensor** outputs) noexcept {
  return bp::detail::guarded([&] {
    const zoo_case& entry = *static_cast<const zoo_case*>(user);
    Arrays in{};
    for (int i = 0; i < entry.input_count; ++i) {
      in[i] = array_of(call->args[i].as.tensor);
      bp::detail::check(bp::api().save(call, call->args[i].as.tensor, 0));
    }
    zoo_array out{};
    entry.shape(in.data(), &out);
    outputs[0] = allocate_like(out, call->args[0].as.tensor->dtype);
    out.data = outputs[0]->data;
    entry.forward(in.data(), &out);
    bp::detail::check(bp::api().save(call, outputs[0], 0));
  });
}

bp_status backward(void* user, const bp_call* call, bp_tensor** grads) noexcept {
  return bp::detail::guarded([&] {
    const zoo_case& entry = *static_cast<const zoo_case*>(user);
    Arrays in{};
    Arrays grad_in{};
    for (int i = 0; i < entry.input_count; ++i) {
      in[i] = array_of(call->saved[i]);
      grads[i] = allocate_like(in[i], call->saved[i]->dtype);
      grad_in[i] = array_of(grads[i]);
    }
    const zoo_array out = array_of(call->saved[entry.input_count]);
    const zoo_array grad_out = array_of(call->upstream[0]);
    entry.backward(in.data(), &out, &grad_out, grad_in.data());
  });
}

bp::Operator define(const zoo_case& entry) {
  std::string signature = bp::message("zoo_", entry.name, "(Tensor a");
  for (int i = 1; i < entry.input_count; ++i) signature += bp::message(", Tensor ", static_cast<char>('a' + i));
  signature += ") -> Tensor";
  bp_operator_def def{};
  def.struct_size = sizeof def;
  def.signature = signature.c_str();
  def.dtypes = entry.single != 0 ? BP_FLOAT32 : BP_FLOAT64;
  def.user = const_cast<zoo_case*>(&entry);
  def.forward = forward;
  def.backward = backward;
  return bp::Operator(bp::detail::check(bp::api().define_operator(&def)));
}

}  // namespace

BACKPLANE_PLUGIN(plugin) {
  const char* path = std::getenv("ZOO_LIBRARY");
  bp::require(path != nullptr, "the variable ZOO_LIBRARY must name a compiled zoo");
  void* zoo = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (zoo == nullptr) bp::fail(dlerror());
  const auto* cases = static_cast<const zoo_case*>(dlsym(zoo, "zoo_cases"));
  const auto* count = static_cast<const int*>(dlsym(zoo, "zoo_case_count"));
  bp::require(cases != nullptr && count != nullptr, path, " has no table of cases");
  for (const zoo_case& entry : std::span(cases, static_cast<std::size_t>(*count))) plugin.add(define(entry));
}
