// The transforms of torch.fft, which go through their dims one at a time.
#include <backplane/function.hpp>
#include <cmath>

#include "fourier/transform.hpp"
#include "kernels/family.hpp"

namespace backplane::kernels {
namespace {

using Norm = std::optional<std::string_view>;

double scale_for(Norm norm, bool is_forward, int64_t length) {
  const std::string_view name = norm.value_or("backward");
  require(name == "backward" || name == "forward" || name == "ortho",
          R"(norm must be "backward", "forward" or "ortho", but is ")", name, '"');
  const auto count = static_cast<double>(length);
  return name == "ortho" ? 1 / std::sqrt(count) : (name == "forward") == is_forward ? 1 / count : 1;
}

/// Without `dim`, the last dims that `sizes` is for, or all.
Shape transformed_dims(int64_t rank, std::optional<Dims> sizes, std::optional<Dims> dim) {
  // PyTorch would transform nothing, but in C++ {} is easily written for None.
  require(!dim || !dim->empty(), "dim is empty: name the dims, or pass None, which is nullopt in C++, for all");
  Shape dims;
  if (!dim) {
    const int64_t count = sizes ? sizes->rank() : rank;
    require(count <= rank, "s has ", count, " sizes, but x has only ", rank, " dims");
    for (int64_t i = rank - count; i < rank; ++i) dims.push_back(i);
    return dims;
  }
  require(!sizes || sizes->size() == dim->size(), "s and dim must have one length, but are ", sizes.value_or(Dims()),
          " and ", *dim);
  for (const int64_t given : *dim) {
    const int64_t each = normalize_dim(given, rank);
    require(std::ranges::count(dims, each) == 0, "dim ", *dim, " names dim ", each, " twice");
    dims.push_back(each);
  }
  return dims;
}

/// `kind` is that of the last dim. A size of -1 is the one that x suggests.
Tensor transform_dims(Dft::Kind kind, const Tensor& x, std::optional<Dims> sizes, std::optional<Dims> dim, Norm norm) {
  if (sizes && sizes->empty()) sizes.reset();
  const Shape dims = transformed_dims(x.rank(), sizes, dim);
  const bool is_forward = kind == Dft::Kind::forward || kind == Dft::Kind::from_real;
  const Dft::Kind complex_kind = is_forward ? Dft::Kind::forward : Dft::Kind::inverse;
  std::vector<std::pair<int64_t, Dft>> steps;
  for (int64_t i = 0; i < dims.rank(); ++i) {
    const Dft::Kind own_kind = i == dims.rank() - 1 ? kind : complex_kind;
    const bool is_to_real = own_kind == Dft::Kind::to_real;
    const int64_t size = x.size(dims[i]);
    const int64_t length = sizes && (*sizes)[i] != -1 ? (*sizes)[i] : is_to_real ? 2 * (size - 1) : size;
    require(length >= 1, "a transform needs at least 1 point, but that of dim ", dims[i], " would have ", length);
    steps.emplace_back(dims[i], Dft{own_kind, length, scale_for(norm, is_forward, length), is_to_real});
  }
  if (steps.empty()) {
    require(kind == complex_kind, "there must be a dim to transform, and x is ", x.shape());
    return x.clone();
  }
  // The real dim comes first on the way there, and last on the way back.
  if (is_forward) std::ranges::reverse(steps);
  Tensor y = x;
  for (const auto& [along, dft] : steps) y = transform_along(std::move(y), along, dft);
  return y;
}

constexpr Traits traits_for(Dft::Kind kind) {
  return {.dtypes = kind == Dft::Kind::from_real ? floating_dtypes : complex_dtypes, .strided = true};
}

template <class Op, Dft::Kind Kind>
struct AlongOneDim : Function<Op> {
  static constexpr Traits traits = traits_for(Kind);

  static Tensor compose(const Tensor& x, std::optional<int64_t> n, int64_t dim, Norm norm) {
    require(n.value_or(1) >= 1, "n must be at least 1, but is ", n.value_or(1));
    return transform_dims(Kind, x, Dims{n.value_or(-1)}, Dims{dim}, norm);
  }
};

template <class Op, Dft::Kind Kind>
struct AlongDims : Function<Op> {
  static constexpr Traits traits = traits_for(Kind);

