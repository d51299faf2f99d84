#pragma once

#include <backplane/named_tensor.hpp>
#include <filesystem>
#include <map>
#include <memory>

/// The tensors of a file, for layers to take as their parameters: `(weights / "h.0" / "ln_1").take("bias", {768})`.
///
/// `restore` would fill a model that exists already, as `load_state_dict` does. This way is `from_pretrained`'s: it
/// draws no random weights only to overwrite them, and never holds a second copy.
class Weights {
 public:
  /// Names lose `prefix` where they have it.
  Weights(const std::filesystem::path& path, std::string_view prefix);

  /// The part whose names start with `name` and a dot. It shares the tensors with the whole.
  Weights operator/(const std::string& name) const;

  bool contains(const std::string& name) const { return left_->contains(scope_ + name); }
  /// Hands a tensor over, in float32. It is an error if it is missing or has another shape.
  backplane::Tensor take(const std::string& name, backplane::Dims shape) const;
  /// Drops a tensor, if it is there.
  void ignore(const std::string& name) const { left_->erase(scope_ + name); }
  /// A tensor that no layer took means that the file is another model's.
  void require_all_taken() const;

  const std::string& file() const { return file_; }

 private:
  std::string file_;
  std::string scope_;
  std::shared_ptr<std::map<std::string, backplane::Tensor>> left_;
};
