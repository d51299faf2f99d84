#pragma once

#include <backplane/tensor.hpp>
#include <string>
#include <vector>

namespace backplane {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// What a module or an optimiser carries, and what a file holds.
using NamedTensors = std::vector<NamedTensor>;

/// Joins parts into one list, with each part's name and a dot before its tensors' names:
/// `nest({{"model", model.state()}, {"optimizer", adam.state()}})`.
inline NamedTensors nest(List<std::pair<std::string, NamedTensors>> parts) {
  NamedTensors all;
  for (const auto& [prefix, tensors] : parts) {
    for (const auto& [name, tensor] : tensors) all.push_back({message(prefix, '.', name), tensor});
  }
  return all;
}

}  // namespace backplane
