#include <backplane/tensor_file.hpp>

#include "messages.hpp"
#include "spelling/suggest.hpp"

namespace backplane {
namespace {

const NamedTensor* find_named(const NamedTensors& tensors, std::string_view name) {
  // Not std::lower_bound, which may not be given a list that is out of order.
  for (std::size_t low = 0, high = tensors.size(); low < high;) {
    const std::size_t middle = low + (high - low) / 2;
    const int order = tensors[middle].name.compare(name);
    if (order == 0 && (middle == 0 || tensors[middle - 1].name != name)) return &tensors[middle];
    if (order < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
  return found == tensors.end() ? nullptr : &*found;
}

}  // namespace

bool TensorFile::contains(std::string_view name) const { return find_named(tensors, name) != nullptr; }

Tensor TensorFile::operator[](std::string_view name) const {
  if (const NamedTensor* found = find_named(tensors, name)) {
    const auto cause = found->tensor.defined() ? unreadable.end() : unreadable.find(name);
    if (cause != unreadable.end()) fail("tensor ", files::in_quotes(name), ": ", cause->second);
    return found->tensor;
  }
  std::vector<std::string_view> known;
  for (const NamedTensor& named : tensors) known.emplace_back(named.name);
  fail("the file has no tensor named ", files::in_quotes(name), internal::suggestion(name, known));
}

}  // namespace backplane
