// One tensor in NumPy's .npy format.
#pragma once

#include <backplane/tensor.hpp>
#include <cstddef>
#include <filesystem>
#include <span>

#pragma GCC visibility push(default)
namespace backplane {

/// Atomic: whatever happens, `path` holds the whole old file or the whole new one. No extension is added.
void save_npy(const std::filesystem::path& path, const Tensor& tensor);

/// A dense, row-major tensor, whatever the file's order. Narrower types are widened exactly, to float32 or int64.
Tensor load_npy(const std::filesystem::path& path);
/// The same for a file that is already in memory. The result does not refer to `bytes`.
Tensor parse_npy(std::span<const std::byte> bytes);

}  // namespace backplane
#pragma GCC visibility pop
