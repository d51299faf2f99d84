// A smooth function of a spectrum is symmetric in the values that meet. So its Hessian, restricted to such a cluster,
// is slope I + c 1 1^T, and `slope` is the limit of (g[i] - g[j]) / (w[i] - w[j]). One product of the Hessian with a
// probe that sums to 0 in each cluster gives every cluster's slope, and shows whether the Hessian has that form.
//
// Singular values near 0 also meet their own negatives. A smooth function is even in them, so their block is slope I.
#include "linalg/divided_differences.hpp"

#include <backplane/function.hpp>
#include <vector>

#include "linalg/formulas.hpp"

namespace backplane::linalg {
namespace {

constexpr double no_limit = std::numeric_limits<double>::quiet_NaN();

struct ZerosWithoutDerivative : Function<ZerosWithoutDerivative> {
  static constexpr auto signature = "zeros_without_derivative(Tensor x, Tensor<bool> mask) -> Tensor";
  static constexpr Traits traits{.strided = true};

  static Tensor forward(Context& ctx, const Tensor& x, const Tensor& mask) {
    ctx.save(mask);
    return zeros(x.shape(), x.dtype());
  }
  static Tensor backward(const Context& ctx, const Tensor& grad) {
    return masked_fill(zeros(grad.shape(), grad.dtype()), ctx.saved(0), no_limit);
  }
};

/// Neighbouring values, by their positions among those of all the matrices.
struct Cluster {
  std::size_t begin;
  std::size_t end;
  bool at_zero;

  double probe(std::size_t i) const {
    return static_cast<double>(i - begin) + (at_zero ? 1 : -static_cast<double>(end - begin - 1) / 2);
  }
};

/// Calls visit(cluster) for the clusters that cover sorted `values`, most of which hold one value.
template <class Visit>
void for_each_cluster(const Tensor& values, Spectrum kind, double tolerance, const Visit& visit) {
  const std::vector<double> all = values.detach().to_vector();
  const auto count = static_cast<std::size_t>(values.size(-1));
  for (std::size_t first = 0; first < all.size(); first += count) {
    const std::size_t last = first + count - 1;
    const double reach = tolerance * std::max(std::abs(all[first]), std::abs(all[last]));
    for (std::size_t begin = first, i = first; i <= last; ++i) {
      if (i < last && std::abs(all[i + 1] - all[i]) <= reach) continue;
      visit(Cluster{std::exchange(begin, i + 1), i + 1, kind == Spectrum::singular_values && all[i] <= reach});
    }
  }
}

int64_t decompositions_behind(const Tensor& result) {
  const auto visit = [](void* count, const bp_graph_node* node) noexcept -> bp_status {
    const std::string_view name = node->op != nullptr ? node->op->name : "";
    if (name == "eigh" || name == "eigvalsh" || name == "svd" || name == "svdvals") ++*static_cast<int64_t*>(count);
    return BP_OK;
  };
  int64_t count = 0;
  detail::check(api().walk_graph(result.handle(), visit, &count));
  return count;
}

/// The Hessian times the probe. It is NaN if the gradient depends on another decomposition, whose values could be
/// these same ones in disguise.
Tensor hessian_times(const Tensor& probe, const Tensor& values, const Tensor& gradient) {
  if (!gradient.requires_grad()) return zeros(values.shape(), values.dtype());
  const GradMode recording(true);
  if (decompositions_behind(gradient + values) > decompositions_behind(values))
    return full(values.shape(), no_limit, values.dtype());
  // A pass that is not recorded would make a recorded backward around it first-order.
  return grad({gradient}, {values}, {probe}, {.create_graph = true, .allow_unused = true})[0].detach();
}

/// The slope of each value's cluster, or NaN for a whole matrix whose Hessian is not that of a symmetric function.
Tensor slopes_of_clusters(const Tensor& values, const Tensor& gradient, Spectrum kind, double close) {
  std::vector<double> probes(static_cast<std::size_t>(values.numel()));
  for_each_cluster(values, kind, close, [&](const Cluster& cluster) {
    for (std::size_t i = cluster.begin; i < cluster.end; ++i) probes[i] = cluster.probe(i);
  });
  const Tensor probe = tensor(probes, values.shape(), values.dtype());
  const Tensor response = hessian_times(probe, values, gradient);

  const std::vector<double> responses = response.to_vector();
  std::vector<double> fitted(probes.size());
  for_each_cluster(values, kind, close, [&](const Cluster& cluster) {
    const std::size_t last = cluster.end - 1;
    const double slope = cluster.at_zero         ? responses[last] / probes[last]
                         : last == cluster.begin ? 0
                                                 : (responses[last] - responses[cluster.begin]) / (2 * probes[last]);
    for (std::size_t i = cluster.begin; i <= last; ++i) fitted[i] = slope;
  });
  const Tensor slopes = tensor(fitted, values.shape(), values.dtype());

  // The second term stands for the Hessian's size where the probe meets only its rounding errors.
  const Tensor scale = largest_magnitude(values);
  const Tensor size = largest_magnitude(response) + where(scale > 0, largest_magnitude(gradient) / scale, 0);
  const Tensor fits = largest_magnitude(response - slopes * probe) <= std::cbrt(epsilon_of(values.dtype())) * size;
  return where(unsqueeze(fits, -1), slopes, no_limit);
}

}  // namespace

double gap_resolution(const Tensor& values) {
  const double epsilon = epsilon_of(values.dtype());
  return epsilon * std::max(1 / std::sqrt(std::sqrt(epsilon)), 2 * std::sqrt(static_cast<double>(values.size(-1))));
}

Tensor largest_magnitude(const Tensor& values) { return amax(abs(values.detach()), -1); }

bool has_close_values(const Tensor& values, Spectrum kind, double tolerance) {
  bool found = false;
  for_each_cluster(values, kind, tolerance, [&](const Cluster& cluster) {
    found = found || cluster.at_zero || cluster.end - cluster.begin > 1;
  });
  return found;
}

Tensor zeros_without_derivative(const Tensor& x, const Tensor& mask) { return ZerosWithoutDerivative::apply(x, mask); }

// A quotient over a gap of sqrt(epsilon) keeps half the digits, and so does the limit in its place.
DividedDifferences::DividedDifferences(const Tensor& values, const Tensor& gradient, Spectrum kind)
    : close_(std::sqrt(epsilon_of(values.dtype()))), resolution_(gap_resolution(values)) {
  if (!has_close_values(values, kind, close_)) return;
  limits_ = {per_column(slopes_of_clusters(values, gradient, kind, close_)), per_matrix(largest_magnitude(values)),
             per_matrix(largest_magnitude(gradient))};
}

Tensor DividedDifferences::operator()(const Tensor& rise, const Tensor& run) const {
  if (!limits_) return rise / run;
  const auto& [slopes, largest_value, largest_gradient] = *limits_;
  const Tensor gap = abs(run.detach());
  // The limit stands in only where it explains the rise to rounding. At a kink it does not.
  const Tensor noise = resolution_ * (largest_gradient + abs(slopes) * largest_value);
  const Tensor at_limit = (gap <= close_ * largest_value) & (abs(rise.detach() - slopes * run.detach()) <= noise);
  const Tensor divisor = where(at_limit, 1, masked_fill(run, gap <= resolution_ * largest_value, no_limit));
  return where(at_limit, slopes, rise / divisor) + zeros_without_derivative(run, at_limit);
}

}  // namespace backplane::linalg
