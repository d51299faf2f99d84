// The process's default stream of random bits.
#pragma once

#include <cstdint>

namespace backplane::core {

void seed_random(uint64_t seed) noexcept;
/// Inside a checkpointed function, a second run gets the numbers of the first.
uint64_t next_random() noexcept;

}  // namespace backplane::core
