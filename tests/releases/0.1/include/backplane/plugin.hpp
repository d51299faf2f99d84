// All that a C++ plugin needs.
#pragma once

#include <backplane/core.hpp>

/// The lowest ABI level that the plugin needs. Define it lower to load in hosts older than these headers.
#ifndef BACKPLANE_PLUGIN_ABI_LEVEL
#define BACKPLANE_PLUGIN_ABI_LEVEL BP_ABI_LEVEL
#endif

namespace backplane {

/// Collects a plugin's operators. They appear together when the load has succeeded.
class Plugin {
 public:
  explicit Plugin(bp_registrar* registrar) : registrar_(registrar) {}

  template <class... Functions>
  void add() {
    (add(Functions::as_operator()), ...);
  }
  void add(Operator op) { detail::check(api().register_operator(registrar_, op.handle())); }

 private:
  bp_registrar* registrar_;
};

namespace detail {

template <void (*Register)(Plugin&)>
bp_status init_plugin(const bp_api* host, bp_registrar* registrar) noexcept {
  __atomic_store_n(&table, host, __ATOMIC_RELAXED);
  return guarded([&] {
    Plugin plugin(registrar);
    Register(plugin);
  });
}

}  // namespace detail
}  // namespace backplane

/// Once in a library: `BACKPLANE_PLUGIN(plugin) { plugin.add<Swish>(); }`.
/// Its own bp_host_api stands in for the core's, so that the library has no undefined symbol of backplane.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a parameter's name.
#define BACKPLANE_PLUGIN(plugin)                                                                           \
  static void backplane_register_operators(::backplane::Plugin& plugin);                                   \
  extern "C" __attribute__((visibility("hidden"))) const bp_api* bp_host_api(uint32_t) { return nullptr; } \
  extern "C" const bp_plugin* backplane_plugin() {                                                         \
    static const bp_plugin entry{sizeof(bp_plugin), BACKPLANE_PLUGIN_ABI_LEVEL,                            \
                                 ::backplane::detail::init_plugin<backplane_register_operators>};          \
    return &entry;                                                                                         \
  }                                                                                                        \
  static void backplane_register_operators(::backplane::Plugin& plugin)
// NOLINTEND(bugprone-macro-parentheses)
