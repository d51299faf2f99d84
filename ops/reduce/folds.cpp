// The reductions that are a fold of the elements and nothing more.
#include <backplane/kernels/reduction.hpp>

#include "kernels/family.hpp"

namespace backplane::kernels {
namespace {

constexpr Traits of_any_dtype{.dtypes = all_dtypes, .strided = true};

struct Sum : Reduction<Sum, Fold::sum> {
  static constexpr auto signature = "sum(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor";
  static constexpr auto description = "The sum over dim; bools count as int64";
  static constexpr Traits traits = of_any_dtype;
};

struct Mean : Reduction<Mean, Fold::mean> {
  static constexpr auto signature = "mean(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor";
  static constexpr auto description = "The average over dim; NaN over no elements";
};

struct Amax : Reduction<Amax, Fold::max> {
  static constexpr auto signature = "amax(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor";
  static constexpr auto description = "The largest element over dim; ties share the gradient evenly";
  static constexpr Traits traits = of_any_dtype;
};

struct Amin : Reduction<Amin, Fold::min> {
  static constexpr auto signature = "amin(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor";
  static constexpr auto description = "The smallest element over dim; ties share the gradient evenly";
  static constexpr Traits traits = of_any_dtype;
};

const Registered<Sum, Mean, Amax, Amin> folds;

}  // namespace
}  // namespace backplane::kernels
