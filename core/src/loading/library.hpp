// Opening one plugin library.
#pragma once

#include <exception>
#include <filesystem>
#include <string>
#include <vector>

#include "extensions.hpp"
#include "operators/implementation.hpp"

namespace backplane::core {

/// An operator as its plugin registered it.
struct Registration {
  Implementation* op;
  /// Empty if it has no scope.
  std::string qualified_name;
  /// Whether its bare name goes to another plugin that registers it.
  bool yields_name = false;
  /// The handle that finds it, once the registry has it.
  const bp_operator* slot = nullptr;
};

}  // namespace backplane::core

struct bp_registrar {
  std::vector<backplane::core::Registration> operators;
  std::vector<backplane::core::HostExtension> extensions;
  /// The first failure to register, in case the plugin ignores it.
  std::exception_ptr failure;
};

namespace backplane::core {

/// A plugin whose `init` has succeeded. It is never freed.
struct PluginLibrary {
  std::vector<Registration> operators;
  std::vector<HostExtension> extensions;
  /// Whether loading it changed the floating-point mode, which was then put back.
  bool changed_arithmetic = false;
  /// Whether the registry has its operators.
  bool registered = false;
};

/// Loads a library for good, and runs its `init` unless that has succeeded before. Errors name the file, whose path is
/// canonical. Only one thread may call this at a time.
PluginLibrary& open_plugin(const std::filesystem::path& file);

/// abi.h's register_qualified; `scope` is null for register_operator.
void offer_operator(bp_registrar& registrar, const bp_operator* handle, const char* scope, bool reserves_name);
/// abi.h's provide_extension.
void offer_extension(bp_registrar& registrar, const char* name, const void* table);

/// The folder beside the core library that holds the standard plugins and their manifest.
const std::filesystem::path& installed_plugin_folder();
const std::filesystem::path& standard_manifest_path();

}  // namespace backplane::core
