/* A plugin with any number of operators, op0(x) = x, op1(x) = x and so on. bench writes their range into its copies. */
#include <backplane/abi.h>
#include <stdio.h>

static const volatile char range[] = "000000 000000 is the range";
static const bp_api* api;

static bp_status forward(void* user, const bp_call* call, bp_tensor** outputs) {
  (void)user;
  api->retain(outputs[0] = call->args[0].as.tensor);
  return BP_OK;
}

static bp_status backward(void* user, const bp_call* call, bp_tensor** grads) {
  (void)user;
  api->retain(grads[0] = call->upstream[0]);
  return BP_OK;
}

static long number_at(int start) {
  long number = 0;
  for (int i = start; i < start + 6; ++i) number = 10 * number + (range[i] - '0');
  return number;
}

static bp_status init(const bp_api* host, bp_registrar* registrar) {
  api = host;
  for (long i = number_at(0), end = number_at(7); i < end; ++i) {
    char signature[80];
    if (snprintf(signature, sizeof signature, "op%ld(Tensor x, float scale=1) -> Tensor", i) < 0) return BP_FAILED;
    const bp_operator_def def = {
        .struct_size = sizeof def, .signature = signature, .forward = forward, .backward = backward};
    if (api->register_operator(registrar, api->define_operator(&def)) != BP_OK) return BP_FAILED;
  }
  return BP_OK;
}

const bp_plugin* backplane_plugin(void) {
  static const bp_plugin plugin = {sizeof plugin, 1, init};
  return &plugin;
}
