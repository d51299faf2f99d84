// Operators without hints, right and wrong, on whose arguments, shapes and dtypes gradcheck must make up its own mind.
#include <backplane/ops.hpp>
#include <backplane/plugin.hpp>
#include <csignal>

namespace bp = backplane;

namespace {

/// Multiplies by `Derived::factor` of its settings, and its backward by `Derived::slope` of them.
template <class Derived, class... Settings>
struct Scaling : bp::Function<Derived> {
  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x, Settings... settings) {
    return x * Derived::factor(settings...);
  }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad, Settings... settings) {
    return grad * Derived::slope(settings...);
  }
};

// ---- Right only at their defaults ----

struct ForgetsFloat : Scaling<ForgetsFloat, double> {
  static constexpr auto signature = "forgets_float(Tensor x, float s=1) -> Tensor";
  static double factor(double s) { return s; }
  static double slope(double /*s*/) { return 1; }
};

struct ForgetsFraction : Scaling<ForgetsFraction, double> {
  static constexpr auto signature = "forgets_fraction(Tensor x, float s=2) -> Tensor";
  static double factor(double s) { return s; }
  static double slope(double s) { return std::trunc(s); }
};

struct ForgetsInt : Scaling<ForgetsInt, int64_t> {
  static constexpr auto signature = "forgets_int(Tensor x, int steps=3) -> Tensor";
  static double factor(int64_t steps) { return static_cast<double>(steps); }
  static double slope(int64_t /*steps*/) { return 3; }
};

struct ForgetsBool : Scaling<ForgetsBool, bool> {
  static constexpr auto signature = "forgets_bool(Tensor x, bool negate=False) -> Tensor";
  static double factor(bool negate) { return negate ? -1 : 1; }
  static double slope(bool /*negate*/) { return 1; }
};

struct ForgetsOptional : Scaling<ForgetsOptional, std::optional<double>> {
  static constexpr auto signature = "forgets_optional(Tensor x, float? s=None) -> Tensor";
  static double factor(std::optional<double> s) { return s.value_or(1); }
  static double slope(std::optional<double> /*s*/) { return 1; }
};

struct ForgetsItem : Scaling<ForgetsItem, bp::Dims> {
  static constexpr auto signature = "forgets_item(Tensor x, int[] steps=[1,1]) -> Tensor";
  static double factor(bp::Dims steps) { return static_cast<double>(steps[0]); }
  static double slope(bp::Dims steps) { return static_cast<double>(steps[1]); }
};

struct ForgetsInner : Scaling<ForgetsInner, double, double> {
  static constexpr auto signature = "forgets_inner(Tensor x, float weight=0, float s=1) -> Tensor";
  static double factor(double weight, double s) { return 1 + weight * s; }
  static double slope(double weight, double /*s*/) { return 1 + weight; }
};

struct ForgetsDim : bp::Function<ForgetsDim> {
  static constexpr auto signature = "forgets_dim(Tensor x, int dim=-1) -> Tensor";
  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x, int64_t dim) {
    return x + bp::sum(x, dim, true);
  }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) {
    return grad + bp::sum(grad, -1, true);
  }
};

struct TrustsMode : Scaling<TrustsMode, int64_t> {
  static constexpr auto signature = "trusts_mode(Tensor x, int mode=0) -> Tensor";
  static double factor(int64_t mode) { return mode > 1 ? std::raise(SIGSEGV) : 2; }
  static double slope(int64_t /*mode*/) { return 2; }
};

// ---- Right, and prone to a false positive at other values ----

/// It trusts its arguments, and dies of any that a caller would know to avoid.
struct RightTrusting : Scaling<RightTrusting, double, double, int64_t, int64_t> {
  static constexpr auto signature =
      "right_trusting(Tensor x, float p=0.9, float tolerance=1e-12, int stride=1, int limit=9223372036854775807) -> "
      "Tensor";
  static double factor(double p, double tolerance, int64_t stride, int64_t limit) {
    if (p <= 0 || p >= 1 || tolerance <= 0 || tolerance > 1e-11 || stride < 1 || limit < 1) std::raise(SIGSEGV);
    return static_cast<double>(stride) / (1 - p);
  }
  static double slope(double p, double /*tolerance*/, int64_t stride, int64_t /*limit*/) {
    return static_cast<double>(stride) / (1 - p);
  }
};

struct RightPower : bp::Function<RightPower> {
  static constexpr auto signature = "right_power(Tensor x, float p=2) -> Tensor";
  static bp::Tensor compose(const bp::Tensor& x, double p) { return bp::pow(x, p); }
};

