#include "saved_tensors.hpp"

#include "messages.hpp"

namespace backplane::files {

TensorFile read_all(SavedTensors saved) {
  TensorFile file{{}, std::move(saved.metadata)};
  for (auto& entry : saved.by_name) {
    SavedTensor& tensor = entry.second;
    NamedTensor& named = file.tensors.emplace_back(NamedTensor{entry.first, {}});
    within_tensor(named.name, [&] {
      try {
        if (tensor.unreadable.empty()) named.tensor = tensor.read();
      } catch (const Unreadable& error) {
        tensor.unreadable = error.what();
      }
    });
    if (!named.tensor.defined()) file.unreadable.emplace(named.name, std::move(tensor.unreadable));
  }
  return file;
}

void require_defined(const NamedTensors& tensors) {
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined()) fail("tensor ", in_quotes(name), " is undefined");
  }
}

NamedTensors in_order_of_name(NamedTensors tensors) {
  std::ranges::sort(tensors, {}, &NamedTensor::name);
  const auto repeated = std::ranges::adjacent_find(tensors, {}, &NamedTensor::name);
  if (repeated != tensors.end()) fail("two tensors are named ", in_quotes(repeated->name));
  return tensors;
}

}  // namespace backplane::files
