#include "blas_integers/blas_integers.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdint>

namespace backplane::internal {
namespace {

/// The length is 1 if its low half is read, and else negative, for which the index of the largest element is 0.
int bits_of_blas(void* idamax) {
  const int64_t length = INT64_MIN + 1;
  const int64_t stride = 1;
  const double element = 1;
  const auto call = reinterpret_cast<int32_t (*)(const int64_t*, const double*, const int64_t*)>(idamax);
  return call(&length, &element, &stride) == 1 ? 32 : 64;
}

/// Writing 32 bits of the version leaves it negative.
int bits_of_lapack(void* ilaver) {
  std::array<int64_t, 3> version{-1, -1, -1};
  reinterpret_cast<void (*)(int64_t*, int64_t*, int64_t*)>(ilaver)(version.data(), &version[1], &version[2]);
  return version[0] < 0 ? 32 : 64;
}

}  // namespace

BlasIntegers blas_integers(void* handle, Routines routines) {
  void* routine = dlsym(handle, routines == Routines::blas ? "idamax_" : "ilaver_");
  Dl_info library{};
  if (routine == nullptr || dladdr(routine, &library) == 0) {
    // The host's next dlerror is not about this.
    dlerror();
    return {};
  }
  return {routines == Routines::blas ? bits_of_blas(routine) : bits_of_lapack(routine), library.dli_fname};
}

void* global_symbols() { return dlopen(nullptr, RTLD_NOW); }

}  // namespace backplane::internal
