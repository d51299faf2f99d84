// Operators that go wrong in ways that the zoo's plain C functions cannot, and some that come without hints.
#include <unistd.h>

#include <backplane/ops.hpp>
#include <backplane/plugin.hpp>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace bp = backplane;

namespace {

/// Doubles its input. `Derived` adds its misdeed to either direction.
template <class Derived>
struct Doubling : bp::Function<Derived> {
  static void in_forward(const bp::Tensor& /*x*/) {}
  static bp::Tensor in_backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) { return grad * 2; }

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x) {
    ctx.save(x);
    Derived::in_forward(x);
    return x * 2;
  }
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad) { return Derived::in_backward(ctx, grad); }
};

struct Chatty : Doubling<Chatty> {
  static constexpr auto signature = "chatty(Tensor x) -> Tensor";
  static void in_forward(const bp::Tensor& /*x*/) {
    std::puts(R"({"error": "not from the worker"})");
    std::fputs("FAIL  chatty\n", stderr);
  }
};

struct Crashes : Doubling<Crashes> {
  static constexpr auto signature = "crashes(Tensor x) -> Tensor";
  static void in_forward(const bp::Tensor& x) {
    if (x.rank() > 0 && x.size(-1) > 40) std::raise(SIGSEGV);
  }
};

struct Exits : Doubling<Exits> {
  static constexpr auto signature = "exits(Tensor x) -> Tensor";
  static bp::Tensor in_backward(const bp::Context& /*ctx*/, const bp::Tensor& /*grad*/) {
    std::puts("giving up");
    std::exit(0);
  }
};

struct Hangs : Doubling<Hangs> {
  static constexpr auto signature = "hangs(Tensor x) -> Tensor";
  static void in_forward(const bp::Tensor& /*x*/) {
    std::signal(SIGINT, SIG_IGN);
    std::signal(SIGTERM, SIG_IGN);
    while (true) pause();
  }
};

struct Leaks : Doubling<Leaks> {
  static constexpr auto signature = "leaks(Tensor x) -> Tensor";
  static void in_forward(const bp::Tensor& x) { static_cast<void>(x.clone().release()); }
};

struct Caches : Doubling<Caches> {
  static constexpr auto signature = "caches(Tensor x) -> Tensor";
  static void in_forward(const bp::Tensor& x) {
    static bp::Tensor latest;
    latest = x.clone();
  }
};

// These five take a mutable pointer, and change no value.

struct MarksInput : Doubling<MarksInput> {
  static constexpr auto signature = "marks_input(Tensor x) -> Tensor";
  static void in_forward(const bp::Tensor& x) { x.raw_mutable_data(); }
};

struct MarksUpstream : Doubling<MarksUpstream> {
  static constexpr auto signature = "marks_upstream(Tensor x) -> Tensor";
  static bp::Tensor in_backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) {
    grad.raw_mutable_data();
    return grad * 2;
  }
};

template <class Derived>
struct MarksSaved : bp::Function<Derived> {
  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x) {
    bp::Tensor y = x * 2;
    ctx.save(Derived::kept(x, y));
    return y;
  }
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad) {
    ctx.saved(0).raw_mutable_data();
    return grad * 2;
  }
};

struct MarksSavedInput : MarksSaved<MarksSavedInput> {
  static constexpr auto signature = "marks_saved_input(Tensor x) -> Tensor";
  static bp::Tensor kept(const bp::Tensor& x, const bp::Tensor& /*y*/) { return x; }
};

struct MarksSavedOutput : MarksSaved<MarksSavedOutput> {
  static constexpr auto signature = "marks_saved_output(Tensor x) -> Tensor";
  static bp::Tensor kept(const bp::Tensor& /*x*/, const bp::Tensor& y) { return y; }
};

struct MarksSavedCopy : MarksSaved<MarksSavedCopy> {
  static constexpr auto signature = "marks_saved_copy(Tensor x) -> Tensor";
  static bp::Tensor kept(const bp::Tensor& x, const bp::Tensor& /*y*/) { return x.clone(); }
};

/// Writes over its input and its upstream gradient whenever it may.
struct Recycles : bp::Function<Recycles> {
  static constexpr auto signature = "recycles(Tensor x) -> Tensor";
  static bp::Tensor doubled(const bp::Context& ctx, const bp::Tensor& tensor) {
    bp::Tensor result = ctx.recycle_or_empty(tensor);
    result.copy_from(tensor.detach() * 2);
    return result;
  }
  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x) { return doubled(ctx, x); }
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad) { return doubled(ctx, grad); }
  static bp::Tensor differentiable_backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) { return grad * 2; }
};

struct Markup : Doubling<Markup> {
  static constexpr auto signature = "markup(Tensor x) -> Tensor";
  static bp::Tensor in_backward(const bp::Context& /*ctx*/, const bp::Tensor& /*grad*/) {
    bp::fail("<script>alert(\"&\")</script> ]]> \033[2J \xFF");
  }
};