struct RightNoise : bp::Function<RightNoise> {
  static constexpr auto signature = "right_noise(Tensor x, float rate=0) -> Tensor";
  static bp::Tensor compose(const bp::Tensor& x, double rate) {
    return x * (1 + rate * bp::randn(x.shape(), x.dtype()));
  }
};

struct RightFixed : bp::Function<RightFixed> {
  static constexpr auto signature = R"(right_fixed(Tensor x, str mode="plain", int version=1) -> Tensor)";
  static bp::Tensor compose(const bp::Tensor& x, std::string_view /*mode*/, int64_t version) {
    bp::require(version == 1, "knows only version 1");
    return x * 2;
  }
};

// ---- Shapes ----

struct ShapeDot : bp::Function<ShapeDot> {
  static constexpr auto signature = "shape_dot(Tensor a, Tensor b) -> Tensor";
  static bp::Tensor compose(const bp::Tensor& a, const bp::Tensor& b) {
    bp::require(a.rank() == 1 && a.shape() == b.shape(), "takes two vectors of one length");
    return bp::sum(a * b);
  }
};

struct ShapeBias : bp::Function<ShapeBias> {
  static constexpr auto signature = "shape_bias(Tensor x, Tensor? bias=None) -> Tensor";
  static bp::Tensor compose(const bp::Tensor& x, const bp::Tensor& bias) {
    bp::require(x.rank() == 2, "x must be a matrix");
    bp::require(!bias.defined() || (bias.rank() == 1 && bias.size(0) == x.size(1)), "bias must be a row");
    return bias.defined() ? x + bias : x * 1;
  }
};

template <class Derived>
struct Shaped : bp::Function<Derived> {
  static bp::Tensor compose(const bp::Tensor& x) {
    bp::require(Derived::takes(x), "does not take ", x.shape());
    return x * 2;
  }
};

struct ShapeMatrix : Shaped<ShapeMatrix> {
  static constexpr auto signature = "shape_matrix(Tensor x) -> Tensor";
  static bool takes(const bp::Tensor& x) { return x.rank() == 2; }
};

struct ShapeRows : Shaped<ShapeRows> {
  static constexpr auto signature = "shape_rows(Tensor x) -> Tensor";
  static bool takes(const bp::Tensor& x) { return x.rank() >= 1; }
};

struct ShapePoints : Shaped<ShapePoints> {
  static constexpr auto signature = "shape_points(Tensor x) -> Tensor";
  static bool takes(const bp::Tensor& x) { return x.rank() == 2 && x.size(1) == 3; }
};

// ---- Dtypes ----

template <class Derived, class T>
struct Reading : bp::Function<Derived> {
  static bp::Tensor compose(const bp::Tensor& x) {
    static_cast<void>(x.data<T>());
    return x * 2;
  }
};

struct OnlyDouble : Reading<OnlyDouble, double> {
  static constexpr auto signature = "only_double(Tensor x) -> Tensor";
};

struct OnlyFloat : Reading<OnlyFloat, float> {
  static constexpr auto signature = "only_float(Tensor x) -> Tensor";
};

struct DeclaredDouble : Reading<DeclaredDouble, double> {
  static constexpr auto signature = "declared_double(Tensor x) -> Tensor";
  static constexpr bp::Traits traits{.dtypes = bp::float64};
};

struct PlainIndex : bp::Function<PlainIndex> {
  static constexpr auto signature = "plain_index(Tensor x, Tensor index) -> Tensor";
  static bp::Tensor compose(const bp::Tensor& x, const bp::Tensor& index) {
    static_cast<void>(index.data<int64_t>());
    return x * 2;
  }
};

struct Narrows : bp::Function<Narrows> {
  static constexpr auto signature = "narrows(Tensor x) -> Tensor";
  static bp::Tensor compose(const bp::Tensor& x) { return (x * 2).to(bp::float32); }
};

}  // namespace

BACKPLANE_PLUGIN(plugin) {
  plugin.add<ForgetsFloat, ForgetsFraction, ForgetsInt, ForgetsBool, ForgetsOptional, ForgetsItem, ForgetsInner,
             ForgetsDim, TrustsMode, RightTrusting, RightPower, RightNoise, RightFixed, ShapeDot, ShapeBias,
             ShapeMatrix, ShapeRows, ShapePoints, OnlyDouble, OnlyFloat, DeclaredDouble, PlainIndex, Narrows>();
}
