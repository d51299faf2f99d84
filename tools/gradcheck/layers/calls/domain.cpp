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

DTypes dtypes_to_try(const Domain& domain, DTypes possible) {
  const auto needs_real_values = [](const TensorHint& hint) {
    const bool has_real_kind = hint.structure != Structure::none && hint.structure != Structure::full_rank;
    return !hint.dtype && (has_real_kind || !hint.above.empty() || hint.csr);
  };
  bp_dtype bits = possible.bits & domain.dtypes.bits;
  if (domain.example) bits &= (has_complex_tensor(*domain.example) ? complex_dtypes : floating_dtypes).bits;
  for (const ArgumentHint& arg : domain.args) {
    if (std::ranges::any_of(arg.tensors, needs_real_values)) bits &= floating_dtypes.bits;
  }
  return DTypes(bits);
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
