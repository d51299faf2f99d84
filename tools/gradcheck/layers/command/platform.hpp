// The services of Linux that the supervisor and its workers use.
#pragma once

#include <filesystem>

namespace backplane::gradcheck {

/// Makes malloc keep large blocks that are freed, where it would map and unmap each.
void keep_freed_blocks();

/// The file of the running program.
std::filesystem::path program_file();
/// Lets the processes that this one starts run on all its CPUs, even if OpenMP was told to bind threads.
void unbind_from_openmp_places();

}  // namespace backplane::gradcheck
