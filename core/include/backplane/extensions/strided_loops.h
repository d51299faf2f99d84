/* "strided_loops/1": tuned loops for the layouts on which the core's plain ones are slow. A standard plugin provides
 * them to the whole process, and the core asks them first for all but small tensors.
 */
#ifndef BACKPLANE_EXTENSIONS_STRIDED_LOOPS_H
#define BACKPLANE_EXTENSIONS_STRIDED_LOOPS_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this header is C. */
#include <backplane/abi.h>

#define BP_STRIDED_LOOPS_EXTENSION "strided_loops/1"

/* A function returns 1 once it has written all of `out`, with the very values that a plain loop gives. It may instead
 * decline, by writing nothing and returning 0, as it must for a dtype that it does not know. It cannot fail, not even
 * when memory has run out, and may run on several threads at once.
 *
 * The tensors are borrowed, have one shape and are not empty. No version is to be raised, and nothing recorded. */
typedef struct bp_strided_loops_extension {
  uint32_t struct_size;
  /* out = in, converted to the dtype of `out`. The two do not overlap. */
  int32_t (*copy)(const bp_tensor* out, const bp_tensor* in);
  /* out = a + b, all of one dtype. `out` may be `a` or `b`, and does not overlap them otherwise. */
  int32_t (*add)(const bp_tensor* out, const bp_tensor* a, const bp_tensor* b);
} bp_strided_loops_extension;
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
