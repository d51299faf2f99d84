/* A plugin of level 1 that leans on much of the table. Every later core must run it as it is. */
#include <backplane/abi.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) \
  if (!(condition)) return api->fail("expected " #condition)

static const bp_api* api;

static bp_value tensor_value(bp_tensor* tensor) { return (bp_value){.kind = BP_KIND_TENSOR, .as.tensor = tensor}; }
static double* doubles(const bp_tensor* tensor) { return tensor->data; }

/* ---- old_cube: raw loops, saved tensors and state, and both kinds of backward ---- */

typedef struct Cubing {
  const double* x;
  double* y;
  double factor;
} Cubing;

static bp_status cube_part(void* user, int64_t begin, int64_t end) {
  const Cubing* job = user;
  for (int64_t i = begin; i < end; ++i) job->y[i] = job->factor * job->x[i] * job->x[i] * job->x[i];
  return BP_OK;
}

static bp_status cube_forward(void* user, const bp_call* call, bp_tensor** outputs) {
  EXPECT(user == &api && call->struct_size >= sizeof *call && (api->mode() & BP_MODE_IN_OPERATOR));
  bp_tensor* x = call->args[0].as.tensor;
  EXPECT(x->dtype == BP_FLOAT64 && (x->flags & BP_TENSOR_CONTIGUOUS) && x->device == BP_DEVICE_CPU);
  if (call->args[1].as.real == 0) return api->fail("the factor is zero");
  double* slope = malloc(sizeof *slope);
  EXPECT(slope != NULL);
  *slope = 3 * call->args[1].as.real;
  api->set_state(call, slope, free);
  EXPECT(api->save(call, x, 0) == BP_OK);
  outputs[0] = api->recycle(call, x);
  if (outputs[0] == NULL) outputs[0] = api->allocate(x->dtype, x->rank, x->shape);
  EXPECT(outputs[0] != NULL);
  Cubing job = {doubles(x), doubles(outputs[0]), call->args[1].as.real};
  return api->parallel_for(x->numel, 1, cube_part, &job);
}

static bp_status cube_backward(void* user, const bp_call* call, bp_tensor** grads) {
  (void)user;
  EXPECT(call->input_count == 1 && call->output_count == 1 && call->saved_count == 1 && call->needs_grad[0]);
  grads[0] = api->take_partial_gradient(call, 0);
  if (grads[0] == NULL) {
    grads[0] = api->allocate(call->inputs[0].dtype, call->inputs[0].rank, call->inputs[0].shape);
    EXPECT(grads[0] != NULL);
    for (int64_t i = 0; i < grads[0]->numel; ++i) doubles(grads[0])[i] = 0;
  }
  const double slope = *(const double*)api->state(call);
  const double* x = doubles(call->saved[0]);
  for (int64_t i = 0; i < grads[0]->numel; ++i)
    doubles(grads[0])[i] += doubles(call->upstream[0])[i] * slope * x[i] * x[i];
  return BP_OK;
}

static bp_status cube_backward_of_operators(void* user, const bp_call* call, bp_tensor** grads) {
  (void)user;
  const bp_value factors[] = {tensor_value(call->saved[0]),
                              tensor_value(call->saved[0]),
                              call->args[1],
                              {.kind = BP_KIND_INT, .as.integer = 3}};
  api->retain(call->upstream[0]);
  grads[0] = call->upstream[0];
  for (int i = 0; i < 4; ++i) {
    const bp_value args[] = {tensor_value(grads[0]), factors[i]};
    bp_tensor* product = NULL;
    if (api->call(api->find_operator("mul"), args, 2, &product, 1) != BP_OK) return BP_FAILED;
    api->release(grads[0]);
    grads[0] = product;
  }
  return BP_OK;
}

/* ---- old_reverse: every other kind of argument, strides, views and a list of results ---- */

static bp_status reverse_forward(void* user, const bp_call* call, bp_tensor** outputs) {
  (void)user;
  const bp_value* args = call->args;
  EXPECT(call->arg_count == 6 && args[0].kind == BP_KIND_TENSOR_LIST && args[5].kind == BP_KIND_NONE);
  EXPECT(args[1].kind == BP_KIND_STRING && args[1].count == 3 && memcmp(args[1].as.string, "old", 3) == 0);
  EXPECT(args[2].kind == BP_KIND_INT_LIST && args[2].count == 2 && args[2].as.integers[1] == -2);
  EXPECT(args[3].kind == BP_KIND_FLOAT_LIST && args[3].as.reals[0] == 0.5);
  EXPECT(args[4].kind == BP_KIND_BOOL && args[4].as.integer == 1);
  outputs = api->output_list(call, args[0].count);
  for (uint32_t i = 0; i < args[0].count; ++i) {
    bp_tensor* x = args[0].as.tensors[i];
    const int64_t stride = -x->strides[0];
    outputs[i] = api->view(x, 1, x->shape, &stride, (x->numel - 1) * x->strides[0]);
    if (outputs[i] == NULL) return BP_FAILED;
  }
  return BP_OK;
}

/* ---- What a host would use, run while the plugin loads ---- */

static void count(void* user) { ++*(int*)user; }

static bp_status count_hook(void* user, bp_tensor* grad, bp_tensor** replacement) {
  count(user);
  *replacement = api->copy(grad, grad->dtype);
  return BP_OK;
}

static bp_status count_node(void* user, const bp_graph_node* node) {
  count(user);
  EXPECT(node->op == NULL || (node->input_count == 1 && node->inputs[0]->node >= 0));
  return BP_OK;
}

static bp_status use_the_engine(void) {
  static double elements[] = {1, 2};
  static int releases = 0;
  int hooks = 0;
  int nodes = 0;
  const int64_t shape[] = {3, 2};
  bp_tensor* x = api->wrap(elements, BP_FLOAT64, 1, shape + 1, NULL, 0, count, &releases);
  EXPECT(x != NULL && api->set_name(x, "x") == BP_OK && strcmp(api->name(x), "x") == 0);
  bp_tensor* other = api->copy(x, BP_FLOAT32);
  const uint64_t version = *other->version;
  EXPECT(api->assign(other, x) == BP_OK && api->add_to(other, x) == BP_OK && *other->version > version);
  EXPECT(((const float*)other->data)[1] == 4 && strchr(api->format(other), '4') != NULL);

  EXPECT(api->set_requires_grad(x, 1) == BP_OK && (x->flags & BP_TENSOR_REQUIRES_GRAD) && api->grad_fn(x) == NULL);
  bp_tensor* wide = api->broadcast_to(x, 2, shape);
  bp_tensor* total = api->sum_to(wide, 0, NULL);
  EXPECT(wide->strides[0] == 0 && doubles(total)[0] == 9 && api->grad_fn(total) != NULL);
  EXPECT(api->walk_graph(total, count_node, &nodes) == BP_OK && nodes == 3);
  bp_hook* hook = api->add_hook(x, count_hook, &hooks, NULL);
  const bp_backward_request request = {.struct_size = sizeof request, .outputs = &total, .output_count = 1};
  EXPECT(api->backward(&request) == BP_OK && hooks == 1);
  api->release_hook(hook, 1);
  bp_tensor* grad = api->grad(x);
  EXPECT(doubles(grad)[0] == 3 && api->set_grad(x, NULL) == BP_OK && api->grad(x) == NULL);

  bp_tensor* const tensors[] = {grad, total, wide, other, x};
  for (int i = 0; i < 5; ++i) api->release(tensors[i]);
  EXPECT(releases == 1);
  return BP_OK;
}

static bp_status use_the_process(void) {
  EXPECT(api->find_operator("absent") == NULL && strstr(api->last_error(), "absent") != NULL);
  EXPECT(api->option(BP_OPTION_THREADS) >= 1 && api->option(-1) == -1);
  api->seed_random(7);
  const uint64_t first = api->next_random();
  api->seed_random(7);
  EXPECT(api->next_random() == first);
  return BP_OK;
}

static bp_status init(const bp_api* host, bp_registrar* registrar) {
  api = host;
  EXPECT(api->struct_size >= sizeof *api && api->level >= BP_ABI_LEVEL);
  const bp_operator_def cube = {.struct_size = sizeof cube,
                                .signature = "old_cube(Tensor x, float factor=2) -> Tensor",
                                .user = &api,
                                .forward = cube_forward,
                                .backward = cube_backward,
                                .differentiable_backward = cube_backward_of_operators,
                                .dtypes = BP_FLOAT64};
  const bp_operator_def reverse = {
      .struct_size = sizeof reverse,
      .flags = BP_OPERATOR_STRIDED,
      .signature = "old_reverse(Tensor[] xs, str s, int[] ints, float[] floats, bool b, int? n=None) -> Tensor[]",
      .forward = reverse_forward};
  const bp_operator* op = api->define_operator(&cube);
  if (api->register_operator(registrar, op) != BP_OK) return BP_FAILED;
  const bp_operator_info* info = api->operator_info(op);
  EXPECT(strcmp(info->name, "old_cube") == 0 && info->order == BP_ORDER_ANY && info->parameter_count == 2);
  EXPECT(info->parameters[1]->default_value.as.real == 2 && info->results[0]->differentiable);
  if (use_the_engine() != BP_OK || use_the_process() != BP_OK) return BP_FAILED;
  return api->register_operator(registrar, api->define_operator(&reverse));
}

const bp_plugin* backplane_plugin(void) {
  static const bp_plugin plugin = {.struct_size = sizeof plugin, .abi_level = BP_ABI_LEVEL, .init = init};
  return &plugin;
}
