// Each source file of a family lists its own operators, so that adding a file needs no edit elsewhere.
#pragma once

#include <backplane/plugin.hpp>
#include <vector>

namespace backplane::kernels {

inline std::vector<Operator (*)()>& family_operators() {
  static std::vector<Operator (*)()> operators;
  return operators;
}

/// At namespace scope: `const Registered<Sin, Cos> trigonometry;`.
template <class... Functions>
struct Registered {
  Registered() { family_operators().insert(family_operators().end(), {&Functions::as_operator...}); }
};

}  // namespace backplane::kernels