  static Tensor compose(const Tensor& x, std::optional<Dims> s, std::optional<Dims> dim, Norm norm) {
    return transform_dims(Kind, x, s, dim, norm);
  }
};

struct Fft : AlongOneDim<Fft, Dft::Kind::forward> {
  static constexpr auto signature = "fft(Tensor x, int? n=None, int dim=-1, str? norm=None) -> Tensor";
  static constexpr auto description =
      "The discrete Fourier transform along dim, of x cut or padded with zeros to n entries";
};

struct Ifft : AlongOneDim<Ifft, Dft::Kind::inverse> {
  static constexpr auto signature = "ifft(Tensor x, int? n=None, int dim=-1, str? norm=None) -> Tensor";
  static constexpr auto description = "The inverse of fft";
};

struct Rfft : AlongOneDim<Rfft, Dft::Kind::from_real> {
  static constexpr auto signature = "rfft(Tensor x, int? n=None, int dim=-1, str? norm=None) -> Tensor";
  static constexpr auto description = "The first n / 2 + 1 entries of the fft of a real x; the others mirror them";
};

struct Irfft : AlongOneDim<Irfft, Dft::Kind::to_real> {
  static constexpr auto signature = "irfft(Tensor x, int? n=None, int dim=-1, str? norm=None) -> Tensor";
  static constexpr auto description = "The inverse of rfft: n real entries, by default 2 (m - 1) for the m of x";
};

struct Fft2 : AlongDims<Fft2, Dft::Kind::forward> {
  static constexpr auto signature = "fft2(Tensor x, int[]? s=None, int[]? dim=[-2, -1], str? norm=None) -> Tensor";
  static constexpr auto description = "fftn along the last two dims";
};

struct Ifft2 : AlongDims<Ifft2, Dft::Kind::inverse> {
  static constexpr auto signature = "ifft2(Tensor x, int[]? s=None, int[]? dim=[-2, -1], str? norm=None) -> Tensor";
  static constexpr auto description = "ifftn along the last two dims";
};

struct Rfft2 : AlongDims<Rfft2, Dft::Kind::from_real> {
  static constexpr auto signature = "rfft2(Tensor x, int[]? s=None, int[]? dim=[-2, -1], str? norm=None) -> Tensor";
  static constexpr auto description = "rfftn along the last two dims";
};

struct Irfft2 : AlongDims<Irfft2, Dft::Kind::to_real> {
  static constexpr auto signature = "irfft2(Tensor x, int[]? s=None, int[]? dim=[-2, -1], str? norm=None) -> Tensor";
  static constexpr auto description = "irfftn along the last two dims";
};

struct Fftn : AlongDims<Fftn, Dft::Kind::forward> {
  static constexpr auto signature = "fftn(Tensor x, int[]? s=None, int[]? dim=None, str? norm=None) -> Tensor";
  static constexpr auto description =
      "fft along several dims, with the sizes s; by default along all, or the last that s is for";
};

struct Ifftn : AlongDims<Ifftn, Dft::Kind::inverse> {
  static constexpr auto signature = "ifftn(Tensor x, int[]? s=None, int[]? dim=None, str? norm=None) -> Tensor";
  static constexpr auto description = "The inverse of fftn";
};

struct Rfftn : AlongDims<Rfftn, Dft::Kind::from_real> {
  static constexpr auto signature = "rfftn(Tensor x, int[]? s=None, int[]? dim=None, str? norm=None) -> Tensor";
  static constexpr auto description = "fftn of a real x, with only the first half of the last of the dims";
};

struct Irfftn : AlongDims<Irfftn, Dft::Kind::to_real> {
  static constexpr auto signature = "irfftn(Tensor x, int[]? s=None, int[]? dim=None, str? norm=None) -> Tensor";
  static constexpr auto description = "The inverse of rfftn";
};

const Registered<Fft, Ifft, Rfft, Irfft, Fft2, Ifft2, Rfft2, Irfft2, Fftn, Ifftn, Rfftn, Irfftn> fourier_transforms;

}  // namespace
}  // namespace backplane::kernels
