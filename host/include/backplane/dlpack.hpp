// Tensors shared with other libraries through DLPack, without a copy. It works with DLPack's header from 0.6 on.
#pragma once

#include <dlpack/dlpack.h>

#include <backplane/create.hpp>
#include <bit>

namespace backplane {
namespace detail {

/// kDLBool, which headers before 0.8 lack.
inline constexpr uint8_t dlpack_bool = 6;

inline DLDataType dlpack_type(DType dtype) {
  const auto number = static_cast<uint8_t>(is_floating(dtype) ? kDLFloat : kDLInt);
  return {dtype == boolean ? dlpack_bool : number, static_cast<uint8_t>(8 * element_size(dtype)), 1};
}

inline DType dtype_from_dlpack(DLDataType type) {
  for (const DTypeInfo& known : dtype_table) {
    const DLDataType ours = dlpack_type(known.dtype);
    if (type.code == ours.code && type.bits == ours.bits && type.lanes == 1) return known.dtype;
  }
  constexpr std::array kinds{"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  fail("from_dlpack: the dtype is ",
       type.code < kinds.size() ? message(kinds[type.code], type.bits)
                                : message("code ", type.code, " of ", type.bits, " bits"),
       type.lanes == 1 ? "" : message(" in ", type.lanes, " lanes"), ", but only ", known_dtypes, " can be shared");
}

inline void require_host_memory(const DLDevice& device) {
  // By number, since a producer's header may be newer than ours.
  const auto type = std::bit_cast<uint32_t>(device.device_type);
  if (type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost) return;
  constexpr std::array names{"",    "",     "CUDA", "",       "OpenCL",       "",       "",       "Vulkan", "Metal",
                             "VPI", "ROCm", "",     "ExtDev", "CUDA managed", "oneAPI", "WebGPU", "Hexagon"};
  const std::string_view name = type < names.size() ? names[type] : "";
  fail("from_dlpack: the tensor is on ", name.empty() ? message("an unknown kind (", type, ") of") : message(name),
       " device ", device.device_id, ", but only the CPU's memory can be shared");
}

inline Tensor wrap_dlpack(const DLTensor& foreign, bool read_only, std::shared_ptr<const void> owner) {
  require_host_memory(foreign.device);
  const DType dtype = dtype_from_dlpack(foreign.dtype);
  require(foreign.ndim >= 0 && foreign.ndim <= BP_MAX_RANK, "from_dlpack: a tensor has from 0 to ", BP_MAX_RANK,
          " dims, not ", foreign.ndim);
  require(foreign.ndim == 0 || foreign.shape != nullptr, "from_dlpack: the shape is null");
  const Dims shape(foreign.shape, foreign.ndim);
  const Dims strides(foreign.strides, foreign.strides == nullptr ? 0 : foreign.ndim);
  // An empty tensor's pointer may be anything.
  const bool has_data = foreign.data != nullptr && std::ranges::count(shape, 0) == 0;
  void* const first = has_data ? static_cast<std::byte*>(foreign.data) + foreign.byte_offset : nullptr;
  return dispatch(dtype, [&]<class T> {
    return read_only ? wrap(static_cast<const T*>(first), shape, strides, std::move(owner))
                     : wrap(static_cast<T*>(first), shape, strides, std::move(owner));
  });
}

/// Calls the deleter when the last copy has gone, or at once if this fails.
template <class Managed>
std::shared_ptr<const void> own_dlpack(Managed* managed) {
  require(managed != nullptr, "from_dlpack: the managed tensor is null");
  return std::shared_ptr<Managed>(managed, [](Managed* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
}

template <class Managed>
Managed* export_dlpack(const Tensor& tensor) {
  struct Export {
    Managed managed;
    /// Detached, so that the consumer keeps the elements alive and not the graph.
    Tensor tensor;
    Shape shape;
    Shape strides;
  };
  void* const data = tensor.numel() == 0 ? nullptr : const_cast<void*>(tensor.raw_data());
  auto* const shared = new Export{{}, tensor.detach(), tensor.shape(), tensor.strides()};
  shared->managed.dl_tensor = {.data = data,
                               .device = {kDLCPU, 0},
                               .ndim = static_cast<int32_t>(tensor.rank()),
                               .dtype = dlpack_type(tensor.dtype()),
                               .shape = shared->shape.data(),
                               .strides = shared->strides.data(),
                               .byte_offset = 0};
  shared->managed.manager_ctx = shared;
  shared->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  return &shared->managed;
}

inline bool is_read_only(const Tensor& tensor) {
  return tensor.defined() && (tensor.handle()->flags & BP_TENSOR_READ_ONLY) != 0;
}

}  // namespace detail

/// The consumer calls the result's deleter, once, on any thread. No gradient crosses. After the consumer has written
/// to the elements, call mark_modified().
[[nodiscard]] inline DLManagedTensor* to_dlpack(const Tensor& tensor) {
  require(!detail::is_read_only(tensor),
          "to_dlpack: the tensor is read-only, which a DLManagedTensor cannot say: clone() it, or use DLPack 1 and "
          "to_dlpack_versioned");
  return detail::export_dlpack<DLManagedTensor>(tensor);
}

/// Takes `managed` over, even if it fails: its deleter then runs at once, and otherwise when the last view or graph
/// that uses the memory has gone.
inline Tensor from_dlpack(DLManagedTensor* managed) {
  std::shared_ptr<const void> owner = detail::own_dlpack(managed);
  return detail::wrap_dlpack(managed->dl_tensor, false, std::move(owner));
}

/// Borrows the elements, as `wrap` does.
inline Tensor from_dlpack(const DLTensor& borrowed, std::shared_ptr<const void> owner = {}) {
  return detail::wrap_dlpack(borrowed, false, std::move(owner));
}

#ifdef DLPACK_MAJOR_VERSION

/// As to_dlpack, but it can say that the tensor is read-only.
[[nodiscard]] inline DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor) {
  auto* const managed = detail::export_dlpack<DLManagedTensorVersioned>(tensor);
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = detail::is_read_only(tensor) ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  return managed;
}

/// Takes `managed` over in the same way. If it is marked read-only, so is the tensor.
inline Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  std::shared_ptr<const void> owner = detail::own_dlpack(managed);
  require(managed->version.major == DLPACK_MAJOR_VERSION, "from_dlpack: the tensor is of DLPack ",
          managed->version.major, ", but this program was built with DLPack ", DLPACK_MAJOR_VERSION);
  return detail::wrap_dlpack(managed->dl_tensor, (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0,
                             std::move(owner));
}

#endif

}  // namespace backplane
