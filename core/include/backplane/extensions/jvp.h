/* "jvp/1": an operator's forward rule, which gives the tangents of its results from those of its inputs. An operator
 * offers it, and forward mode asks for it.
 */
#ifndef BACKPLANE_EXTENSIONS_JVP_H
#define BACKPLANE_EXTENSIONS_JVP_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this header is C. */
#include <backplane/abi.h>

#define BP_JVP_EXTENSION "jvp/1"

enum {
  /* `push_forward` is made of operator calls, as a differentiable backward is, and is watched in the same way. */
  BP_JVP_DIFFERENTIABLE = 1 << 0,
  /* The operator is linear in all its floating inputs together, so it is its own rule. `push_forward` may be NULL. */
  BP_JVP_LINEAR = 1 << 1
};

typedef struct bp_jvp_extension {
  uint32_t struct_size;
  uint32_t flags;
  void* user; /* passed to `push_forward` */
  /* `call` has the forward's `args`, `input_count` and `output_count`, and is for no function of bp_api. `outputs` are
   * the forward's results. `tangents` has one for each input, with its shape and dtype, and dense unless the operator
   * takes strides; NULL is zero, and at least one is not NULL. It must not write to any of these.
   *
   * Stores in results[i] the tangent of output i, with that output's dtype and a shape that broadcasts to it. Each
   * starts as NULL, which means zero. On failure the caller releases them. */
  bp_status (*push_forward)(void* user, const bp_call* call, bp_tensor* const* outputs, bp_tensor* const* tangents,
                            bp_tensor** results);
} bp_jvp_extension;
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
