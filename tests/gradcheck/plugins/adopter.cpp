// Operators of a project that adopts gradcheck: some are slow, some have known faults, and some need debugging.
#include <backplane/plugin.hpp>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>

namespace bp = backplane;

namespace {

/// Applies a function to each element of `x`, with that of `weights` as a factor if they are given.
template <class Formula>
bp::Tensor mapped(const bp::Tensor& x, Formula formula, const bp::Tensor& weights = {}) {
  const bp::Tensor y = bp::empty_like(x);
  for (int64_t i = 0; i < x.numel(); ++i)
    y.mutable_data<double>()[i] = formula(x.data<double>()[i]) * (weights.defined() ? weights.data<double>()[i] : 1);
  return y;
}

/// A sine in float64. `Derived` may replace any of the three hooks.
template <class Derived>
struct Elementwise : bp::Function<Derived> {
  static constexpr bp::Traits traits{.dtypes = bp::float64};
  static double value(double x) { return std::sin(x); }
  static double slope(double x) { return std::cos(x); }
  static void in_forward(const bp::Tensor& /*x*/) {}

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x) {
    ctx.save(x);
    Derived::in_forward(x);
    return mapped(x, Derived::value);
  }
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad) {
    return mapped(ctx.saved(0), Derived::slope, grad);
  }
};

/// Its fault is the one that ADOPTER_FAULT names.
struct Changing : Elementwise<Changing> {
  static constexpr auto signature = "changing(Tensor x) -> Tensor";
  static bool has(std::string_view fault) {
    const char* chosen = std::getenv("ADOPTER_FAULT");
    return chosen != nullptr && chosen == fault;
  }
  static void in_forward(const bp::Tensor& /*x*/) { bp::require(!has("refuses"), "it takes nothing"); }
  static double value(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
  static double slope(double x) {
    if (has("tail")) return 1 - std::exp(-value(x));
    return std::exp(x - value(x)) * (has("factor") ? 2 : has("sign") ? -1 : has("nan") ? NAN : 1);
  }
};

struct Prints : Elementwise<Prints> {
  static constexpr auto signature = "prints(Tensor x) -> Tensor";
  static void in_forward(const bp::Tensor& /*x*/) {
    static bool has_printed = false;
    if (!std::exchange(has_printed, true)) std::fputs("one line\nan \033[31mopen one", stdout);
  }
};

/// Is wrong, and after that has been found it waits for the file that ADOPTER_GATE names.
struct Waits : Elementwise<Waits> {
  static constexpr auto signature = "waits(Tensor x) -> Tensor";
  static double slope(double x) { return 2 * std::cos(x); }
  static void in_forward(const bp::Tensor& x) {
    const char* gate = std::getenv("ADOPTER_GATE");
    while (gate != nullptr && x.numel() > 1000 && !std::filesystem::exists(gate))
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
};

[[gnu::noinline]] void give_up() { std::abort(); }

struct WrongThenAborts : Elementwise<WrongThenAborts> {
  static constexpr auto signature = "wrong_then_aborts(Tensor x) -> Tensor";
  static double slope(double x) { return 2 * std::cos(x); }
  static void in_forward(const bp::Tensor& x) {
    if (x.numel() > 1000) give_up();
  }
};

[[gnu::noinline]] int64_t descend(int64_t depth) { return depth < 0 ? 0 : descend(depth + 1) + 1; }

struct Recurses : Elementwise<Recurses> {
  static constexpr auto signature = "recurses(Tensor x) -> Tensor";
  static void in_forward(const bp::Tensor& x) { descend(x.numel()); }
};

[[gnu::noinline]] void wait_for_ever() { std::this_thread::sleep_for(std::chrono::hours(1)); }

struct Sleeps : Elementwise<Sleeps> {
  static constexpr auto signature = "sleeps(Tensor x) -> Tensor";
  static void in_forward(const bp::Tensor& /*x*/) { wait_for_ever(); }
};

/// Is wrong, and takes only what the generator `above_two` makes.
struct NeedsGenerator : Elementwise<NeedsGenerator> {
  static constexpr auto signature = "needs_generator(Tensor x) -> Tensor";
  static double slope(double x) { return -std::cos(x); }
  static void in_forward(const bp::Tensor& x) {
    for (const double each : x.to_vector()) bp::require(each >= 2, "x must be at least 2");
  }
};

struct AboveTwo : Elementwise<AboveTwo> {
  static constexpr auto signature = "above_two(Tensor x) -> Tensor";
  static double value(double x) { return 3 + std::sin(x); }
};

/// Only its signature matters.
struct Sparse : bp::Function<Sparse> {
  static constexpr auto signature = "sparse(Tensor a, Tensor<int64> p, Tensor<int64> c, Tensor b) -> Tensor";
  static bp::Tensor compose(const bp::Tensor& a, const bp::Tensor& /*p*/, const bp::Tensor& /*c*/,
                            const bp::Tensor& /*b*/) {
    return a;
  }
};

}  // namespace

BACKPLANE_PLUGIN(plugin) {
  plugin.add<Changing, Prints, Waits, WrongThenAborts, Recurses, Sleeps, NeedsGenerator, AboveTwo, Sparse>();
}
