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

/// Loads a library for good and runs its `init`. Returns its operators, not yet registered. Errors name the file.
std::vector<Implementation*> open_plugin(const std::filesystem::path& file);

/// abi.h's register_operator.
void offer_operator(bp_registrar& registrar, const bp_operator* op);

/// The folder beside the core library that holds the standard plugins and their manifest.
const std::filesystem::path& installed_plugin_folder();

}  // namespace backplane::core
