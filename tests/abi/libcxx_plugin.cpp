// Built by clang with libc++, whose strings, exceptions and unwinder are not the host's.
#include <atomic>
#include <backplane/backplane.hpp>
#include <backplane/plugin.hpp>
#include <bit>

#ifndef _LIBCPP_VERSION
#error "this plugin proves nothing unless it is built with libc++"
#endif

namespace bp = backplane;

namespace {

std::atomic<int64_t> live_guards = 0;

/// Shows that unwinding runs this library's destructors.
struct Guard {
  Guard() { ++live_guards; }
  Guard(const Guard&) = delete;
  ~Guard() { --live_guards; }
};

struct OwnError : std::logic_error {
  using std::logic_error::logic_error;
};

void throw_if(bool wanted, std::string_view kind) {
  if (!wanted) return;
  const Guard guard;
  if (kind == "own") throw OwnError("an own error with a text that is too long for a short string");
  if (kind == "library") static_cast<void>(std::stoi("no number"));
  if (kind == "memory") throw std::bad_alloc();
  if (kind == "int") throw 42;
  bp::fail("refused ", 1.5, " of ", bp::float64);
}

struct Square : bp::Function<Square> {
  static constexpr auto signature = "libcxx_square(Tensor x, str throws_in='', str kind='') -> Tensor";

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x, std::string_view place, std::string_view kind) {
    throw_if(place == "forward", kind);
    ctx.save(x);
    bp::Tensor y = bp::empty_like(x);
    const auto* from = x.data<double>();
    auto* to = y.mutable_data<double>();
    bp::parallel_for(x.numel(), 1, [&](int64_t begin, int64_t end) {
      throw_if(place == "loop", kind);
      for (int64_t i = begin; i < end; ++i) to[i] = from[i] * from[i];
    });
    return y;
  }
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad, std::string_view place,
                             std::string_view kind) {
    throw_if(place == "backward", kind);
    return 2 * grad * ctx.saved(0);
  }
};

/// Runs one of the host's operators, or a backward pass, and passes its failure on in three ways.
struct Relay : bp::Function<Relay> {
  static constexpr auto signature = "libcxx_relay(Tensor x, str action, str handling) -> Tensor";

  static bp::Tensor compose(const bp::Tensor& x, std::string_view action, std::string_view handling) {
    try {
      const Guard guard;
      if (action != "backward") return bp::call(action, x);
      x.backward();
      return x;
    } catch (const bp::Error& error) {
      if (handling == "recover") return -x;
      if (handling == "wrap") throw OwnError(std::string("the plugin caught: ") + error.what());
      throw;
    }
  }
};

/// Calls an operator that the host has defined but not registered.
struct CallHandle : bp::Function<CallHandle> {
  static constexpr auto signature = "libcxx_call_handle(Tensor x, int address) -> Tensor";

  static bp::Tensor compose(const bp::Tensor& x, int64_t address) {
    const Guard guard;
    return bp::Operator(std::bit_cast<const bp_operator*>(address))(x);
  }
};

/// The guards that are alive, and the exceptions that libc++ believes to be in flight.
struct Leftovers : bp::Function<Leftovers> {
  static constexpr auto signature = "libcxx_leftovers() -> const Tensor";

  static bp::Tensor compose() { return bp::full({}, live_guards + std::uncaught_exceptions(), bp::float64); }
};

}  // namespace

BACKPLANE_PLUGIN(plugin) { plugin.add<Square, Relay, CallHandle, Leftovers>(); }
