#include "fuzz/target.hpp"

#include <iostream>

#include "fuzz/bounded_memory.hpp"
#include "support/layouts.hpp"

namespace backplane::fuzz {
namespace {

std::string description;
bool shows_descriptions = false;

}  // namespace

bool run_target(const Target& target, std::string_view input) {
  description.clear();
  const WithThreads alone(1);
  const std::size_t buffers = BoundedMemory::live_buffers();
  const bool accepted = target.run(input);
  api().set_option(BP_OPTION_SPLIT_ALL_LOOPS, 0);
  expect(BoundedMemory::live_buffers() == buffers, "a tensor was never freed");
  return accepted;
}

void describe_input(std::string text) {
  description = std::move(text);
  if (shows_descriptions) std::cerr << description << '\n';
}

void show_descriptions() { shows_descriptions = true; }

const std::string& input_description() { return description; }

}  // namespace backplane::fuzz
