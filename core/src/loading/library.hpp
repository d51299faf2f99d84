// Opening one plugin library.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "operators/implementation.hpp"

struct bp_registrar {
  std::vector<backplane::core::Implementation*> operators;
  /// The first failure to register, in case the plugin ignores it.
  std::string failure;
};

namespace backplane::core {

/// A plugin whose `init` has succeeded. It is never freed.
struct PluginLibrary {
  std::vector<Implementation*> operators;
  /// Whether loading it changed the floating-point mode, which was then put back.
  bool changed_arithmetic = false;
  /// Whether the registry has its operators.
  bool registered = false;
};

/// Loads a library for good, and runs its `init` unless that has succeeded before. Errors name the file, whose path is
/// canonical. Only one thread may call this at a time.
PluginLibrary& open_plugin(const std::filesystem::path& file);

/// abi.h's register_operator.
void offer_operator(bp_registrar& registrar, const bp_operator* op);

/// The folder beside the core library that holds the standard plugins and their manifest.
const std::filesystem::path& installed_plugin_folder();

}  // namespace backplane::core
