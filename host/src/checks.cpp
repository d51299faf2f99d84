#include "checks.hpp"

#include <unordered_map>

namespace backplane::host {

bool can_be_written(const Tensor& tensor) {
  for (int64_t dim = 0; dim < tensor.rank() && tensor.numel() > 0; ++dim) {
    if (tensor.stride(dim) == 0 && tensor.size(dim) > 1) return false;
  }
  return (tensor.handle()->flags & BP_TENSOR_READ_ONLY) == 0;
}

std::optional<std::pair<std::size_t, std::size_t>> find_aliased_pair(TensorList tensors) {
  std::unordered_map<const void*, std::size_t> positions;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].numel() == 0) continue;
    const std::size_t first = positions.emplace(tensors[i].raw_data(), i).first->second;
    if (tensors[first].handle() != tensors[i].handle()) return std::pair(first, i);
  }
  return std::nullopt;
}

void require_updatable(std::string_view who, TensorList parameters) {
  require(!parameters.empty(), who, ": needs at least one parameter");
  std::unordered_map<const bp_tensor*, std::size_t> positions;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Tensor& parameter = parameters[i];
    const std::string which = message(who, ": parameter ", i);
    require(parameter.defined(), which, " is an undefined tensor");
    require(can_have_gradient(parameter.dtype()), which, " must be floating, but is ", parameter.dtype());
    require(parameter.is_leaf(), which, " must be a leaf, but is a result of ", parameter.grad_fn());
    require(can_be_written(parameter), which,
            " cannot be written: it is a broadcast view, or wraps const memory or an immutable array; train a clone() "
            "of it");
    const std::size_t first = positions.emplace(parameter.handle(), i).first->second;
    require(first == i, which, " is parameter ", first, " again, and would be updated twice");
  }
}

}  // namespace backplane::host
