// Operators whose names no standard one had.
#include <backplane/ops.hpp>
#include <backplane/plugin.hpp>
namespace bp = backplane;

namespace {

struct Cube : bp::Function<Cube> {
  static constexpr auto signature = "cube(Tensor side, int copies=2) -> Tensor";

  static bp::Tensor compose(const bp::Tensor& side, int64_t copies) { return copies * side * side * side; }
};

/// Its signature happens to be that of a later standard operator, and its meaning is not.
struct Quartic : bp::Function<Quartic> {
  static constexpr auto signature = "quartic(Tensor x) -> Tensor";

  static bp::Tensor compose(const bp::Tensor& x) { return x * x * x * x + x; }
};

/// Passes a failure of the core on, with words of its own before it.
struct Hoard : bp::Function<Hoard> {
  static constexpr auto signature = "hoard(int count) -> const Tensor";

  static bp::Tensor compose(int64_t count) {
    try {
      return bp::empty({count});
    } catch (const bp::Error& error) {
      bp::fail("no room: ", error.what());
    }
  }
};

}  // namespace

BACKPLANE_PLUGIN(plugin) { plugin.add<Cube, Quartic, Hoard>(); }
