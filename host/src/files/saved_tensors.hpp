// The tensors of a file or a checkpoint, known by their headers, before any element has been read.
#pragma once

#include <backplane/tensor_file.hpp>
#include <functional>

namespace backplane::files {

struct SavedTensor {
  std::vector<int64_t> shape;
  DType dtype = float32;
  /// Gives a dense tensor that shares no memory with any other.
  std::function<Tensor()> read;
  /// Why no tensor can hold it, if its header shows that. The other members then mean nothing.
  std::string unreadable;
};

struct SavedTensors {
  std::map<std::string, SavedTensor, std::less<>> by_name;
  Metadata metadata;
};

/// A damaged tensor fails the whole, and one that is sound but that we cannot hold does not.
TensorFile read_all(SavedTensors saved);

/// Refuses undefined tensors, which a file cannot hold.
void require_defined(const NamedTensors& tensors);

/// Refuses two tensors of one name.
NamedTensors in_order_of_name(NamedTensors tensors);

}  // namespace backplane::files
