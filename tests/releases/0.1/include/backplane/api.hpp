// Reaches the C table, and turns its failures into exceptions and back.
#pragma once

#include <backplane/abi.h>

#include <backplane/error.hpp>
#include <exception>
#include <new>

namespace backplane {
namespace detail {

// Hidden, so that each shared object has its own: a plugin must not resolve any symbol against its host.
[[gnu::visibility("hidden")]] inline const bp_api* table = nullptr;

[[gnu::visibility("hidden"), gnu::cold, gnu::noinline]] inline const bp_api* fetch_table() {
  const bp_api* fetched = bp_host_api(BP_ABI_LEVEL);
  require(fetched != nullptr, "no backplane core with ABI level ", BP_ABI_LEVEL,
          " is at hand: the library is older than these headers, or a plugin's static initialiser uses it");
  __atomic_store_n(&table, fetched, __ATOMIC_RELAXED);
  return fetched;
}

}  // namespace detail

[[gnu::visibility("hidden")]] inline const bp_api& api() {
  const bp_api* known = __atomic_load_n(&detail::table, __ATOMIC_RELAXED);
  return known != nullptr ? *known : *detail::fetch_table();
}

namespace detail {

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_last_error() { throw Error(api().last_error()); }

inline void check(bp_status status) {
  if (status != BP_OK) throw_last_error();
}

template <class T>
T* check(T* result) {
  if (result == nullptr) throw_last_error();
  return result;
}

[[gnu::cold, gnu::noinline]] inline bp_status fail_with_current_exception() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return api().fail("out of memory");
  } catch (const std::exception& error) {
    return api().fail(error.what());
  } catch (...) {
    return api().fail("threw an exception that is not a std::exception");
  }
}

/// Runs C++ code on behalf of a C caller.
template <class Body>
bp_status guarded(Body&& body) noexcept {
  try {
    body();
    return BP_OK;
  } catch (...) {
    return fail_with_current_exception();
  }
}

}  // namespace detail
}  // namespace backplane
