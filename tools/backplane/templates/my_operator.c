/* backplane/abi.h is the reference for all that is used here. */
#include <backplane/abi.h>
#include <math.h>

enum { ARG_X, ARG_SCALE };

static const bp_api* api;

/* Tensors arrive dense, and all in float32 or all in float64. */
static double load(const bp_tensor* tensor, int64_t i) {
  return tensor->dtype == BP_FLOAT32 ? ((const float*)tensor->data)[i] : ((const double*)tensor->data)[i];
}

static void store(bp_tensor* tensor, int64_t i, double value) {
  if (tensor->dtype == BP_FLOAT32) {
    ((float*)tensor->data)[i] = (float)value;
  } else {
    ((double*)tensor->data)[i] = value;
  }
}

static bp_status forward(void* user, const bp_call* call, bp_tensor** outputs) {
  (void)user;
  bp_tensor* x = call->args[ARG_X].as.tensor;
  const double scale = call->args[ARG_SCALE].as.real;
  outputs[0] = api->allocate(x->dtype, x->rank, x->shape);
  if (outputs[0] == NULL) return BP_FAILED;
  for (int64_t i = 0; i < x->numel; ++i) store(outputs[0], i, sin(scale * load(x, i)));
  return api->save(call, x, 0);
}

/* `grad` is the gradient of the result, and grads[0] becomes that of x. */
static bp_status backward(void* user, const bp_call* call, bp_tensor** grads) {
  (void)user;
  const bp_tensor* x = call->saved[0];
  const bp_tensor* grad = call->upstream[0];
  const double scale = call->args[ARG_SCALE].as.real;
  grads[0] = api->allocate(x->dtype, x->rank, x->shape);
  if (grads[0] == NULL) return BP_FAILED;
  for (int64_t i = 0; i < x->numel; ++i) store(grads[0], i, load(grad, i) * scale * cos(scale * load(x, i)));
  return BP_OK;
}

static bp_status init(const bp_api* host, bp_registrar* registrar) {
  api = host;
  const bp_operator_def def = {.struct_size = sizeof def,
                               .signature = "my_operator(Tensor x, float scale=1) -> Tensor",
                               .description = "sin(scale * x)",
                               .forward = forward,
                               .backward = backward};
  return api->register_operator(registrar, api->define_operator(&def));
}

const bp_plugin* backplane_plugin(void) {
  static const bp_plugin plugin = {.struct_size = sizeof plugin, .abi_level = 1, .init = init};
  return &plugin;
}
