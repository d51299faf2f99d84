#pragma once

#include <backplane/abi.h>

#include <atomic>
#include <string>
#include <vector>

#include "operators/signature.hpp"

namespace backplane::core {
struct Implementation;
}

/// A permanent slot, whose implementation an override swaps.
struct bp_operator {
  std::atomic<backplane::core::Implementation*> current;

  backplane::core::Implementation& get() const { return *current.load(std::memory_order_acquire); }
};

namespace backplane::core {

/// An operator's code and description. It is never freed or moved: nodes and the C structs point into it.
struct Implementation {
  explicit Implementation(const bp_operator_def& given);
  Implementation(const Implementation&) = delete;
  Implementation& operator=(const Implementation&) = delete;

  const std::string& name() const { return signature.name; }
  bool has(uint32_t flag) const { return (def.flags & flag) != 0; }
  bool returns_list() const { return fixed_output_count == 0; }
  const bp_parameter& result(std::size_t output) const { return results[returns_list() ? 0 : output]; }
  /// Such as "x" or "tensors[2]". `args` gives the lists' lengths.
  std::string input_name(const bp_value* args, std::size_t input) const;
  void set_library(const std::string& path);

  bp_operator_def def;
  std::string signature_text;
  std::string description;
  std::string library;
  Signature signature;
  std::vector<bp_parameter> parameters;
  std::vector<bp_parameter> results;
  std::vector<const bp_parameter*> pointers;
  /// What a backward gets if every parameter is a single tensor, so that its node stores no arguments; else empty.
  std::vector<bp_value> blank_args;
  /// 0 for a list.
  uint32_t fixed_output_count = 0;
  /// How many plain tensors it takes, if they come before all its other parameters and those are no tensors; else 0.
  uint32_t leading_tensors = 0;
  /// Whether its calls go through run_watched. The standard operators are spared: it would slow a small one by a fifth.
  bool is_watched = true;
  bp_operator_info info{};
  /// Not the registry's slot: this one never changes.
  bp_operator own_slot{this};
};

const bp_operator* define_operator(const bp_operator_def& def);

}  // namespace backplane::core
