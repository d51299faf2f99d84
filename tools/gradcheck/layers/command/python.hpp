// Targets that name Python functions. Their worker is the interpreter, which runs the package's own side of the
// protocol.
#pragma once

#include <string>
#include <vector>

namespace backplane::gradcheck {

/// Such as "module:function", "file.py:Class.apply" or "module:", unless a file has that very name. "file.py" is one
/// too.
bool is_python_target(const std::string& target);

/// The module or the file that such a target names.
std::string python_source_of(const std::string& target);

/// The command that starts a worker.
std::vector<std::string> python_worker_command();

/// Lines for a finding, from what faulthandler wrote. The checker's own frames are left out.
std::vector<std::string> traceback_lines(const std::string& written);

}  // namespace backplane::gradcheck
