#include "tensor/tensor.hpp"

#include <new>

#include "graph/node.hpp"
#include "tensor/memory.hpp"

namespace backplane::core {
namespace {

static_assert(sizeof(Storage) <= block_alignment);

// Far beyond any machine's memory, and low enough that no sum of offsets or sizes can overflow.
constexpr int64_t most_elements = int64_t{1} << 56;

constinit std::atomic<const bp_allocator*> custom_allocator{nullptr};

std::size_t block_size(const Storage& storage) {
  return block_alignment + (storage.source == Storage::Source::same_block ? storage.bytes : 0);
}

std::size_t block_size(int64_t rank) {
  return sizeof(TensorImpl) + 2 * static_cast<std::size_t>(rank) * sizeof(int64_t);
}

void release(Storage* storage) noexcept {
  if (storage == nullptr || !storage->refs.decrement()) return;
  if (storage->source == Storage::Source::own_block) {
    free_block(storage->begin, storage->bytes);
  } else if (storage->source == Storage::Source::allocator) {
    storage->allocator->release(storage->allocator->user, storage->begin, storage->bytes);
  } else if (storage->release_owner != nullptr) {
    storage->release_owner(storage->owner);
  }
  free_block(storage, block_size(*storage));
}

void use_storage(TensorImpl& tensor, Storage* storage, void* data) {
  tensor.storage = storage;
  tensor.version = &storage->version;
  tensor.data = data;
}

/// A tensor without storage. Null strides mean row-major.
[[gnu::always_inline]] inline TensorRef make_layout(DType dtype, Dims shape, const int64_t* strides) {
  require(shape.rank() <= BP_MAX_RANK, "a tensor has at most ", BP_MAX_RANK, " dims, not ", shape.rank());
  auto* tensor = new (allocate_block(block_size(shape.rank()))) TensorImpl;
  auto* sizes = reinterpret_cast<int64_t*>(tensor + 1);
  int64_t* steps = sizes + shape.rank();
  static_cast<bp_tensor&>(*tensor) = {.struct_size = sizeof(bp_tensor),
                                      .flags = 0,
                                      .data = nullptr,
                                      .shape = sizes,
                                      .strides = steps,
                                      .numel = 0,
                                      .rank = static_cast<int32_t>(shape.rank()),
                                      .dtype = static_cast<bp_dtype>(dtype),
                                      .version = nullptr,
                                      .device = BP_DEVICE_CPU,
                                      .device_index = 0};
  TensorRef owned = adopt(tensor);

  int64_t dense_stride = 1;
  bool is_empty = false;
  bool contiguous = true;
  for (int64_t dim = shape.rank() - 1; dim >= 0; --dim) {
    require(shape[dim] >= 0, "shape ", shape, " has a negative size");
    sizes[dim] = shape[dim];
    steps[dim] = strides != nullptr && shape[dim] > 1 ? strides[dim] : dense_stride;
    contiguous = contiguous && steps[dim] == dense_stride;
    is_empty = is_empty || shape[dim] == 0;
    require(!__builtin_mul_overflow(dense_stride, std::max<int64_t>(shape[dim], 1), &dense_stride) &&
                dense_stride <= most_elements,
            "shape ", shape, " is too large");
  }
  tensor->numel = is_empty ? 0 : dense_stride;
  if (contiguous || is_empty) tensor->flags = BP_TENSOR_CONTIGUOUS;
  return owned;
}

/// The lowest and highest element offsets of a layout that is not empty.
std::pair<int64_t, int64_t> reach(const TensorImpl& tensor) {
  int64_t low = 0;
  int64_t high = 0;
  for (int64_t dim = 0; dim < tensor.rank; ++dim) {
    int64_t span = 0;
    require(!__builtin_mul_overflow(tensor.shape[dim] - 1, tensor.strides[dim], &span) &&
                span <= most_elements - high && span >= -most_elements - low,
            "strides ", tensor.steps(), " are too large");
    (span < 0 ? low : high) += span;
  }
  return {low, high};
}

void share_storage(TensorImpl& tensor, const TensorImpl& base, int64_t byte_offset) {
  base.storage->refs.increment();
  use_storage(tensor, base.storage, static_cast<std::byte*>(base.data) + byte_offset);
  tensor.flags |= base.flags & BP_TENSOR_READ_ONLY;
}

}  // namespace

void destroy(TensorImpl* tensor) noexcept {
  if (tensor->owns_leaf) static_cast<Leaf*>(tensor->node)->abandon();
  if (tensor->node != nullptr) intrusive_ptr_release(tensor->node);
  release(tensor->storage);
  const std::size_t bytes = block_size(tensor->rank);
  tensor->~TensorImpl();
  free_block(tensor, bytes);
}

TensorRef allocate(DType dtype, Dims shape) {
  TensorRef tensor = make_layout(dtype, shape, nullptr);
  const std::size_t bytes = static_cast<std::size_t>(tensor->numel) * element_size(dtype);
  const bp_allocator* allocator = custom_allocator.load(std::memory_order_acquire);
  if (allocator == nullptr && block_alignment + bytes <= largest_small_block) {
    auto* block = static_cast<std::byte*>(allocate_block(block_alignment + bytes));
    use_storage(*tensor, new (block) Storage{.refs = {}, .begin = block + block_alignment, .bytes = bytes},
                block + block_alignment);
    return tensor;
  }

  // The tensor owns the empty storage first, so that a failure below leaks nothing.
  auto* storage = new (allocate_block(block_alignment)) Storage;
  tensor->storage = storage;
  void* data =
      allocator != nullptr ? allocator->allocate(allocator->user, bytes, tensor->dtype) : allocate_block(bytes);
  require(data != nullptr, "out of memory: cannot allocate ", bytes, " bytes");
  storage->source = allocator != nullptr ? Storage::Source::allocator : Storage::Source::own_block;
  storage->allocator = allocator;
  storage->begin = static_cast<std::byte*>(data);
  storage->bytes = bytes;
  use_storage(*tensor, storage, data);
  return tensor;
}

TensorRef wrap(void* data, DType dtype, Dims shape, Dims strides, bool read_only, void (*release)(void*), void* owner) {
  TensorRef tensor = make_layout(dtype, shape, strides.data());
  const auto size = static_cast<int64_t>(element_size(dtype));
  require(data != nullptr || tensor->numel == 0, "wrap: the data is null, but the shape is ", shape);
  require(reinterpret_cast<uintptr_t>(data) % element_size(dtype) == 0, "wrap: the data is not aligned for ", dtype);
  const auto [low, high] = tensor->numel == 0 ? std::pair<int64_t, int64_t>{0, -1} : reach(*tensor);
  use_storage(*tensor,
              new (allocate_block(block_alignment)) Storage{.refs = {},
                                                            .source = Storage::Source::host,
                                                            .begin = static_cast<std::byte*>(data) + low * size,
                                                            .bytes = static_cast<std::size_t>((high - low + 1) * size),
                                                            .release_owner = release,
                                                            .owner = owner},
              data);
  if (read_only) tensor->flags |= BP_TENSOR_READ_ONLY;
  return tensor;
}

TensorRef view(const TensorImpl& base, Dims shape, Dims strides, int64_t offset) {
  TensorRef tensor = make_layout(base.type(), shape, strides.data());
  const auto size = static_cast<int64_t>(element_size(base.type()));
  if (tensor->numel == 0) {
    offset = 0;
  } else {
    const auto [low, high] = reach(*tensor);
    const int64_t start = (static_cast<std::byte*>(base.data) - base.storage->begin) / size;
    const int64_t capacity = static_cast<int64_t>(base.storage->bytes) / size;
    require(offset >= -(start + low) && offset < capacity - (start + high), "a view of shape ", shape, ", strides ",
            strides, " and offset ", offset, " reaches outside its ", capacity, " elements of storage");
  }
  share_storage(*tensor, base, offset * size);
  return tensor;
}

TensorRef alias(const TensorImpl& base) {
  TensorRef tensor = make_layout(base.type(), base.dims(), base.strides);
  share_storage(*tensor, base, 0);
  return tensor;
}

TensorRef broadcast_view(const TensorImpl& base, Dims shape) {
  require(broadcasts_to(base.dims(), shape), "shape ", base.dims(), " does not broadcast to ", shape);
  TensorRef tensor = make_layout(base.type(), shape, broadcast_strides(base.dims(), base.steps(), shape.rank()).data());
  share_storage(*tensor, base, 0);
  return tensor;
}

void set_allocator(const bp_allocator* allocator) { custom_allocator.store(allocator, std::memory_order_release); }

}  // namespace backplane::core
