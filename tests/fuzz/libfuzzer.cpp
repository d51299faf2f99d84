// The program `fuzzer --target=NAME [libFuzzer's options] [corpus folder or files]`.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <span>

#include "fuzz/target.hpp"

namespace fuzz = backplane::fuzz;

namespace {

const fuzz::Target* chosen = nullptr;

void write_seeds(const std::filesystem::path& corpus) {
  int number = 0;
  for (const std::string& seed : chosen->seeds()) {
    std::ofstream(corpus / backplane::message("seed-", ++number), std::ios::binary) << seed;
  }
}

}  // namespace

// libFuzzer leaves alone the options that start with two dashes.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::span<char*> given(*arguments + 1, *count - 1);
  std::vector<std::string_view> names;
  for (const fuzz::Target* target : fuzz::all_targets) {
    names.push_back(target->name);
    if (std::ranges::count(given, backplane::message("--target=", target->name)) > 0) chosen = target;
  }
  if (chosen == nullptr) {
    std::cerr << backplane::message("fuzzer: name one of these targets: ", names, '\n');
    std::exit(2);
  }
  for (const char* argument : given) {
    if (std::filesystem::is_directory(argument) && std::filesystem::is_empty(argument)) write_seeds(argument);
    // A finding is being run again.
    if (std::filesystem::is_regular_file(argument)) fuzz::show_descriptions();
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  fuzz::run_target(*chosen, {data, size});
  return 0;
}
