#include "loading/registry.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "loading/file_kind.hpp"
#include "loading/library.hpp"
#include "loading/manifest.hpp"
#include "loading/search.hpp"
#include "suggest.hpp"

namespace backplane::core {
namespace {

namespace fs = std::filesystem;

using Slots = std::map<std::string, bp_operator, std::less<>>;

struct Registry {
  /// Held for a whole load, which runs plugins' code. Only a load changes anything here.
  std::recursive_mutex loading;
  /// Held briefly, so that a look-up does not wait for another thread's load.
  std::mutex reading;
  Slots slots;
  std::atomic<bool> standard_loaded = false;
  /// True only on the thread that holds `loading`, so a plugin is calling.
  bool in_load = false;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

void require_listed_operators(const PluginEntry& entry, const fs::path& file, const std::vector<Implementation*>& ops) {
  if (!entry.operators) return;
  std::vector<std::string_view> registered;
  registered.reserve(ops.size());
  for (const Implementation* op : ops) registered.emplace_back(op->name());
  const std::set<std::string_view> offered(registered.begin(), registered.end());
  const std::set<std::string_view> listed(entry.operators->begin(), entry.operators->end());
  for (const std::string_view name : listed) {
    if (offered.contains(name)) continue;
    std::string advice = suggestion(name, registered);
    if (advice.empty() && registered.size() <= 8) advice = message("; it registers ", registered);
    fail(file.string(), " does not register \"", name, '"', advice);
  }
  for (const std::string_view name : offered) {
    require(listed.contains(name), file.string(), " also registers \"", name,
            "\", which is not among its operators here");
  }
}

enum class Source : bool { standard, other };

/// Gathers what a load will change, so that a failure anywhere changes nothing.
class Transaction {
 public:
  explicit Transaction(Source source) : source_(source) {}

  void add(const PluginEntry& entry) {
    const SearchResult found = find_library(entry, installed_plugin_folder());
    if (found.file.empty()) {
      require(entry.optional, found.why_not);
      report_.notes.push_back(message(entry.place, "skipped an optional plugin: ", found.why_not));
      return;
    }
    PluginLibrary& library = open_plugin(found.file);
    require_listed_operators(entry, found.file, library.operators);
    if (!libraries_.insert(&library).second) return;
    if (!library.registered) add_library(library, entry, found.file);
    for (const Implementation* op : library.operators) {
      const bp_operator* slot = slot_named(op->name());
      if (reported_.insert(slot).second) report_.operators.push_back(slot);
    }
  }

  LoadReport commit() {
    // Merging moves the map's nodes, so it cannot fail, and slots keep their addresses.
    const std::scoped_lock lock(registry().reading);
    registry().slots.merge(new_slots_);
    for (PluginLibrary* library : libraries_) library->registered = true;
    for (const auto& [slot, op] : overrides_) slot->current.store(op, std::memory_order_release);
    return std::move(report_);
  }

 private:
  void add_library(const PluginLibrary& library, const PluginEntry& entry, const fs::path& file) {
    for (Implementation* op : library.operators) {
      add_operator(*op, entry.overrides);
      if (source_ == Source::standard) op->is_watched = false;
    }
    if (!library.changed_arithmetic) return;
    report_.notes.push_back(message(entry.place, file.string(),
                                    " changed the floating-point mode as it loaded, as linking with -ffast-math does; "
                                    "the mode was put back"));
  }

  bp_operator* slot_named(const std::string& name) {
    for (Slots* slots : {&registry().slots, &new_slots_}) {
      if (const auto found = slots->find(name); found != slots->end()) return &found->second;
    }
    return nullptr;
  }

  void add_operator(Implementation& op, bool overrides) {
    bp_operator* slot = slot_named(op.name());
    if (slot == nullptr) {
      op.info.replaced = nullptr;
      new_slots_[op.name()].current = &op;
      return;
    }
    const Implementation& earlier = overrides_.contains(slot) ? *overrides_[slot] : slot->get();
    require(earlier.library != op.library, op.library, " registers \"", op.name(), "\" twice");
    require(overrides, op.library, " registers \"", op.name(), "\", which ", earlier.library,
            " has registered already; to replace it, give this plugin override = true");
    require(op.signature == earlier.signature, op.library, " cannot override \"", op.name(), "\": its signature is ",
            op.signature_text, ", but that of ", earlier.library, " is ", earlier.signature_text);
    op.info.replaced = &earlier.own_slot;
    overrides_[slot] = &op;
  }

  Source source_;
  Slots new_slots_;
  std::set<PluginLibrary*> libraries_;
  std::map<bp_operator*, Implementation*> overrides_;
  std::set<const bp_operator*> reported_;
  LoadReport report_;
};

/// Its caller holds the registry's `loading`.
LoadReport load_manifest(const fs::path& target, Source source) {
  // The inner load could not be undone if the outer one failed.
  require(!registry().in_load, "a plugin cannot load others while it is being loaded; include them in its manifest");
  struct InLoad {
    InLoad() { registry().in_load = true; }
    ~InLoad() { registry().in_load = false; }
  } const in_load;
  Transaction transaction(source);
  for (const PluginEntry& entry : read_manifest(target).plugins) {
    try {
      transaction.add(entry);
    } catch (const Error& error) {
      fail(entry.place, error.what());
    }
  }
  return transaction.commit();
}

/// A host may ship the core alone, so a standard manifest that is absent is no error.
void load_standard() {
  Registry& state = registry();
  if (state.standard_loaded.load(std::memory_order_acquire)) return;
  const std::scoped_lock lock(state.loading);
  if (state.standard_loaded || state.in_load) return;
  if (!is_absent(standard_manifest_path())) load_manifest(standard_manifest_path(), Source::standard);
  state.standard_loaded.store(true, std::memory_order_release);
}

}  // namespace

LoadReport load_target(const fs::path& target) {
  load_standard();
  const std::scoped_lock lock(registry().loading);
  return load_manifest(target, Source::other);
}

const bp_operator* find_operator(std::string_view name) {
  load_standard();
  const std::scoped_lock lock(registry().reading);
  if (const auto found = registry().slots.find(name); found != registry().slots.end()) return &found->second;
  std::vector<std::string_view> known;
  for (const auto& [each, slot] : registry().slots) known.emplace_back(each);
  fail("there is no operator \"", name, '"',
       is_absent(standard_manifest_path())
           ? message("; the standard ones would be in ", standard_manifest_path().string())
           : suggestion(name, known));
}

std::vector<const bp_operator*> registered_operators() {
  load_standard();
  const std::scoped_lock lock(registry().reading);
  std::vector<const bp_operator*> all;
  for (const auto& [name, slot] : registry().slots) all.push_back(&slot);
  return all;
}

const fs::path& standard_manifest_path() {
  static const auto* const path = new fs::path(installed_plugin_folder() / "ops.toml");
  return *path;
}

}  // namespace backplane::core
