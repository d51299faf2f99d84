/* "interception/1": lets a transform stand between one thread and the operators that it calls, and keep data of its own
 * on the graph. The core provides it to the whole process.
 */
#ifndef BACKPLANE_EXTENSIONS_INTERCEPTION_H
#define BACKPLANE_EXTENSIONS_INTERCEPTION_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this header is C. */
#include <backplane/abi.h>

#define BP_INTERCEPTION_EXTENSION "interception/1"

typedef bp_status (*bp_receive_fn)(void* user, bp_tensor* const* results, uint32_t count);

/* Interceptors nest. While a function of one runs, only those around it are in force, so it passes a call on by making
 * it. */
typedef struct bp_interceptor {
  uint32_t struct_size;
  void* user;
  /* Takes the place of a call, and hands the results to receive(receiver, ...). `args` are those that the forward would
   * get. It sees the calls that composites, backwards and hooks make, but no composite itself, and no call inside a
   * forward. It sees `copy`, `broadcast_to` and `sum_to` only where they are recorded.
   * A tensor is BP_VALUE_EXPIRING if the caller said so and nothing else leads to its place in the graph. Passing that
   * on lets the operator overwrite it, so hold a reference to one that is read afterwards. */
  bp_status (*call)(void* user, const bp_operator* op, const bp_value* args, uint32_t arg_count, bp_receive_fn receive,
                    void* receiver);
  /* These two may be NULL. They are told of a pass, and of add_hook or retain_grad, beforehand, and may refuse. */
  bp_status (*before_pass)(void* user, const bp_backward_request* request);
  bp_status (*before_hook)(void* user, bp_tensor* tensor);
} bp_interceptor;

typedef struct bp_interception_extension {
  uint32_t struct_size;
  /* Runs `body` with `interceptor` as this thread's innermost. The other threads of a parallel loop do not inherit it.
   */
  bp_status (*intercept)(const bp_interceptor* interceptor, bp_status (*body)(void* user), void* user);
  /* Runs `body` as a backward of `op` is run, for work that is no part of the program which made the call: a
   * checkpoint, a forward or a backward around it sees nothing of it. If `record` is set, `*first_order` says
   * afterwards whether it did anything that makes a backward first-order. */
  bp_status (*run_aside)(const bp_operator* op, int32_t record, bp_status (*body)(void* user), void* user,
                         int32_t* first_order);

  /* Keeps `data` at the place in the graph of a tensor that needs gradients, where it is also found from what a
   * backward has saved of that tensor. `key` is any address of the caller's. destroy(data) runs when the node is freed,
   * or if this call fails. Data that holds a tensor computed from this one makes a cycle, which its owner must open. */
  bp_status (*annotate)(bp_tensor* tensor, const void* key, void* data, void (*destroy)(void* data));
  /* That data; NULL, which is no failure, if there is none. */
  void* (*annotation)(const bp_tensor* tensor, const void* key);
  /* Stores in `*found` whether `tensor`, or any that it was computed from, has data that `accept` takes. It does not
   * visit what was recorded before `oldest`, which may be NULL. */
  bp_status (*find_annotation)(const bp_tensor* tensor, const void* key, const bp_tensor* oldest,
                               int32_t (*accept)(void* user, void* data), void* user, int32_t* found);
  /* Frees what the call that made `tensor` has saved, and cuts it off from its inputs, as if they were constants. That
   * call must have been intercepted, or have one result that nothing has used, and no other thread may have its results
   * yet. Asking for the gradient of one of them is an error from then on. */
  bp_status (*forget_history)(bp_tensor* tensor);
} bp_interception_extension;
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
