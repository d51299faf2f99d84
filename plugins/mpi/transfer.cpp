#include "transfer.hpp"

#include <backplane/core.hpp>
#include <cmath>
#include <functional>

#include "world.hpp"

namespace backplane::mpi {
namespace {

/// The most elements in one message. MPI counts them in an int, and needs scratch memory in proportion.
constexpr int64_t max_chunk_elements = int64_t{1} << 24;

MPI_Datatype type_of(const Tensor& x) {
  if (x.dtype() == float32) return MPI_FLOAT;
  if (x.dtype() == float64) return MPI_DOUBLE;
  require(x.dtype() == int64, "cannot send ", x.dtype());
  return MPI_INT64_T;
}

/// MPI reads and writes through the same kind of pointer. Only results are written, and they are new.
void* address(const Tensor& x, int64_t element) {
  return static_cast<char*>(const_cast<void*>(x.raw_data())) + element * static_cast<int64_t>(element_size(x.dtype()));
}

template <class Send>
void in_chunks(int64_t count, const Send& send) {
  for (int64_t first = 0; first < count; first += max_chunk_elements) {
    check(send(first, static_cast<int>(std::min(max_chunk_elements, count - first))));
  }
}

template <class Compare>
void keep_extremes(void* incoming, void* kept, int* count, MPI_Datatype* type) {
  dispatch_floating(*type == MPI_FLOAT ? float32 : float64, [&]<class T> {
    const auto* in = static_cast<const T*>(incoming);
    auto* out = static_cast<T*>(kept);
    for (int i = 0; i < *count; ++i) out[i] = Compare()(in[i], out[i]) || std::isnan(in[i]) ? in[i] : out[i];
  });
}

/// MPI_MAX and MPI_MIN keep or lose a NaN by the order of their operands, which differs from rank to rank.
template <class Compare>
MPI_Op floating_extreme() {
  static MPI_Op op = MPI_OP_NULL;
  if (op == MPI_OP_NULL) check(MPI_Op_create(keep_extremes<Compare>, 1, &op));
  return op;
}

MPI_Op op_for(Reduction reduction, DType dtype) {
  if (reduction == Reduction::sum) return MPI_SUM;
  if (dtype == int64) return reduction == Reduction::max ? MPI_MAX : MPI_MIN;
  return reduction == Reduction::max ? floating_extreme<std::greater<>>() : floating_extreme<std::less<>>();
}

int broadcast_chunk(int root, const Tensor& x, int64_t first, int count) {
  return MPI_Bcast(address(x, first), count, type_of(x), root, communicator());
}

}  // namespace

void all_reduce_into(const Tensor& x, const Tensor& result, Reduction reduction) {
  const bool in_place = x.handle() == result.handle();
  if (world().size == 1) return in_place ? void() : result.copy_from(x);
  in_chunks(x.numel(), [&](int64_t first, int count) {
    return MPI_Allreduce(in_place ? MPI_IN_PLACE : address(x, first), address(result, first), count, type_of(x),
                         op_for(reduction, x.dtype()), communicator());
  });
}

void broadcast_from(int root, const Tensor& x) {
  if (world().size == 1) return;
  in_chunks(x.numel(), [&](int64_t first, int count) { return broadcast_chunk(root, x, first, count); });
}

void all_gather_into(const Tensor& x, const Tensor& rows) {
  const World all = world();
  const int64_t length = x.numel();
  if (length == 0) return;
  rows.as_strided(x.shape(), x.strides(), all.rank * length).copy_from(x);
  if (all.size == 1) return;
  if (rows.numel() <= max_chunk_elements) {
    const int count = static_cast<int>(length);
    return check(MPI_Allgather(MPI_IN_PLACE, 0, type_of(x), address(rows, 0), count, type_of(x), communicator()));
  }
  for (int root = 0; root < all.size; ++root) {
    in_chunks(length,
              [&](int64_t first, int count) { return broadcast_chunk(root, rows, root * length + first, count); });
  }
}

void reduce_scatter_into(const Tensor& rows, const Tensor& result) {
  const World all = world();
  const int64_t length = result.numel();
  if (length == 0) return;
  if (all.size == 1) return result.copy_from(rows.as_strided(result.shape(), result.strides()));
  if (rows.numel() <= max_chunk_elements) {
    return check(MPI_Reduce_scatter_block(address(rows, 0), address(result, 0), static_cast<int>(length), type_of(rows),
                                          MPI_SUM, communicator()));
  }
  for (int root = 0; root < all.size; ++root) {
    in_chunks(length, [&](int64_t first, int count) {
      return MPI_Reduce(address(rows, root * length + first), address(result, first), count, type_of(rows), MPI_SUM,
                        root, communicator());
    });
  }
}

}  // namespace backplane::mpi
