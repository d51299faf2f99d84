// Elements as files store them, and their exact widening to our dtypes.
#pragma once

#include <backplane/tensor.hpp>
#include <span>
#include <string_view>

#include "bytes.hpp"

namespace backplane::files {

struct StoredType {
  /// Empty if that format has no such type.
  std::string_view safetensors_name;
  /// Without the byte order; empty if NumPy has no such type.
  std::string_view npy_name;
  std::size_t size;
  /// What it is widened to.
  DType dtype;
  /// Widens `count` little-endian elements.
  void (*widen)(const std::byte* in, int64_t count, void* out);
};

std::span<const StoredType> stored_types();
/// The type that holds a dtype unchanged.
const StoredType& stored_type_of(DType dtype);

struct StoredArray {
  const StoredType* type = nullptr;
  std::vector<int64_t> shape;
  /// Of its first byte, in the file.
  uint64_t offset = 0;
  bool big_endian = false;
  bool column_major = false;

  /// Refuses a size that overflows.
  uint64_t bytes() const;
};

/// A dense, row-major tensor. Nothing is allocated unless the source has all the bytes.
Tensor read_elements(const Source& source, const StoredArray& array);

/// Row-major and little-endian, whatever the strides, through a buffer of bounded size.
void write_elements(const Sink& sink, const Tensor& tensor);

}  // namespace backplane::files