struct IgnoresStrides : Doubling<IgnoresStrides> {
  static constexpr auto signature = "ignores_strides(Tensor x) -> Tensor";
  static constexpr bp::Traits traits{.strided = true};
  static bp::Tensor in_backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) {
    return grad.detach().as_strided(grad.shape(), bp::row_major_strides(grad.shape())) * 2;
  }
  static bp::Tensor differentiable_backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) { return grad * 2; }
};

struct LosesPartial : Doubling<LosesPartial> {
  static constexpr auto signature = "loses_partial(Tensor x) -> Tensor";
  static bp::Tensor in_backward(const bp::Context& ctx, const bp::Tensor& grad) {
    bp::Tensor result = ctx.take_partial_gradient_or_zeros(0);
    result.copy_from(grad.detach() * 2);
    return result;
  }
};

struct RecyclesTooEarly : Doubling<RecyclesTooEarly> {
  static constexpr auto signature = "recycles_too_early(Tensor x) -> Tensor";
  static bp::Tensor in_backward(const bp::Context& ctx, const bp::Tensor& grad) {
    bp::Tensor result = ctx.recycle_or_empty(grad);
    result.copy_from(bp::scalar(0));
    return result + grad * 2;
  }
};

struct WrongWhenSplit : Doubling<WrongWhenSplit> {
  static constexpr auto signature = "wrong_when_split(Tensor x) -> Tensor";
  static constexpr bp::Traits traits{.dtypes = bp::float64};
  static bp::Tensor in_backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) {
    bp::Tensor result = bp::empty_like(grad);
    const auto* in = grad.data<double>();
    auto* out = result.mutable_data<double>();
    bp::parallel_for(grad.numel(), 1000000, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) out[i] = 2 * in[i - begin];
    });
    return result;
  }
};

struct WrongInFloat32 : bp::Function<WrongInFloat32> {
  static constexpr auto signature = "wrong_in_float32(Tensor x) -> Tensor";
  // The offset leaves float32 differences nothing to work with.
  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) { return x + 3000; }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) {
    return grad * (grad.dtype() == bp::float32 ? 1.05 : 1);
  }
};

struct WrongSecondOrder : bp::Function<WrongSecondOrder> {
  static constexpr auto signature = "wrong_second_order(Tensor x) -> Tensor";
  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x) {
    ctx.save_constant(bp::cos(x));
    return bp::sin(x);
  }
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad) { return grad * ctx.saved(0); }
};

struct WrongAlone : bp::Function<WrongAlone> {
  static constexpr auto signature = "wrong_alone(Tensor a, Tensor b) -> Tensor";
  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& a, const bp::Tensor& b) {
    bp::require(a.shape() == b.shape(), "the shapes differ");
    return a - b;
  }
  static bp::Tensors<2> backward(const bp::Context& ctx, const bp::Tensor& grad) {
    return {grad, ctx.needs_grad(0) ? -grad : bp::Tensor()};
  }
};

struct NoBackward : bp::Function<NoBackward> {
  static constexpr auto signature = "no_backward(Tensor x) -> Tensor";
  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) { return x * 2; }
};

struct Noisy : bp::Function<Noisy> {
  static constexpr auto signature = "noisy(Tensor x) -> Tensor";
  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) {
    // gradcheck would pin the default stream.
    static bp::Generator own(1);
    return x * (1 + bp::randn(x.shape(), x.dtype(), own)) + bp::randn(x.shape(), x.dtype(), own);
  }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) { return grad; }
};

struct Picky : bp::Function<Picky> {
  static constexpr auto signature = "picky(Tensor x, str mode) -> Tensor";
  static bp::Tensor compose(const bp::Tensor& x, std::string_view /*mode*/) { return x * 2; }
};

struct UnhintedLog : bp::Function<UnhintedLog> {
  static constexpr auto signature = "unhinted_log(Tensor x, Tensor weight) -> Tensor";
  static bp::Tensor compose(const bp::Tensor& x, const bp::Tensor& weight) { return bp::log(x) * weight; }
};

struct UnhintedProduct : bp::Function<UnhintedProduct> {
  static constexpr auto signature = "unhinted_product(Tensor a, Tensor b) -> Tensor";
  static bp::Tensor compose(const bp::Tensor& a, const bp::Tensor& b) {
    bp::require(a.rank() == 2 && b.rank() == 2, "takes matrices");
    return bp::matmul(a, b);
  }
};

struct UnhintedSum : bp::Function<UnhintedSum> {
  static constexpr auto signature = "unhinted_sum(Tensor x, int dim, bool keepdim=False) -> Tensor";
  static bp::Tensor compose(const bp::Tensor& x, int64_t dim, bool keepdim) {
    return bp::sum(bp::asin(x), dim, keepdim);
  }
};

}  // namespace

BACKPLANE_PLUGIN(plugin) {
  plugin.add<Chatty, Crashes, Exits, Hangs, Leaks, Caches, MarksInput, MarksUpstream, MarksSavedInput, MarksSavedOutput,
             MarksSavedCopy, Recycles, Markup, IgnoresStrides, LosesPartial, RecyclesTooEarly, WrongWhenSplit,
             WrongInFloat32, WrongSecondOrder, WrongAlone, NoBackward, Noisy, Picky, UnhintedLog, UnhintedProduct,
             UnhintedSum>();
}
