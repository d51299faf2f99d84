/* A host in plain C, through abi.h alone: fits a cooling curve, room + excess * exp(-rate * t), by gradient descent. */
#include <backplane/abi.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROOM, EXCESS, RATE, PARAMETER_COUNT };
enum { READINGS = 50, STEPS = 2000 };

static const bp_api* api;

static void check(int succeeded) {
  if (succeeded) return;
  fprintf(stderr, "c_host: %s\n", api->last_error());
  exit(EXIT_FAILURE);
}

/* A tensor over the program's own memory. */
static bp_tensor* wrap(double* data, int32_t rank, const int64_t* shape) {
  bp_tensor* tensor = api->wrap(data, BP_FLOAT64, rank, shape, NULL, 0, NULL, NULL);
  check(tensor != NULL);
  return tensor;
}

static bp_tensor* shared(bp_tensor* tensor) {
  api->retain(tensor);
  return tensor;
}

/* Calls an operator on `a`, and on `b` unless that is NULL. It releases both, so that calls nest without leaks. */
static bp_tensor* apply(const char* name, bp_tensor* a, bp_tensor* b) {
  const bp_operator* op = api->find_operator(name);
  check(op != NULL);
  const bp_value args[] = {{.kind = BP_KIND_TENSOR, .as.tensor = a}, {.kind = BP_KIND_TENSOR, .as.tensor = b}};
  bp_tensor* result = NULL;
  check(api->call(op, args, b != NULL ? 2 : 1, &result, 1) == BP_OK);
  api->release(a);
  api->release(b);
  return result;
}

static bp_tensor* loss_of(bp_tensor* const* parameters, bp_tensor* times, bp_tensor* readings) {
  bp_tensor* decay = apply("exp", apply("neg", apply("mul", shared(parameters[RATE]), shared(times)), NULL), NULL);
  bp_tensor* curve = apply("add", shared(parameters[ROOM]), apply("mul", shared(parameters[EXCESS]), decay));
  return apply("mse_loss", curve, shared(readings));
}

static double scalar(const bp_tensor* tensor) { return *(const double*)tensor->data; }

int main(void) {
  api = bp_host_api(BP_ABI_LEVEL);
  if (api == NULL) {
    fputs("c_host: the backplane library is older than its header\n", stderr);
    return EXIT_FAILURE;
  }

  const char* const names[PARAMETER_COUNT] = {"room", "excess", "rate"};
  const double truth[PARAMETER_COUNT] = {0.2, 0.7, 1.5};
  double time_values[READINGS];
  double reading_values[READINGS];
  api->seed_random(1);
  for (int i = 0; i < READINGS; ++i) {
    const double noise = 0.01 * (ldexp((double)api->next_random(), -64) - 0.5);
    time_values[i] = 3.0 * i / READINGS;
    reading_values[i] = truth[ROOM] + truth[EXCESS] * exp(-truth[RATE] * time_values[i]) + noise;
  }
  const int64_t shape[] = {READINGS};
  bp_tensor* times = wrap(time_values, 1, shape);
  bp_tensor* readings = wrap(reading_values, 1, shape);

  double fitted[PARAMETER_COUNT] = {0, 1, 0.5};
  double velocity[PARAMETER_COUNT] = {0};
  bp_tensor* parameters[PARAMETER_COUNT];
  for (int i = 0; i < PARAMETER_COUNT; ++i) {
    parameters[i] = wrap(&fitted[i], 0, NULL);
    check(api->set_requires_grad(parameters[i], 1) == BP_OK);
  }

  for (int step = 0; step < STEPS; ++step) {
    bp_tensor* loss = loss_of(parameters, times, readings);
    bp_tensor* grads[PARAMETER_COUNT];
    const bp_backward_request request = {.struct_size = sizeof request,
                                         .outputs = &loss,
                                         .output_count = 1,
                                         .inputs = parameters,
                                         .input_count = PARAMETER_COUNT,
                                         .grads = grads};
    check(api->backward(&request) == BP_OK);
    api->release(loss);
    for (int i = 0; i < PARAMETER_COUNT; ++i) {
      velocity[i] = 0.9 * velocity[i] - 0.2 * scalar(grads[i]);
      fitted[i] += velocity[i];
      ++*parameters[i]->version; /* the core cannot see a write to wrapped memory */
      api->release(grads[i]);
    }
  }

  printf("%-8s %8s %8s\n", "", "truth", "fitted");
  for (int i = 0; i < PARAMETER_COUNT; ++i) {
    printf("%-8s %8.4f %8.4f\n", names[i], truth[i], fitted[i]);
    api->release(parameters[i]);
  }
  api->release(times);
  api->release(readings);
  return EXIT_SUCCESS;
}
