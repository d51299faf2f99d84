#include "transforms/nesting.hpp"

#include <backplane/function.hpp>

namespace backplane::host {
namespace {

struct AsArgument : Function<AsArgument> {
  static constexpr auto signature = "argument(Tensor x) -> Tensor";
  static constexpr Traits traits{.strided = true};

  static Tensor forward(Context& /*ctx*/, const Tensor& x) { return x; }
  static Tensor backward(const Context& /*ctx*/, const Tensor& grad) { return grad; }
};

}  // namespace

Tensor as_argument(const Tensor& tensor) { return AsArgument::apply(tensor); }

bool has_other_leaves(TensorList results, TensorList own_leaves) {
  int32_t found = 0;
  detail::check(api<2>().has_other_leaves(detail::as_handles(results.data()), static_cast<uint32_t>(results.size()),
                                          detail::as_handles(own_leaves.data()),
                                          static_cast<uint32_t>(own_leaves.size()), &found));
  return found != 0;
}

}  // namespace backplane::host
