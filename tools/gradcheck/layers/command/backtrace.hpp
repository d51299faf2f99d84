// Where a worker was when it crashed or hung. The worker writes raw frames, and its supervisor names them.
#pragma once

#include <string>
#include <vector>

namespace backplane::gradcheck {

/// From now on a fatal signal, or a call of exit, first writes the thread's frames to `backtrace_descriptor`.
void write_backtrace_when_dying();

/// Lines for a finding, from the innermost frame to the last one of the plugin. A hang is caught at a random
/// instruction, so it gets only the names of the plugin's functions.
std::vector<std::string> backtrace_lines(const std::string& written, bool hung);

}  // namespace backplane::gradcheck
