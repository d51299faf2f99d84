#pragma once

#include <backplane/abi.h>

namespace backplane::core {

int64_t thread_count();
void set_thread_count(int64_t count);
bool splits_all_loops();
void set_split_all_loops(bool on);

/// abi.h's parallel_for.
void run_parallel(int64_t count, int64_t grain, bp_status (*body)(void*, int64_t, int64_t), void* user);

}  // namespace backplane::core
