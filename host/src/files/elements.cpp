#include "elements.hpp"

#include <backplane/create.hpp>
#include <backplane/strided.hpp>
#include <bit>
#include <cstring>
#include <limits>

namespace backplane::files {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are read and written as they lie in memory");

/// Elements that must be converted or gathered pass through a buffer of this many, which stays in the cache.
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
  require(value <= INT64_MAX, "the uint64 value ", value, " does not fit in int64");
  return static_cast<int64_t>(value);
}

template <class From, class To>
To by_cast(From value) {
  return static_cast<To>(value);
}

template <class From, class To, To (*convert)(From) = by_cast<From, To>>
constexpr StoredType stored_as(std::string_view safetensors_name, std::string_view npy_name) {
  const auto widen = [](const std::byte* in, int64_t count, void* out, int64_t step) {
    for (int64_t i = 0; i < count; ++i) {
      From value;
      std::memcpy(&value, in + i * sizeof value, sizeof value);
      static_cast<To*>(out)[i * step] = convert(value);
    }
  };
  return {safetensors_name, npy_name, sizeof(From), dtype_of<To>, widen};
}

// The types that hold our dtypes unchanged come first, in the order in which a safetensors file stores its tensors.
constexpr std::array known_types{
    stored_as<int64_t, int64_t>("I64", "i8"),
    stored_as<double, double>("F64", "f8"),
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

/// The elements of a new tensor, in the order in which the file has them.
StridedRuns<1> in_stored_order(const Tensor& tensor, bool column_major) {
  Shape shape = tensor.shape();
  Shape strides = tensor.strides();
  if (column_major) {
    std::ranges::reverse(shape);
    std::ranges::reverse(strides);
  }
  return {shape, {strides}};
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
  const StoredType& type = *array.type;
  source.require_bytes(array.offset, array.bytes(), "the data");
  Tensor result = empty(array.shape, type.dtype);
  auto* const out = static_cast<std::byte*>(result.raw_mutable_data());
  // A stored bool may be any byte, and ours is 0 or 1.
  if (&type == &stored_type_of(type.dtype) && type.dtype != boolean && !array.big_endian && !array.column_major) {
    source.read(array.offset, {out, array.bytes()});
    return result;
  }

  const StridedRuns<1> runs = in_stored_order(result, array.column_major);
  std::vector<std::byte> chunk;
  for (int64_t begin = 0; begin < runs.count(); begin += chunk_elements) {
    const int64_t end = std::min(begin + chunk_elements, runs.count());
    chunk.resize((end - begin) * type.size);
    source.read(array.offset + begin * type.size, chunk);
    for (std::size_t at = 0; array.big_endian && at < chunk.size(); at += type.size) {
      std::reverse(chunk.data() + at, chunk.data() + at + type.size);
    }
    const std::byte* in = chunk.data();
    runs.for_each(begin, end, [&](const auto& at, int64_t count) {
      type.widen(in, count, out + at[0] * element_size(type.dtype), runs.steps()[0]);
      in += count * type.size;
    });
  }
  return result;
}

void write_elements(const Sink& sink, const Tensor& tensor) {
  const auto* const first = static_cast<const std::byte*>(tensor.detach().raw_data());
  const std::size_t size = element_size(tensor.dtype());
  if (tensor.is_contiguous()) return sink({first, tensor.numel() * size});

  const StridedRuns<1> runs(tensor.shape(), {tensor.strides()});
  std::vector<std::byte> chunk;
  for (int64_t begin = 0; begin < runs.count(); begin += chunk_elements) {
    const int64_t end = std::min(begin + chunk_elements, runs.count());
    chunk.resize((end - begin) * size);
    std::byte* out = chunk.data();
    runs.for_each(begin, end, [&](const auto& at, int64_t count) {
      dispatch(tensor.dtype(), [&]<class T> {
        const T* const in = reinterpret_cast<const T*>(first) + at[0];
        for (int64_t i = 0; i < count; ++i, out += sizeof(T)) std::memcpy(out, in + i * runs.steps()[0], sizeof(T));
      });
    });
    sink(chunk);
  }
}

}  // namespace backplane::files
