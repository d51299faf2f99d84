#include "random.hpp"

#include <backplane/random.hpp>

#include "graph/checkpoint.hpp"

namespace backplane::core {
namespace {

constinit std::atomic<uint64_t> random_state = 0;

uint64_t draw_within(CheckpointRun* run) {
  if (run == nullptr) return Generator(random_state.fetch_add(Generator::increment))();
  if (const std::optional<uint64_t> replayed = run->replayed_draw()) return *replayed;
  return run->note_draw(draw_within(run->outer()));
}

}  // namespace

void seed_random(uint64_t seed) noexcept { random_state = seed; }

uint64_t next_random() noexcept { return draw_within(this_thread.checkpoint); }

}  // namespace backplane::core
