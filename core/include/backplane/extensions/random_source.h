/* "random_source/1": lets a host with random numbers of its own decide what next_random gives on one thread. It can
 * then see whether a call draws any, and repeat one that does, while other threads use the default stream. The core
 * provides it to the whole process.
 */
#ifndef BACKPLANE_EXTENSIONS_RANDOM_SOURCE_H
#define BACKPLANE_EXTENSIONS_RANDOM_SOURCE_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this header is C. */
#include <backplane/abi.h>

#define BP_RANDOM_SOURCE_EXTENSION "random_source/1"

typedef struct bp_random_source {
  void* user;
  uint64_t (*next)(void* user); /* it cannot fail */
} bp_random_source;

typedef struct bp_random_source_extension {
  uint32_t struct_size;
  /* Makes `source` this thread's, and returns the one before it. NULL is the default stream. A source is borrowed until
   * it is replaced. The other threads of a parallel loop do not inherit it. */
  const bp_random_source* (*exchange)(const bp_random_source* source);
  /* Where the default stream stands. seed_random with this number brings it back there. */
  uint64_t (*default_state)(void);
} bp_random_source_extension;
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
