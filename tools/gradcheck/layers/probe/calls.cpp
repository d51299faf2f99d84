#include "probe/calls.hpp"

#include <backplane/random.hpp>

namespace backplane::gradcheck {
namespace {

thread_local int64_t forwards = 0;
thread_local const std::function<bool()>* stop_request = nullptr;

/// The state of the stream that has just given `bits`: Generator's mixing, undone.
constexpr uint64_t state_before(uint64_t bits) {
  bits = (bits ^ (bits >> 31) ^ (bits >> 62)) * 0x319642B2D24D8EC3;
  bits = (bits ^ (bits >> 27) ^ (bits >> 54)) * 0x96DE1B173F119089;
  return (bits ^ (bits >> 30) ^ (bits >> 60)) - Generator::increment;
}

static_assert(state_before(Generator(0x0123456789ABCDEF)()) == 0x0123456789ABCDEF);

}  // namespace

ForwardCount::ForwardCount() : start_(forwards) {}
int64_t ForwardCount::value() const { return forwards - start_; }

Interruptible::Interruptible(const std::function<bool()>& should_stop)
    : outer_(std::exchange(stop_request, &should_stop)) {}
Interruptible::~Interruptible() { stop_request = outer_; }

void begin_forward() {
  require(stop_request == nullptr || !*stop_request || !(*stop_request)(), ErrorKind::interrupted,
          "gradcheck: asked to stop");
  ++forwards;
}

RestoredRandomStream::RestoredRandomStream() : state_(state_before(api().next_random())) { manual_seed(state_); }
RestoredRandomStream::~RestoredRandomStream() { manual_seed(state_); }

}  // namespace backplane::gradcheck
