#include <backplane/ad.hpp>
#include <backplane/plugin.hpp>
namespace ad = backplane::ad;

namespace {

// Write only the forward, as you would for double. Its first and second derivatives follow from it.
template <class T>
T forward(T x, double scale) {
  using std::sin;
  return sin(scale * x);
}

}  // namespace

// For a function of whole tensors, and not of each element, use ad::make_operator.
BACKPLANE_PLUGIN(plugin) {
  const auto function = [](auto x, double scale) { return forward(x, scale); };
  plugin.add(ad::make_elementwise("my_operator(Tensor x, float scale=1) -> Tensor", function, "sin(scale * x)"));
}
