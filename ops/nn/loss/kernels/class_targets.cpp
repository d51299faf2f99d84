#include "nn/loss/kernels/class_targets.hpp"

#include <backplane/ops.hpp>

namespace backplane::kernels {

int64_t class_dim_of(const Tensor& x) {
  require(x.rank() >= 1, "x must have a dim of classes, but has rank 0");
  return x.rank() == 1 ? 0 : 1;
}

int64_t count_targets(const Tensor& x, const Tensor& target, int64_t ignore_index) {
  const int64_t dim = class_dim_of(x);
  Shape expected = x.shape();
  expected.erase(dim);
  require(target.shape() == expected, "target must be ", expected, " since x is ", x.shape(), ", but is ",
          target.shape());
  const int64_t classes = x.size(dim);
  const Tensor labels = target.contiguous();
  int64_t counted = 0;
  for (const int64_t label : std::span(labels.data<int64_t>(), labels.numel())) {
    if (label == ignore_index) continue;
    require(label >= 0 && label < classes, "target ", label, " is out of range for ", classes, " classes");
    ++counted;
  }
  return counted;
}

Tensor at_targets(const Tensor& values, const Tensor& target, int64_t ignore_index) {
  const int64_t dim = class_dim_of(values);
  // Without classes every target is ignored.
  if (values.size(dim) == 0) return sum(values, dim);
  const Tensor ignored = target == ignore_index;
  const Tensor positions = unsqueeze(masked_fill(target, ignored, 0), dim);
  return masked_fill(squeeze(gather(values, dim, positions), dim), ignored, 0);
}

Tensor weights_of_targets(const Tensor& weight, const Tensor& target, int64_t ignore_index) {
  if (weight.numel() == 0) return sum(weight).broadcast_to(target.shape());
  const Tensor ignored = target == ignore_index;
  const Tensor positions = reshape(masked_fill(target, ignored, 0), target.numel());
  return masked_fill(reshape(index_select(weight, 0, positions), target.shape()), ignored, 0);
}

Tensor along_classes(const Tensor& vector, const Tensor& x) {
  Shape shape = Shape::filled(x.rank(), 1);
  shape[class_dim_of(x)] = vector.numel();
  return reshape(vector, shape);
}

}  // namespace backplane::kernels
