#include "elements.hpp"

#include <backplane/create.hpp>
#include <bit>
#include <cstring>
#include <limits>
#include <memory>

#include "messages.hpp"

namespace backplane::files {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are read and written as they lie in memory");

/// Elements that must be converted pass through a buffer of this many, which stays in the cache.
constexpr int64_t chunk_elements = 32768;

float from_float16(uint16_t bits) {
  const uint32_t exponent = (bits >> 10U) & 0x1FU;
  const uint32_t fraction = bits & 0x3FFU;
  const uint32_t wide_exponent = exponent == 0x1F ? 0xFF : exponent + (127 - 15);
  const uint32_t magnitude = exponent == 0 ? std::bit_cast<uint32_t>(static_cast<float>(fraction) * 0x1p-24F)
                                           : (wide_exponent << 23U) | (fraction << 13U);
  return std::bit_cast<float>(((bits & 0x8000U) << 16U) | magnitude);
}

float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16U); }

float from_float8_e5m2(uint8_t bits) { return from_float16(bits << 8U); }

/// This format has no infinities. Its fields are moved into a float16's, whose exponent bias is greater by 8, so the
/// result is multiplied by 2^8.
float from_float8_e4m3(uint8_t bits) {
  if ((bits & 0x7FU) == 0x7F) return std::numeric_limits<float>::quiet_NaN();
  return 256 * from_float16(((bits & 0x80U) << 8U) | ((bits & 0x7FU) << 7U));
}

int64_t from_uint64(uint64_t value) {
  if (value > INT64_MAX) throw Unreadable(message("the uint64 value ", value, " does not fit in int64"));
  return static_cast<int64_t>(value);
}

template <class From, class To>
To by_cast(From value) {
  return static_cast<To>(value);
}

template <class From, class To, To (*convert)(From) = by_cast<From, To>>
constexpr StoredType stored_as(std::string_view safetensors_name, std::string_view npy_name) {
  const auto widen = [](const std::byte* in, int64_t count, void* out) {
    for (int64_t i = 0; i < count; ++i) {
      From value;
      std::memcpy(&value, in + i * sizeof value, sizeof value);
      static_cast<To*>(out)[i] = convert(value);
    }
  };
  return {safetensors_name, npy_name, sizeof(From), dtype_of<To>, widen};
}

// The types that hold our dtypes unchanged come first, in the order in which a safetensors file stores its tensors.
constexpr std::array known_types{
    stored_as<std::complex<double>, std::complex<double>>("", "c16"),
    stored_as<int64_t, int64_t>("I64", "i8"),
    stored_as<double, double>("F64", "f8"),
    stored_as<std::complex<float>, std::complex<float>>("C64", "c8"),
    stored_as<float, float>("F32", "f4"),
    stored_as<uint8_t, bool>("BOOL", "b1"),
    stored_as<uint16_t, float, from_float16>("F16", "f2"),
    stored_as<uint16_t, float, from_bfloat16>("BF16", ""),
    stored_as<uint8_t, float, from_float8_e4m3>("F8_E4M3", ""),
    stored_as<uint8_t, float, from_float8_e5m2>("F8_E5M2", ""),
    stored_as<int8_t, int64_t>("I8", "i1"),
    stored_as<int16_t, int64_t>("I16", "i2"),
    stored_as<int32_t, int64_t>("I32", "i4"),
    stored_as<uint8_t, int64_t>("U8", "u1"),
    stored_as<uint16_t, int64_t>("U16", "u2"),
    stored_as<uint32_t, int64_t>("U32", "u4"),
    stored_as<uint64_t, int64_t, from_uint64>("U64", "u8"),
};

/// Reads and widens `count` elements, from the file's element `first` on.
void read_run(const Source& source, const StoredArray& array, int64_t first, int64_t count, std::byte* out) {
  const StoredType& type = *array.type;
  const uint64_t offset = array.offset + first * type.size;
  // A stored bool may be any byte, and ours is 0 or 1.
  if (&type == &stored_type_of(type.dtype) && type.dtype != boolean && !array.big_endian) {
    return source.read(offset, {out, count * type.size});
  }
  std::vector<std::byte> chunk;
  for (int64_t done = 0; done < count; done += chunk_elements) {
    const int64_t length = std::min(chunk_elements, count - done);
    chunk.resize(length * type.size);
    source.read(offset + done * type.size, chunk);
    const std::size_t number_size = is_complex(type.dtype) ? type.size / 2 : type.size;
    for (std::size_t at = 0; array.big_endian && at < chunk.size(); at += number_size) {
      std::reverse(chunk.data() + at, chunk.data() + at + number_size);
    }
    type.widen(chunk.data(), length, out + done * element_size(type.dtype));
  }
}

