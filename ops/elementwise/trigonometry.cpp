#include "kernels/family.hpp"
#include "kernels/pointwise.hpp"

namespace backplane::kernels {
namespace {

struct Sin : Unary<Sin> {
  static constexpr auto signature = "sin(Tensor x) -> Tensor";
  static constexpr auto description = "The sine of x in radians";

  static auto value(auto x) { return sin(x); }
  static auto gradient(auto g, auto x) { return g * cos(x); }
};

struct Cos : Unary<Cos> {
  static constexpr auto signature = "cos(Tensor x) -> Tensor";
  static constexpr auto description = "The cosine of x in radians";

  static auto value(auto x) { return cos(x); }
  static auto gradient(auto g, auto x) { return -g * sin(x); }
};

const Registered<Sin, Cos> trigonometry;

}  // namespace
}  // namespace backplane::kernels
