// NumPy's formats: one tensor in a .npy file, and named ones in an .npz archive.
#pragma once

#include <backplane/tensor_file.hpp>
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

struct NpzOptions {
  /// Deflates each array, as NumPy's `savez_compressed` does.
  bool compressed = false;
};

/// Atomic too. The same names and values give the same bytes, in any order and with any strides.
void save_npz(const std::filesystem::path& path, const NamedTensors& tensors, const NpzOptions& options = {});

/// The names lack ".npy", as in NumPy, and there is no metadata.
TensorFile load_npz(const std::filesystem::path& path);
TensorFile parse_npz(std::span<const std::byte> bytes);

}  // namespace backplane
#pragma GCC visibility pop
