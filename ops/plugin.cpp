// The entry point of every family's library.
#include "kernels/family.hpp"

BACKPLANE_PLUGIN(plugin) {
  for (const auto add_part : backplane::kernels::family_parts()) add_part(plugin);
}
