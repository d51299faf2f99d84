// What a number needs of the tape in order to record an operation: the entries, and the place of the next one.
#pragma once

#include <backplane/ad/detail/serial_number.hpp>
#include <backplane/ad/detail/tape_memory.hpp>
#include <backplane/ad/number.hpp>
#include <backplane/error.hpp>
#include <cstdint>

namespace backplane::ad {

template <Differentiable V>
class BasicTape;

namespace detail {

/// Names an entry: the serial number of a recording in the upper half, and the entry's index in the lower. Each
/// recording in the process has a new serial number, so one comparison finds a number that belongs to another.
enum class Id : uint64_t { constant = 0, no_tape = ~uint64_t{0} << 32 };

constexpr uint64_t bits_of(Id id) { return static_cast<uint64_t>(id); }
constexpr uint32_t index_of(Id id) { return static_cast<uint32_t>(id); }
constexpr bool are_of_one_recording(Id a, Id b) { return (bits_of(a) ^ bits_of(b)) >> 32 == 0; }

/// The first Id of a new recording.
inline Id new_recording() { return static_cast<Id>(uint64_t{new_serial_number()} << 32); }

/// A number that depends on two earlier entries, with its partial derivatives by them.
template <class V>
struct Entry {
  V slope_a;
  V slope_b;
  /// Both indices, for one store.
  enum class Operands : uint64_t {} operands;

  [[gnu::always_inline]] static Operands pair(Id a, Id b) { return Operands{index_of(a) | bits_of(b) << 32}; }
  uint32_t a() const { return static_cast<uint32_t>(operands); }
  uint32_t b() const { return static_cast<uint32_t>(static_cast<uint64_t>(operands) >> 32); }
};

template <class V>
struct Recording {
  Entry<V>* entries = nullptr;
  Id next = Id::no_tape;
  uint32_t capacity = 0;
  BasicTape<V>* tape = nullptr;

  uint32_t size() const { return index_of(next); }
};

/// That of the thread's innermost tape. It is visible, so that a program and its libraries share it.
template <class V>
[[gnu::visibility("default")]] inline constinit thread_local Recording<V> recording;

/// Every recorded operation may call this. If it could throw, the compiler would keep the user's numbers in memory
/// throughout, and not only around the call.
template <class V>
[[gnu::noinline, gnu::cold]] bool grow_recording() noexcept {
  Recording<V>& current = recording<V>;
  const uint64_t capacity = std::clamp<uint64_t>(2 * uint64_t{current.capacity}, 1024, UINT32_MAX);
  void* const grown = capacity > current.capacity ? reallocate(current.entries, capacity * sizeof(Entry<V>)) : nullptr;
  if (grown == nullptr) return false;
  current.entries = static_cast<Entry<V>*>(grown);
  current.capacity = static_cast<uint32_t>(capacity);
  return true;
}

[[noreturn, gnu::noinline, gnu::cold]] inline void fail_for_full_tape(uint32_t entries) {
  fail(ErrorKind::out_of_memory, "ad: the tape cannot grow beyond ", entries,
       " entries; checkpointed_gradient differentiates a long run in little memory");
}

[[noreturn, gnu::noinline, gnu::cold]] inline void fail_for_foreign_number() {
  fail(ErrorKind::stale_saved_tensor,
       "ad: a number is not from the tape that is recording. Its own tape has ended or was cleared, belongs to another "
       "thread, or encloses this one. ad::value(x) makes it a constant; to differentiate through an inner derivative, "
       "give that one its inputs in the outer number type. A library from dlopen sees the program's tape only if that "
       "was linked with -rdynamic");
}

/// `id` is the current recording's next, and both operands must be of that recording.
template <class V>
[[gnu::always_inline]] inline Id append_entry(Id id, const V& slope_a, Id a, const V& slope_b, Id b) {
  Recording<V>& current = recording<V>;
  if (index_of(id) == current.capacity) [[unlikely]] {
    if (!grow_recording<V>()) fail_for_full_tape(current.capacity);
  }
  Entry<V>& entry = current.entries[index_of(id)];
  entry.slope_a = slope_a;
  entry.slope_b = slope_b;
  entry.operands = Entry<V>::pair(a, b);
  current.next = static_cast<Id>(bits_of(id) + 1);
  return id;
}

}  // namespace detail
}  // namespace backplane::ad
