// Loading plugins, and seeing what is loaded.
#pragma once

#include <backplane/operator.hpp>
#include <string>
#include <vector>

namespace backplane {

struct Loaded {
  /// Those of every library named, even one that was loaded before.
  std::vector<Operator> operators;
  /// Such as an optional library that is missing.
  std::vector<std::string> notes;
};

namespace detail {

/// Receives the table's callbacks, which cannot report a failure.
struct Collector {
  Loaded loaded;
  bp_status status = BP_OK;

  static void on_operator(void* user, const bp_operator* op) noexcept {
    auto& self = *static_cast<Collector*>(user);
    self.status |= guarded([&] { self.loaded.operators.emplace_back(op); });
  }
  static void on_note(void* user, const char* text) noexcept {
    auto& self = *static_cast<Collector*>(user);
    self.status |= guarded([&] { self.loaded.notes.emplace_back(text); });
  }
};

}  // namespace detail

/// Loads a manifest, a folder that holds ops.toml, or a plugin library: wholly, or not at all.
/// That runs the plugins' code with the host's rights, so load only what you trust.
inline Loaded load(const std::string& path) {
  detail::Collector collector;
  const bp_load_listener listener{sizeof listener, &collector, detail::Collector::on_operator,
                                  detail::Collector::on_note};
  detail::check(api().load(path.c_str(), &listener));
  detail::check(collector.status);
  return std::move(collector.loaded);
}

/// Every registered operator, in order of name.
inline std::vector<Operator> operators() {
  detail::Collector collector;
  detail::check(api().list_operators(detail::Collector::on_operator, &collector));
  detail::check(collector.status);
  return std::move(collector.loaded.operators);
}

/// The manifest beside the core library, which is loaded on first need, before any other.
inline std::string standard_manifest() { return detail::check(api().standard_manifest()); }

}  // namespace backplane
