/* A plugin for the loader's tests, built several times. It registers NAME(x) -> VALUE, and then whatever is defined:
 * ALSO, a second signature; LEVEL, the ABI level that it needs; GIVES_UP; or UNDEFINED, a call into another library. */
#include <backplane/abi.h>

#ifndef LEVEL
#define LEVEL 1
#endif

static const bp_api* api;

#ifdef UNDEFINED
double supplied_elsewhere(void);
#define VALUE supplied_elsewhere()
#endif

static bp_status forward(void* user, const bp_call* call, bp_tensor** outputs) {
  (void)user;
  (void)call;
  outputs[0] = api->allocate(BP_FLOAT64, 0, NULL);
  if (outputs[0] == NULL) return BP_FAILED;
  *(double*)outputs[0]->data = VALUE;
  return BP_OK;
}

static bp_status backward(void* user, const bp_call* call, bp_tensor** grads) {
  (void)user;
  (void)call;
  grads[0] = api->allocate(BP_FLOAT64, 0, NULL);
  if (grads[0] == NULL) return BP_FAILED;
  *(double*)grads[0]->data = -VALUE;
  return BP_OK;
}

static bp_status add(bp_registrar* registrar, const char* signature) {
  const bp_operator_def def = {
      .struct_size = sizeof def, .signature = signature, .forward = forward, .backward = backward};
  return api->register_operator(registrar, api->define_operator(&def));
}

static bp_status init(const bp_api* host, bp_registrar* registrar) {
  api = host;
  const bp_status status = add(registrar, NAME "(Tensor x) -> Tensor");
#ifdef ALSO
  /* The status is ignored on purpose. */
  add(registrar, ALSO);
#endif
#ifdef GIVES_UP
  if (status == BP_OK) return api->fail("the licence server is away");
#endif
  return status;
}

const bp_plugin* backplane_plugin(void) {
  static const bp_plugin plugin = {sizeof plugin, LEVEL, init};
  return &plugin;
}