/// How many elements to reorder at once. A slab of a transposed matrix uses whole cache lines only if it has as many
/// rows as a line has elements, so long rows get a larger slab: at most a quarter of the tensor.
int64_t slab_elements(const Tensor& view) {
  constexpr int64_t cache_line = 64;
  constexpr int64_t usual_bytes = 2 << 20;
  constexpr int64_t max_bytes = 64 << 20;
  const auto size = static_cast<int64_t>(element_size(view.dtype()));
  int64_t row = 1;
  int64_t shortest_step = INT64_MAX;
  for (int64_t dim = 0; dim < view.rank(); ++dim) {
    const int64_t step = std::abs(view.stride(dim));
    if (view.size(dim) == 1 || step == 0 || step >= shortest_step) continue;
    shortest_step = step;
    row = view.shape().from(dim + 1).product();
  }
  const int64_t wanted = std::min({row * (cache_line / size), view.numel() / 4, max_bytes / size});
  return std::min(std::max(wanted, usual_bytes / size), view.numel());
}

/// Takes a part of a strided tensor, and a dense buffer of the same shape.
using SlabVisit = std::function<void(const Tensor& slab, const Tensor& buffer)>;

void visit_slabs(const Tensor& view, const Tensor& buffer, const SlabVisit& visit) {
  if (view.numel() <= buffer.numel()) {
    return dispatch_any(view.dtype(), [&]<class T> { visit(view, wrap(buffer.mutable_data<T>(), view.shape())); });
  }
  const int64_t rows = buffer.numel() / (view.numel() / view.size(0));
  for (int64_t first = 0; first < view.size(0); first += std::max<int64_t>(rows, 1)) {
    Shape shape = view.shape();
    shape[0] = std::min(rows, view.size(0) - first);
    // A row that is larger than the buffer is divided in its turn.
    const int64_t dropped = rows == 0 ? 1 : 0;
    visit_slabs(view.as_strided(Dims(shape).from(dropped), view.strides().from(dropped), first * view.stride(0)),
                buffer, visit);
  }
}

/// Covers a tensor in row-major order, so that the core's tiled copy can reorder it a slab at a time.
void for_each_slab(const Tensor& view, const SlabVisit& visit) {
  if (view.numel() == 0) return;
  const int64_t count = slab_elements(view);
  dispatch_any(view.dtype(), [&]<class T> {
    const auto memory = std::make_unique_for_overwrite<T[]>(count);  // NOLINT(modernize-avoid-c-arrays): its interface
    visit_slabs(view, wrap(memory.get(), {count}), visit);
  });
}

Tensor with_dims_reversed(const Tensor& tensor) {
  Shape shape = tensor.shape();
  Shape strides = tensor.strides();
  std::ranges::reverse(shape);
  std::ranges::reverse(strides);
  return tensor.as_strided(shape, strides);
}

}  // namespace

std::span<const StoredType> stored_types() { return known_types; }

const StoredType& stored_type_of(DType dtype) {
  const auto* found = std::ranges::find(known_types, dtype, &StoredType::dtype);
  require(found != known_types.end(), "files cannot hold ", dtype);
  return *found;
}

uint64_t StoredArray::bytes() const {
  int64_t total = 0;
  require(!__builtin_mul_overflow(Dims(shape).product(), type->size, &total), shape, " is too large");
  return total;
}

Tensor read_elements(const Source& source, const StoredArray& array) {
  source.require_bytes(array.offset, array.bytes(), "the data");
  Tensor result = empty(array.shape, array.type->dtype);
  int64_t done = 0;
  const auto fill = [&](const Tensor& dense) {
    read_run(source, array, done, dense.numel(), static_cast<std::byte*>(dense.raw_mutable_data()));
    done += dense.numel();
  };
  if (!array.column_major || result.rank() < 2 || result.numel() == 0) {
    fill(result);
    return result;
  }
  for_each_slab(with_dims_reversed(result), [&](const Tensor& slab, const Tensor& buffer) {
    fill(buffer);
    slab.copy_from(buffer);
  });
  return result;
}

void write_elements(const Sink& sink, const Tensor& tensor) {
  const auto write_dense = [&](const Tensor& dense) {
    sink({static_cast<const std::byte*>(dense.raw_data()), dense.numel() * element_size(dense.dtype())});
  };
  if (tensor.is_contiguous()) return write_dense(tensor.detach());
  for_each_slab(tensor.detach(), [&](const Tensor& slab, const Tensor& buffer) {
    buffer.copy_from(slab);
    write_dense(buffer);
  });
}

}  // namespace backplane::files
