// Validates what a hint says of each argument on its own.
#pragma once

#include <backplane/gradcheck/hints.hpp>

#include "calls/domain.hpp"
#include "hints/hint_error.hpp"

namespace backplane::gradcheck {

/// Reads the arguments of one hint, which share the names of their dims.
class ArgumentReader {
 public:
  TensorHint tensor(const bp_parameter& parameter, const InputHint& given, const HintPath& path);
  Setting setting(const bp_parameter& parameter, const SettingHint& given, const HintPath& path);
  /// After all arguments: each name in an integer must be that of a dim.
  void require_known_dims() const;

 private:
  SizeExpression integer(const Quantity& given, const HintPath& path);
  void read_range(const std::vector<Quantity>& range, const HintPath& path, TensorHint& hint);

  std::set<std::string> dim_names_;
  std::vector<std::pair<std::string, HintPath>> used_names_;
};

/// What a tensor is taken for if no hint gives its dtype. None is floating.
std::optional<DType> usual_dtype(const bp_parameter& parameter);

}  // namespace backplane::gradcheck
