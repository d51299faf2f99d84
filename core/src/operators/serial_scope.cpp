#include "operators/serial_scope.hpp"

#include "fork_safety.hpp"
#include "thread_state.hpp"

namespace backplane::core {
namespace {

// An operator holds the first lock while it waits for its loop, so the loop's threads take turns by the second. Loops
// do not nest, so two are enough.
constinit CallbackMutex serial_calls("in an operator that is not thread-safe");
constinit CallbackMutex serial_calls_in_loop("in an operator that is not thread-safe");

CallbackMutex& serial_mutex() { return this_thread.in_serial_operators_loop ? serial_calls_in_loop : serial_calls; }

[[gnu::constructor]] void await_serial_calls() { serial_calls.wait_before_forks(); }

}  // namespace

void SerialScope::lock() {
  serial_mutex().lock();
  ++this_thread.serial_calls;
}

void SerialScope::unlock() noexcept {
  --this_thread.serial_calls;
  serial_mutex().unlock();
}

}  // namespace backplane::core
