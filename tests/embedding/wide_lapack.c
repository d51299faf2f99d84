/* Stands in for a host's BLAS and LAPACK with 64-bit integers. A call that was meant for another ends the program. */
#include <stdint.h>
#include <stdlib.h>

/* NOLINTBEGIN(readability-identifier-naming) */
#ifndef WITHOUT_VERSION
void ilaver_(int64_t* major, int64_t* minor, int64_t* patch) { *major = *minor = *patch = 3; }
int64_t idamax_(const int64_t* length) { return *length > 0; }
#endif

/* The first three are ours to call, and LAPACK itself calls the others. */
void dgetrf_(void) { abort(); }
void dpotrf_(void) { abort(); }
void dgemm_(void) { abort(); }
void ilaenv_(void) { abort(); }
void dsytrd_(void) { abort(); }
/* NOLINTEND(readability-identifier-naming) */
