/* "shapes/1": the shapes and dtypes of an operator's results, without running it. An operator offers it, and whoever
 * must plan a call before there are values asks for it.
 */
#ifndef BACKPLANE_EXTENSIONS_SHAPES_H
#define BACKPLANE_EXTENSIONS_SHAPES_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this header is C. */
#include <backplane/abi.h>

#define BP_SHAPES_EXTENSION "shapes/1"

enum {
  /* The forward may call next_random. Without this, it is promised to depend on its arguments alone. */
  BP_SHAPES_RANDOM = 1 << 0
};

/* Takes the shape and dtype of the next result, and borrows them. */
typedef bp_status (*bp_add_result_fn)(void* results, const bp_input* type);

typedef struct bp_shapes_extension {
  uint32_t struct_size;
  uint32_t flags;
  void* user; /* passed to `describe` */
  /* Calls add(results, ...) once for each result, in order. `call` has the arguments that the forward would get, with
   * defaults filled in and dtypes promoted, but only the shapes and dtypes of its tensors mean anything. It may fail
   * for arguments that the forward would refuse, and may run on several threads at once. */
  bp_status (*describe)(void* user, const bp_call* call, bp_add_result_fn add, void* results);
} bp_shapes_extension;
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
