// The workloads' data, which README.md defines so that the peer has exactly the same.
#pragma once

#include <backplane/create.hpp>
#include <vector>

namespace backplane::bench {

/// Spread over [-scale, scale].
Tensor values(Dims shape, int64_t seed, double scale = 1, DType dtype = float32);

/// int64, in [0, classes).
Tensor labels(Dims shape, int64_t seed, int64_t classes);

/// A weight and a bias.
struct Layer {
  Tensor weight;
  Tensor bias;
};

/// A model's parameters. Each is seeded by its position, so the order of these calls matters.
class Parameters {
 public:
  explicit Parameters(DType dtype = float32) : dtype_(dtype) {}

  Tensor add(Dims shape, double scale = 1);
  /// `shape` is the weight's: [out, in...].
  Layer add_layer(Dims shape);
  Layer add_norm(int64_t width);

  const std::vector<Tensor>& all() const { return all_; }

 private:
  DType dtype_;
  std::vector<Tensor> all_;
};

}  // namespace backplane::bench
