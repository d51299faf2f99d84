#include "graph/digest.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstring>

#include "tensor/kernels.hpp"

namespace backplane::core {

void Digest::add_bytes(const void* bytes, std::size_t count) { value_ = XXH3_64bits_withSeed(bytes, count, value_); }

void Digest::add(const Implementation& op) {
  // Each run may make a closure anew, so a closure is known by its code.
  const uintptr_t identity =
      op.is_closure ? reinterpret_cast<uintptr_t>(op.def.forward) : reinterpret_cast<uintptr_t>(&op);
  add_bytes(&identity, sizeof identity);
}

void Digest::add(const bp_tensor* handle) {
  const TensorImpl* tensor = impl(handle);
  const bp_dtype dtype = tensor != nullptr ? tensor->dtype : 0;
  add_bytes(&dtype, sizeof dtype);
  if (tensor == nullptr) return;
  add_bytes(tensor->shape, tensor->dims().size() * sizeof(int64_t));

  // Every layout is hashed in the same row-major chunks.
  std::array<std::byte, 4096> chunk;
  if (tensor->is_contiguous()) {
    const std::size_t bytes = static_cast<std::size_t>(tensor->numel) * element_size(tensor->type());
    for (std::size_t at = 0; at < bytes; at += chunk.size())
      add_bytes(static_cast<const std::byte*>(tensor->data) + at, std::min(chunk.size(), bytes - at));
    return;
  }
  std::size_t filled = 0;
  for_each_element(*tensor, [&](auto element) {
    std::memcpy(&chunk[filled], &element, sizeof element);
    filled += sizeof element;
    if (filled == chunk.size()) add_bytes(chunk.data(), std::exchange(filled, 0));
  });
  if (filled > 0) add_bytes(chunk.data(), filled);
}

}  // namespace backplane::core
