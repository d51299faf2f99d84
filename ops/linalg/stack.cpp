#include "linalg/stack.hpp"

namespace backplane::linalg {

int64_t Stack::offset(int64_t item, Dims whole_batch) const {
  const Dims aligned = whole_batch.last(batch.rank());
  int64_t elements = 0;
  for (int64_t dim = batch.rank() - 1; dim >= 0 && item > 0; --dim) {
    // The comparison avoids a slow division for the outermost dim.
    const int64_t outer = item < aligned[dim] ? 0 : item / aligned[dim];
    if (batch[dim] != 1) elements += (item - outer * aligned[dim]) * batch_strides[dim];
    item = outer;
  }
  return elements;
}

void Stack::fail_at(int64_t item, std::string_view problem) const {
  if (batch.empty()) fail("a ", problem);
  Shape index = batch;
  for (int64_t dim = batch.rank() - 1; dim >= 0; --dim) {
    index[dim] = item % batch[dim];
    item /= batch[dim];
  }
  fail("a", index, ' ', problem);
}

void require_matrices(const Tensor& a) {
  require(a.rank() >= 2, "a must be a matrix or a batch of matrices, but is ", a.shape());
}

void require_square_matrices(const Tensor& a) {
  require_matrices(a);
  require(a.size(-2) == a.size(-1), "a must be square in its last two dims, but is ", a.shape());
}

void require_right_hand_sides(const Tensor& a, const Tensor& b) {
  require(b.rank() >= 1 && b.size(b.rank() == 1 ? 0 : -2) == a.size(-2), "b must have as many rows as a: a is ",
          a.shape(), ", b is ", b.shape());
}

Stack matrices(const Tensor& a) {
  require_matrices(a);
  return a;
}

Stack square_matrices(const Tensor& a) {
  require_square_matrices(a);
  return a;
}

Tensor empty_stack(Dims batch, Dims last, DType dtype) {
  Shape shape = batch;
  shape.append(last);
  return empty(shape, dtype);
}

Shape broadcast_batches(const Stack& a, const Stack& b) {
  for (int64_t back = 1; back <= std::min(a.batch.rank(), b.batch.rank()); ++back) {
    const int64_t of_a = a.batch.last(back)[0];
    const int64_t of_b = b.batch.last(back)[0];
    require(of_a == of_b || of_a == 1 || of_b == 1, "the batches do not broadcast: a's is ", a.batch, ", b's is ",
            b.batch);
  }
  return broadcast_shapes(a.batch, b.batch);
}

int64_t batch_grain(int64_t count, double work) {
  constexpr double overhead = 512;
  constexpr double worth_a_thread = 1 << 19;
  constexpr double worth_sharing = 1 << 24;
  if (work < worth_sharing) return 1 + static_cast<int64_t>(worth_a_thread / (work + overhead));
  return count % threads() != 0 && count < 4 * threads() ? count : 1;
}

}  // namespace backplane::linalg
