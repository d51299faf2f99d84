#include "calls/domain.hpp"

#include "calls/steps.hpp"

namespace backplane::gradcheck {

Constraint TensorHint::constraint() const {
  return {.range = range.value_or(Range{}),
          .closed = closed,
          .structure = structure,
          .is_constant = is_constant || !values.empty(),
          .above = above,
          .csr = csr,
          .is_given = !values.empty() || fixed.defined() || is_csr_index || at,
          .is_pinned = at.has_value()};
}

void apply_domain(Call& call, const Domain& domain) {
  call.traits = domain.traits;
  call.max_order = domain.max_order;
  for (const TensorSlot& slot : tensors_of(call)) {
    const std::vector<TensorHint>& hints = domain.args[slot.parameter].tensors;
    call.constraints[slot.name] = slot.item < hints.size() ? hints[slot.item].constraint() : Constraint{};
  }
}

void apply_first_fitting_domain(Call& call, const std::vector<Domain>& domains) {
  for (const Domain& domain : domains) {
    Call constrained = call;
    apply_domain(constrained, domain);
    // The hints of a domain with a generator are for its free inputs, and a call may hold the generated ones.
    if (domain.generator && !call.generator) {
      for (auto& [name, constraint] : constrained.constraints) constraint = {.is_constant = constraint.is_constant};
    }
    if (!keeps_constraints(constrained)) continue;
    call = std::move(constrained);
    return;
  }
}

}  // namespace backplane::gradcheck
