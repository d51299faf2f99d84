// Differentiable collectives. The objective is the sum of all ranks' losses, so each backward is its forward's
// transpose across the ranks: another collective. A backward makes the same calls on every rank, to keep their graphs
// alike for the next order.
#include <backplane/mpi/detail.hpp>
#include <backplane/ops.hpp>
#include <backplane/plugin.hpp>

#include "agreement.hpp"
#include "average.hpp"
#include "transfer.hpp"
#include "world.hpp"

namespace backplane::mpi {
namespace {

constexpr Traits collective_traits{.dtypes = numeric_dtypes, .thread_safe = false};

/// While it lives, collectives tell the other ranks which call's backward they serve. Otherwise the backwards of two
/// calls of one shape could meet, and exchange the wrong gradients.
class BackwardOf {
 public:
  explicit BackwardOf(const Context& ctx) { call = &ctx.saved(0); }
  BackwardOf(const BackwardOf&) = delete;
  BackwardOf& operator=(const BackwardOf&) = delete;
  ~BackwardOf() { call = nullptr; }

  /// An empty tensor, whose name identifies the call.
  static inline const Tensor* call = nullptr;
};

/// Compares the call across the ranks. It comes before any check of the arguments, so that those fail on all ranks or
/// on none.
void begin_collective(Context& ctx, std::string_view name, const Tensor& x, std::string_view setting = "",
                      std::string_view value = "") {
  static int64_t calls = 0;
  CallDescription description(BackwardOf::call == nullptr ? message("calls ", name)
                                                          : "is in the backward of " + BackwardOf::call->name());
  description.add(setting, "has ", value).add("the dtype", "has ", x.dtype()).add("the shape", "has ", x.shape());
  require_same_call(description.add("whether x needs a gradient", ctx.needs_grad(0) ? "needs one" : "needs none"));
  ++calls;
  // The call's number is saved as a tensor's name. As opaque state it would make the backward first-order, and as a
  // value it would differ when a checkpoint runs the forward again.
  if (ctx.needs_grad(0)) ctx.save_constant(empty({0}, int64).named(message("collective ", calls, " (", name, ')')));
}

struct AllReduce : Function<AllReduce> {
  static constexpr auto signature = R"(all_reduce(Tensor x, str reduction="sum") -> Tensor)";
  static constexpr auto description = "The sum, mean, max or min of all ranks' x, element by element";
  static constexpr Traits traits = collective_traits;

  static Tensor forward(Context& ctx, const Tensor& x, std::string_view reduction) {
    Tensor y = empty_like(x);
    begin_collective(ctx, "all_reduce", x, "the reduction", reduction);
    detail::check_reduction(reduction, x.dtype());
    if (reduction == "max" || reduction == "min") {
      all_reduce_into(x, y, reduction == "max" ? Reduction::max : Reduction::min);
      if (ctx.needs_grad(0)) ctx.save_constant(where(isnan(y), isnan(x), x == y));
      return y;
    }
    all_reduce_into(x, y, Reduction::sum);
    return reduction == "sum" ? y : std::move(y) / world().size;
  }

  static Tensor backward(const Context& ctx, const Tensor& grad, std::string_view reduction) {
    const BackwardOf scope(ctx);
    if (reduction == "sum" || reduction == "mean") return apply(grad, reduction);
    // The ranks that hold the extreme share its gradient evenly.
    const Tensor& holds = ctx.saved(1);
    const Tensor holders = apply(holds.to(grad.dtype()));
    return where(holds, apply(grad) / holders, 0);
  }
};

struct Broadcast : Function<Broadcast> {
  static constexpr auto signature = "broadcast(Tensor x, int root=0) -> Tensor";
  static constexpr auto description = "The x of rank root, on every rank";
  static constexpr Traits traits = collective_traits;

  static Tensor forward(Context& ctx, const Tensor& x, int64_t root) {
    const World all = world();
    Tensor y = all.rank == root ? x.clone() : empty_like(x);
    begin_collective(ctx, "broadcast", x, "the root", message(root));
    detail::check_root(root, all.size);
    broadcast_from(static_cast<int>(root), y);
    return y;
  }

  /// Zeros on the other ranks, and not no gradient: they would then skip the collectives that made their x.
  static Tensor backward(const Context& ctx, const Tensor& grad, int64_t root) {
    const BackwardOf scope(ctx);
    return where(scalar(world().rank == root), AllReduce::apply(grad), 0);
  }
};

struct AllGather : Function<AllGather> {
  static constexpr auto signature = "all_gather(Tensor x) -> Tensor";
  static constexpr auto description = "All ranks' x, along a new first dim";
  static constexpr Traits traits = collective_traits;

  static Tensor forward(Context& ctx, const Tensor& x) {
    Shape shape = x.shape();
    shape.insert(0, world().size);
    Tensor rows = empty(shape, x.dtype());
    begin_collective(ctx, "all_gather", x);
    all_gather_into(x, rows);
    return rows;
  }

  static Tensor backward(const Context& ctx, const Tensor& grad);
};

struct ReduceScatter : Function<ReduceScatter> {
  static constexpr auto signature = "reduce_scatter(Tensor x) -> Tensor";
  static constexpr auto description = "On rank r, the sum of all ranks' x[r]";
  static constexpr Traits traits = collective_traits;

  static Tensor forward(Context& ctx, const Tensor& x) {
    Tensor y = empty(x.shape().from(x.rank() > 0 ? 1 : 0), x.dtype());
    begin_collective(ctx, "reduce_scatter", x);
    detail::check_rows(x, world().size);
    reduce_scatter_into(x, y);
    return y;
  }

  static Tensor backward(const Context& ctx, const Tensor& grad) {
    const BackwardOf scope(ctx);
    return AllGather::apply(grad);
  }
};

Tensor AllGather::backward(const Context& ctx, const Tensor& grad) {
  const BackwardOf scope(ctx);
  return ReduceScatter::apply(grad);
}

struct RankAndSize : Function<RankAndSize> {
  static constexpr auto signature = "mpi_world() -> Tensor<int64>";
  static constexpr auto description = "This process's rank, and the number of ranks";
  static constexpr Traits traits{.thread_safe = false};

  static Tensor forward(Context& /*ctx*/) {
    const World all = world();
    return tensor({all.rank, all.size});
  }
};

}  // namespace
}  // namespace backplane::mpi

BACKPLANE_PLUGIN(plugin) {
  using namespace backplane::mpi;
  plugin.add<AllReduce, Broadcast, AllGather, ReduceScatter, Average, RankAndSize>();
}
