#include "shape/along_dim.hpp"

#include <backplane/parallel.hpp>
#include <backplane/strided.hpp>

namespace backplane::kernels {

void require_in_range(const Tensor& index, int64_t dim, int64_t size) {
  // A broadcast index may have a huge number of elements, so only the distinct ones are checked.
  Shape distinct = index.shape();
  for (int64_t each = 0; each < index.rank(); ++each) {
    if (index.strides()[each] == 0) distinct[each] = std::min<int64_t>(distinct[each], 1);
  }
  const StridedRuns<1> runs(distinct, {index.strides()});
  const auto* positions = index.data<int64_t>();
  const int64_t step = runs.steps()[0];
  parallel_for(runs.count(), 4 * default_grain, [&](int64_t begin, int64_t end) {
    runs.for_each(begin, end, [=](const StridedRuns<1>::Offsets& at, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t position = positions[at[0] + i * step];
        if (position >= 0 && position < size) continue;
        fail("index ", position, " is out of range for dim ", dim, " of size ", size,
             position < 0 ? "; it must not be negative" : "");
      }
    });
  });
}

void require_covers(const char* name, const Tensor& tensor, const Tensor& index, int64_t free_dim) {
  const Shape sizes = at_least_vector(tensor).shape;
  const Shape wanted = at_least_vector(index).shape;
  require(sizes.rank() == wanted.rank(), "index and ", name, " must have one rank, but index is ", index.shape(),
          " and ", name, " is ", tensor.shape());
  for (int64_t dim = 0; dim < sizes.rank(); ++dim) {
    require(dim == free_dim || wanted[dim] <= sizes[dim], "index is larger than ", name, " in dim ", dim, ": index is ",
            index.shape(), " and ", name, " is ", tensor.shape());
  }
}

}  // namespace backplane::kernels
