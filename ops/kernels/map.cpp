#include "kernels/map.hpp"

#include <backplane/parallel.hpp>
#include <backplane/strided.hpp>
#include <optional>

namespace backplane::kernels {
namespace {

// Small enough for every operand's chunk to stay in the first-level cache.
constexpr int64_t chunk = 512;
// Below this, allocating is as cheap as asking whether memory can be reused.
constexpr int64_t least_worth_reusing = 256;

struct alignas(64) ChunkBuffer {
  std::array<std::byte, chunk * sizeof(double)> bytes;
};

/// An input as the dense loop reads it: in place where it is dense, else gathered into a buffer.
class Source {
 public:
  Source(const Tensor& tensor, Dims shape)
      : data_(static_cast<const std::byte*>(tensor.raw_data())),
        dtype_(tensor.dtype()),
        runs_(shape, {broadcast_strides(tensor.shape(), tensor.strides(), shape.rank())}) {}

  bool is_constant() const { return runs_.steps()[0] == 0 && runs_.run_length() == runs_.count(); }
  bool is_dense() const { return runs_.steps()[0] == 1 && runs_.run_length() == runs_.count(); }

  /// How many elements from `begin` on lie in one run, if runs are long enough to be read in place.
  int64_t room_at(int64_t begin) const {
    const int64_t length = runs_.run_length();
    return length >= chunk / 4 && length < runs_.count() ? length - begin % length : INT64_MAX;
  }

  const void* read(int64_t begin, int64_t count, ChunkBuffer& buffer) const {
    return dispatch(dtype_, [&]<class T>() -> const void* {
      const auto* data = reinterpret_cast<const T*>(data_);
      if (is_dense()) return data + begin;
      const int64_t step = runs_.steps()[0];
      auto* next = reinterpret_cast<T*>(buffer.bytes.data());
      const T* result = next;
      runs_.for_each(begin, begin + count, [&](const auto& at, int64_t length) {
        const T* from = data + at[0];
        if (step == 1 && length == count) {
          result = from;
        } else if (step == 0) {
          std::fill_n(next, length, *from);
        } else {
          for (int64_t i = 0; i < length; ++i) next[i] = from[i * step];
        }
        next += length;
      });
      return result;
    });
  }

 private:
  const std::byte* data_;
  DType dtype_;
  StridedRuns<1> runs_;
};

enum class Store : bool { overwrite, add };

void add_chunk(DType dtype, void* sums, const void* terms, int64_t count) {
  static constexpr auto plus = [](auto a, auto b) { return a + b; };
  const std::array<const void*, 2> in{sums, terms};
  const DenseLoop loop = pack_loop<2>(dtype, plus);
  loop.run(loop.formula, sums, in.data(), count);
}

void run_chunked(const DenseLoop& loop, const Tensor& out, MapInputs inputs, Store store) {
  std::array<std::optional<Source>, most_map_inputs> sources;
  bool in_one_go = store == Store::overwrite;
  for (std::size_t k = 0; k < inputs.size(); ++k) in_one_go &= sources[k].emplace(*inputs[k], out.shape()).is_dense();
  auto* results = static_cast<std::byte*>(out.raw_mutable_data());
  const auto size = static_cast<int64_t>(element_size(loop.result));

  parallel_for(out.numel(), default_grain, [&](int64_t begin, int64_t end) {
    std::array<ChunkBuffer, most_map_inputs + 1> buffers;
    std::array<const void*, most_map_inputs> in{};
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      if (sources[k]->is_constant()) in[k] = sources[k]->read(0, std::min(chunk, end - begin), buffers[k]);
    }
    for (int64_t count = 0; begin < end; begin += count) {
      count = in_one_go ? end - begin : std::min(chunk, end - begin);
      for (std::size_t k = 0; k < inputs.size(); ++k) count = std::min(count, sources[k]->room_at(begin));
      for (std::size_t k = 0; k < inputs.size(); ++k) {
        if (!sources[k]->is_constant()) in[k] = sources[k]->read(begin, count, buffers[k]);
      }
      void* target = results + begin * size;
      loop.run(loop.formula, store == Store::add ? &buffers.back() : target, in.data(), count);
      if (store == Store::add) add_chunk(loop.result, target, &buffers.back(), count);
    }
  });
}

void run_into(const DenseLoop& loop, const Tensor& out, MapInputs inputs, Store store) {
  const int64_t count = out.numel();
  if (count == 0) return;
  std::array<const void*, most_map_inputs> in{};
  bool direct = count < least_worth_reusing && store == Store::overwrite;
  for (std::size_t k = 0; k < inputs.size() && direct; ++k) {
    direct = inputs[k]->numel() == count && inputs[k]->is_contiguous();
    in[k] = inputs[k]->raw_data();
  }
  if (direct) return loop.run(loop.formula, out.raw_mutable_data(), in.data(), count);
  run_chunked(loop, out, inputs, store);
}

/// The inputs' broadcast shape, which is put in `storage` only if it is not simply the first one's.
Dims common_shape(MapInputs inputs, Shape& storage) {
  Dims shape = inputs[0]->shape();
  for (const Tensor* input : inputs.subspan(1)) {
    if (input->shape() != shape) shape = storage = broadcast_shapes(shape, input->shape());
  }
  return shape;
}

Tensor result_for(const Context* ctx, Dims shape, DType dtype, MapInputs inputs) {
  for (const Tensor* input : inputs) {
    if (ctx == nullptr || input->numel() < least_worth_reusing || input->dtype() != dtype || input->shape() != shape)
      continue;
    if (Tensor recycled = ctx->recycle(*input); recycled.defined()) return recycled;
  }
  return empty(shape, dtype);
}

}  // namespace

Tensor run_map(const Context* ctx, const DenseLoop& loop, MapInputs inputs) {
  Shape storage;
  Tensor out = result_for(ctx, common_shape(inputs, storage), loop.result, inputs);
  run_into(loop, out, inputs, Store::overwrite);
  return out;
}

Tensor run_gradient_map(const Context& ctx, std::size_t input, Recycle recycle, const DenseLoop& loop,
                        MapInputs inputs) {
  Shape storage;
  if (inputs[0]->numel() >= least_worth_reusing && common_shape(inputs, storage) == ctx.input_shape(input)) {
    if (Tensor partial = ctx.take_partial_gradient(input); partial.defined()) {
      run_into(loop, partial, inputs, Store::add);
      return partial;
    }
  }
  return run_map(recycle == Recycle::yes ? &ctx : nullptr, loop, inputs);
}

}  // namespace backplane::kernels
