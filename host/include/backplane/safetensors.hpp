// Named tensors in the safetensors format, as Python's library reads and writes it.
#pragma once

#include <backplane/tensor_file.hpp>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

#pragma GCC visibility push(default)
namespace backplane {

using Safetensors = TensorFile;

/// Atomic: whatever happens, `path` holds the whole old file or the whole new one. The same names, values and
/// metadata give the same bytes, in any order and with any strides.
void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors, const Metadata& metadata = {});
/// The same, but tied tensors are stored once, under the first of their names, and the metadata maps each other name to
/// that one. Python's `save_model` writes this, and its `load_model` takes nothing else.
void save_model(const std::filesystem::path& path, const NamedTensors& tensors, const Metadata& metadata = {});

/// Here and below, `path` is a safetensors file, the index of a sharded checkpoint, or a folder with one of those.
Safetensors load_safetensors(const std::filesystem::path& path);
/// The same for a file that is already in memory. The result does not refer to `bytes`.
Safetensors parse_safetensors(std::span<const std::byte> bytes);
/// Reads only headers: to learn, say, which model to build before restoring it.
Metadata load_safetensors_metadata(const std::filesystem::path& path);

struct RestoreOptions {
  /// Takes the target "weight" from the tensor `prefix + "weight"`, and ignores names that start otherwise.
  std::string prefix{};  // NOLINT(readability-redundant-string-init): so that leaving it out draws no warning
  /// A target with no tensor of its name stays as it is. It is still an error if that is true of all of them.
  bool allow_missing = false;
  /// A tensor with no target of its name is skipped.
  bool allow_extra = false;
};

/// Writes a file's tensors into the targets of the same names, unrecorded, and returns its metadata. After a failure
/// no target has changed. Shapes must be equal, and dtypes of one kind: floating, complex, integer or bool.
/// A target needs no tensor of its own if it is tied to one that is restored, or is a BatchNorm's count of batches.
Metadata restore(const std::filesystem::path& path, const NamedTensors& targets, const RestoreOptions& options = {});
/// The same from tensors in memory, such as a file's after they have been renamed or transposed.
void restore(const NamedTensors& sources, const NamedTensors& targets, const RestoreOptions& options = {});

}  // namespace backplane
#pragma GCC visibility pop
