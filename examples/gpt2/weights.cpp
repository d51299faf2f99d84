#include "weights.hpp"

#include <backplane/safetensors.hpp>

namespace bp = backplane;

Weights::Weights(const std::filesystem::path& path, std::string_view prefix)
    : file_(path.string()), left_(std::make_shared<std::map<std::string, bp::Tensor>>()) {
  const bp::TensorFile saved = bp::load_safetensors(path);
  for (const auto& [saved_name, tensor] : saved.tensors) {
    const std::string name = saved_name.substr(saved_name.starts_with(prefix) ? prefix.size() : 0);
    bp::require(left_->emplace(name, tensor).second, file_, ": has \"", name, "\" both with and without \"", prefix,
                '"');
  }
}

Weights Weights::operator/(const std::string& name) const {
  Weights part = *this;
  part.scope_ += name + '.';
  return part;
}

bp::Tensor Weights::take(const std::string& name, bp::Dims shape) const {
  const auto entry = left_->extract(scope_ + name);
  bp::require(!entry.empty(), file_, ": lacks the tensor \"", scope_, name, '"');
  const bp::Tensor& tensor = entry.mapped();
  bp::require(tensor.defined() && bp::is_floating(tensor.dtype()), file_, ": \"", entry.key(),
              "\" is not of a floating type that can be read");
  bp::require(tensor.shape() == shape, file_, ": \"", entry.key(), "\" is ", tensor.shape(), ", but the model needs ",
              shape);
  return tensor.to(bp::float32);
}

void Weights::require_all_taken() const {
  if (!left_->empty()) bp::fail(file_, ": the model has no place for the tensor \"", left_->begin()->first, '"');
}
