// Each source file of a family lists its own operators, so that adding a file needs no edit elsewhere.
#pragma once

#include <backplane/plugin.hpp>
#include <vector>

namespace backplane::kernels {

inline std::vector<void (*)(Plugin&)>& family_parts() {
  static std::vector<void (*)(Plugin&)> parts;
  return parts;
}

/// At namespace scope: `const Registered<Sin, Cos> trigonometry;`.
template <class... Functions>
struct Registered {
  Registered() {
    family_parts().push_back([](Plugin& plugin) { plugin.add<Functions...>(); });
  }
};

}  // namespace backplane::kernels
