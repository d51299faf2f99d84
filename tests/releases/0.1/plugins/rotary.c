/* Rotary position embedding (Su et al., "RoFormer", 2021), in plain C.
 *
 * x is [..., positions, features]. At position p, the pair of features (2k, 2k + 1) turns by the angle
 * (offset + p) * base^(-2k / features). A rotation's transpose is its inverse, so the backward is the same operator
 * turning the other way, and can be differentiated any number of times. */
#include <backplane/abi.h>
#include <math.h>
#include <stdio.h>

enum { ARG_X, ARG_BASE, ARG_OFFSET, ARG_INVERSE, ARG_COUNT };

static const bp_api* api;
static const bp_operator* rotary;

typedef struct Rotation {
  const bp_tensor* x;
  bp_tensor* y;
  double base;
  double offset;
  double direction;
} Rotation;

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

static bp_status rotate_positions(void* user, int64_t begin, int64_t end) {
  const Rotation* job = user;
  const int64_t features = job->x->shape[job->x->rank - 1];
  const int64_t sequence = job->x->shape[job->x->rank - 2] * features;
  for (int64_t position = begin; position < end; ++position) {
    for (int64_t feature = 0; feature < features; feature += 2) {
      const double angle = (job->offset + (double)position) * pow(job->base, -(double)feature / (double)features);
      const double cosine = cos(angle);
      const double sine = job->direction * sin(angle);
      /* The whole batch shares one angle. */
      for (int64_t i = position * features + feature; i < job->x->numel; i += sequence) {
        const double first = load(job->x, i);
        const double second = load(job->x, i + 1);
        store(job->y, i, first * cosine - second * sine);
        store(job->y, i + 1, first * sine + second * cosine);
      }
    }
  }
  return BP_OK;
}

static bp_status forward(void* user, const bp_call* call, bp_tensor** outputs) {
  (void)user;
  const bp_tensor* x = call->args[ARG_X].as.tensor;
  const double base = call->args[ARG_BASE].as.real;
  if (x->rank < 2) return api->fail("x needs two dims or more: [..., positions, features]");
  if (!(base > 0)) return api->fail("base must be positive");
  if (x->shape[x->rank - 1] % 2 != 0) {
    char message[96];
    snprintf(message, sizeof message, "features come in pairs, but x has %lld", (long long)x->shape[x->rank - 1]);
    return api->fail(message);
  }

  outputs[0] = api->allocate(x->dtype, x->rank, x->shape);
  if (outputs[0] == NULL) return BP_FAILED;
  if (x->numel == 0) return BP_OK;
  Rotation job = {x, outputs[0], base, (double)call->args[ARG_OFFSET].as.integer,
                  call->args[ARG_INVERSE].as.integer ? -1 : 1};
  const int64_t positions = x->shape[x->rank - 2];
  const int64_t elements_worth_a_thread = 16384;
  return api->parallel_for(positions, 1 + elements_worth_a_thread / (x->numel / positions), rotate_positions, &job);
}

static bp_status backward(void* user, const bp_call* call, bp_tensor** grads) {
  (void)user;
  const bp_value args[ARG_COUNT] = {{.kind = BP_KIND_TENSOR, .as.tensor = call->upstream[0]},
                                    call->args[ARG_BASE],
                                    call->args[ARG_OFFSET],
                                    {.kind = BP_KIND_BOOL, .as.integer = !call->args[ARG_INVERSE].as.integer}};
  return api->call(rotary, args, ARG_COUNT, grads, 1);
}

static bp_status init(const bp_api* host, bp_registrar* registrar) {
  api = host;
  const bp_operator_def def = {
      .struct_size = sizeof def,
      .signature = "rotary(Tensor x, float base=10000, int offset=0, bool inverse=False) -> Tensor",
      .description = "Rotary position embedding of [..., positions, features], on neighbouring pairs of features",
      .forward = forward,
      .differentiable_backward = backward};
  rotary = api->define_operator(&def);
  return api->register_operator(registrar, rotary);
}

const bp_plugin* backplane_plugin(void) {
  static const bp_plugin plugin = {.struct_size = sizeof plugin, .abi_level = 1, .init = init};
  return &plugin;
}
