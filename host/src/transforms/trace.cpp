#include "transforms/trace.hpp"

#include <backplane/interceptor.hpp>

namespace backplane::host {
namespace {

constexpr char trace_key = 0;

template <class Accept>
bool has_entry_upstream(const Tensor& tensor, const Tensor& oldest, Accept accept) {
  const auto has_entry = [](void* user, void* trace) noexcept -> int32_t {
    return std::ranges::any_of(static_cast<Trace*>(trace)->entries, *static_cast<Accept*>(user)) ? 1 : 0;
  };
  int32_t found = 0;
  detail::check(
      detail::interception().find_annotation(tensor.handle(), &trace_key, oldest.handle(), has_entry, &accept, &found));
  return found != 0;
}

}  // namespace

Pin new_pin() {
  static constinit std::atomic<Pin> latest = pinned_for_ever;
  return ++latest;
}

Perturbation* Trace::at(const Level& level) {
  const auto found = std::ranges::find_if(entries, [&](const Entry& entry) { return entry.level.get() == &level; });
  return found != entries.end() ? &found->perturbation : nullptr;
}

Trace* trace_of(const Tensor& tensor) {
  return static_cast<Trace*>(detail::interception().annotation(tensor.handle(), &trace_key));
}

Trace& add_trace(const Tensor& tensor) {
  const bp_interception_extension& core = detail::interception();
  auto* trace = new Trace;
  detail::check(
      core.annotate(tensor.handle(), &trace_key, trace, [](void* kept) { delete static_cast<Trace*>(kept); }));
  return *trace;
}

Trace& trace_for(const Tensor& tensor) {
  Trace* trace = trace_of(tensor);
  return trace != nullptr ? *trace : add_trace(tensor);
}

Pin pin_of(const Trace* trace, Pin otherwise) {
  if (trace == nullptr) return otherwise;
  bool is_current = false;
  for (const Trace::Entry& entry : trace->entries) {
    if (!entry.level->is_running) continue;
    // That level cannot see this thread's calls, and will look for their inputs in the graph.
    if (entry.level->thread != std::this_thread::get_id()) return pinned_for_ever;
    is_current = true;
  }
  if (trace->has_forgotten) return unpinned;
  return is_current ? trace->pin : otherwise;
}

void forget_history(const Tensor& tensor, Trace& trace) {
  detail::check(detail::interception().forget_history(tensor.handle()));
  trace.has_forgotten = true;
}

bool comes_from(const Tensor& tensor, const Level& level, const Tensor& oldest, bool perturbed) {
  return has_entry_upstream(tensor, oldest, [&](const Trace::Entry& entry) {
    return entry.level.get() == &level && (entry.perturbation.is_perturbed || !perturbed);
  });
}

RunningLevel::RunningLevel() : outer_(std::exchange(innermost, this)) { ++in_process; }

RunningLevel::~RunningLevel() {
  --in_process;
  level_->is_running = false;
  innermost = outer_;
}

void RunningLevel::note_leaf(const Tensor& leaf) {
  if (!any()) return;
  Trace& trace = add_trace(leaf);
  trace.pin = new_pin();
  for (const RunningLevel* each = innermost; each != nullptr; each = each->outer_)
    trace.entries.push_back({each->level_, {}});
}

bool RunningLevel::perturbs_any(TensorList tensors) {
  const auto is_perturbed = [](const Trace::Entry& entry) {
    return entry.perturbation.is_perturbed && entry.level->is_running;
  };
  return in_process > 0 && std::ranges::any_of(tensors, [&](const Tensor& tensor) {
           return has_entry_upstream(tensor, Tensor(), is_perturbed);
         });
}

}  // namespace backplane::host
