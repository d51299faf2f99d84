#include "loading/registry.hpp"

#include "fork_safety.hpp"
#include "loading/transaction.hpp"
#include "manifest/file_kind.hpp"
#include "manifest/installations.hpp"
#include "spelling/suggest.hpp"

namespace backplane::core {
namespace {

namespace fs = std::filesystem;

struct Registry {
  /// Held for a whole load, which runs plugins' code. Only a load changes anything here.
  CallbackMutex loading{"loading a plugin"};
  /// Held briefly, so that a look-up does not wait for another thread's load.
  ShortMutex reading;
  Names names;
  std::atomic<bool> standard_loaded = false;
  /// True only on the thread that holds `loading`, so a plugin is calling.
  bool in_load = false;
};

// Made as the core is loaded, since a fork could catch a function's static half made.
Registry* const the_registry = [] {
  auto* made = new Registry;
  made->loading.wait_before_forks();
  return made;
}();

Registry& registry() { return *the_registry; }

bool is_qualified(std::string_view name) { return name.find("::") != std::string_view::npos; }

/// Its caller holds the registry's `loading`.
LoadReport load_manifest(const fs::path& target) {
  // The inner load could not be undone if the outer one failed.
  require(!registry().in_load, "a plugin cannot load others while it is being loaded; include them in its manifest");
  struct InLoad {
    InLoad() { registry().in_load = true; }
    ~InLoad() { registry().in_load = false; }
  } const in_load;
  Transaction transaction(registry().names);
  for (const internal::PluginEntry& entry : internal::read_manifest(target, internal::HintFiles::skip).plugins) {
    try {
      transaction.add(entry);
    } catch (const Error& error) {
      fail(error.kind(), entry.place, error.what());
    }
  }
  const std::scoped_lock lock(registry().reading);
  return transaction.commit();
}

/// A host may ship the core alone, so a standard manifest that is absent is no error.
void load_standard() {
  Registry& state = registry();
  if (state.standard_loaded.load(std::memory_order_acquire)) return;
  const std::scoped_lock lock(state.loading);
  if (state.standard_loaded || state.in_load) return;
  if (!internal::is_absent(standard_manifest_path())) load_manifest(standard_manifest_path());
  state.standard_loaded.store(true, std::memory_order_release);
}

}  // namespace

LoadReport load_target(const fs::path& target) {
  load_standard();
  const std::scoped_lock lock(registry().loading);
  return load_manifest(internal::find_in_plugin_folders(target, installed_plugin_folder()));
}

const bp_operator* find_operator(std::string_view name) {
  load_standard();
  const std::scoped_lock lock(registry().reading);
  if (const auto found = registry().names.find(name); found != registry().names.end()) return found->second.slot;
  std::vector<std::string_view> known;
  for (const auto& [each, binding] : registry().names) {
    if (is_qualified(each) == is_qualified(name)) known.emplace_back(each);
  }
  fail("there is no operator \"", name, '"',
       internal::is_absent(standard_manifest_path())
           ? message("; the standard ones would be in ", standard_manifest_path().string())
           : internal::suggestion(name, known));
}

std::vector<const bp_operator*> registered_operators() {
  load_standard();
  const std::scoped_lock lock(registry().reading);
  std::vector<const bp_operator*> all;
  for (const auto& [name, binding] : registry().names) {
    if (!is_qualified(name)) all.push_back(binding.slot);
  }
  return all;
}

const void* host_extension(std::string_view name) {
  load_standard();
  return find_extension(name);
}

}  // namespace backplane::core
