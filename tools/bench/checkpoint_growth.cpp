#include "checkpoint_growth.hpp"

#include <backplane/ops.hpp>
#include <cstdio>
#include <cstdlib>

namespace backplane::bench {
namespace {

constexpr int64_t state_size = 4096;

struct LiveStates {
  int64_t now = 0;
  int64_t peak = 0;
};

Tensor advance(const Tensor& state, int64_t steps) {
  if (steps == 1) return sin(state);
  return checkpoint(advance, checkpoint(advance, state, steps / 2), steps - steps / 2);
}

int64_t peak_states(int64_t steps) {
  static LiveStates live;
  static constexpr bp_allocator counting{sizeof counting, nullptr,
                                         [](void* /*user*/, std::size_t bytes, bp_dtype /*dtype*/) {
                                           live.peak = std::max(live.peak, live.now += bytes >= state_size ? 1 : 0);
                                           return std::aligned_alloc(64, bytes / 64 * 64 + 64);
                                         },
                                         [](void* /*user*/, void* memory, std::size_t bytes) {
                                           live.now -= bytes >= state_size ? 1 : 0;
                                           std::free(memory);
                                         }};
  live = {};
  api().set_allocator(&counting);
  const Tensor start = ones({state_size}).requires_grad(true);
  sum(advance(start, steps)).backward();
  api().set_allocator(nullptr);
  return live.peak;
}

}  // namespace

bool show_checkpoint_growth() {
  constexpr std::array<int64_t, 2> steps{1024, 10240};
  const std::array peaks{peak_states(steps[0]), peak_states(steps[1])};
  const bool passes = peaks[1] <= 2 * peaks[0];
  std::puts(message("nested checkpoints keep at most ", peaks[0], " states of ", steps[0], ", and ", peaks[1], " of ",
                    steps[1], passes ? "" : "  GROWS")
                .c_str());
  return passes;
}

}  // namespace backplane::bench
