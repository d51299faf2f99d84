// The entry point of every family's library.
#include <backplane/ops/names.hpp>

#include "kernels/family.hpp"

BACKPLANE_PLUGIN(plugin) {
  for (const auto define : backplane::kernels::family_operators()) {
    const backplane::Operator op = define();
    plugin.add_qualified(op, backplane::standard_scope, backplane::detail::is_reserved_name(op.name()));
  }
}
