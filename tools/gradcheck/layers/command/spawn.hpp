// Starting other processes.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace backplane::gradcheck {

enum class StandardInput : bool { empty, inherited };

/// `descriptors` are pairs of one of this process and the number that it gets there.
pid_t spawn(std::vector<std::string> command, std::initializer_list<std::pair<int, int>> descriptors,
            StandardInput input = StandardInput::empty);

/// What a program prints; empty if it cannot be run or fails.
std::string output_of(std::vector<std::string> command);

}  // namespace backplane::gradcheck
