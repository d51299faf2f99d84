/* Makes the system's LAPACK pass for the build of OpenBLAS that BUILD numbers, and holds its callers to that build's
 * rules. Build 0 is the serial one, and 1 has a pool of pthreads. */
#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { hosts_threads = 5 };

static _Atomic int threads = hosts_threads;
static _Atomic int calls;

int openblas_get_parallel(void) { return BUILD; }
const char* openblas_get_config(void) { return BUILD == 0 ? "SINGLE_THREADED" : "MAX_THREADS=64"; }
int openblas_get_num_threads(void) { return threads; }
void openblas_set_num_threads(int count) { threads = count; }

/* NOLINTNEXTLINE(readability-identifier-naming) */
void dgetrf_(void* rows, void* columns, void* a, void* stride, void* pivots, void* info) {
  void (*real)(void*, void*, void*, void*, void*, void*) = NULL;
  void* address = dlsym(RTLD_NEXT, "dgetrf_");
  memcpy(&real, &address, sizeof real);
  if (++calls > 1 && BUILD == 0) abort();
  if (threads > 1 && BUILD == 1) abort();
  sched_yield();
  real(rows, columns, a, stride, pivots, info);
  --calls;
}

__attribute__((destructor)) static void report(void) { puts(threads == hosts_threads ? "as it was" : "changed"); }
