#pragma once

#include <backplane/abi.h>

#include <atomic>
#include <string>
#include <vector>

#include "ref.hpp"
#include "signature/signature.hpp"
#include "state.hpp"

namespace backplane::core {
struct Implementation;
}

/// A permanent slot, whose implementation an override swaps.
struct bp_operator {
  std::atomic<backplane::core::Implementation*> current;

  backplane::core::Implementation& get() const { return *current.load(std::memory_order_acquire); }
};

namespace backplane::core {

/// An operator's code and description. Nodes and the C structs point into it, so it never moves, and only a closure is
/// ever freed.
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
  internal::Signature signature;
  std::vector<bp_parameter> parameters;
  std::vector<bp_parameter> results;
  std::vector<const bp_parameter*> pointers;
  /// What a backward gets if every parameter is a single tensor, so that its node stores no arguments; else empty.
  std::vector<bp_value> blank_args;
  /// 0 for a list.
  uint32_t fixed_output_count = 0;
  /// How many plain tensors it takes, if they come before all its other parameters and those are no tensors; else 0.
  uint32_t leading_tensors = 0;
  bp_operator_info info{};
  /// A handle that always means this implementation.
  bp_operator own_slot{this};
  /// The handle that its names find, which an override changes.
  bp_operator named_slot{this};
  /// Set in the adapter for an override that lacks the later parameters: see prefix_override.hpp.
  const Implementation* prefix_override = nullptr;
  const Implementation* defined_before = nullptr;

  /// Whether it came from create_operator. Only then are the next two used.
  bool is_closure = false;
  mutable RefCount refs;
  State owned_user;
};

inline void intrusive_ptr_add_ref(const Implementation* op) noexcept { op->refs.increment(); }
void intrusive_ptr_release(const Implementation* op) noexcept;

/// It is never freed.
Implementation& define_operator(const bp_operator_def& def);
/// abi.h describes these.
const bp_operator* create_operator(const bp_operator_def& def, void (*destroy)(void*));
void retain_operator(const bp_operator* handle) noexcept;
void release_operator(const bp_operator* handle) noexcept;

}  // namespace backplane::core
