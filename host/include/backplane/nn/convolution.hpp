// Convolution layers. They start in float32, and their tensors have PyTorch's names, shapes and initialisation.
#pragma once

#include <array>
#include <backplane/nn/module.hpp>
#include <string>

#pragma GCC visibility push(default)
namespace backplane::nn {

struct Size1d : std::array<int64_t, 1> {
  Size1d(int64_t length) : array{length} {}
};

/// One number for both directions, or {height, width}.
struct Size2d : std::array<int64_t, 2> {
  Size2d(int64_t both) : Size2d(both, both) {}
  Size2d(int64_t height, int64_t width) : array{height, width} {}
};

/// One number for all directions, or {depth, height, width}.
struct Size3d : std::array<int64_t, 3> {
  Size3d(int64_t all) : Size3d(all, all, all) {}
  Size3d(int64_t depth, int64_t height, int64_t width) : array{depth, height, width} {}
};

/// The zeros at both ends of each dim, or "valid" for none, or "same" for a result of the input's size.
template <class Size>
struct Padding : Size {
  using Size::Size;
  Padding(const Size& size) : Size(size) {}
  template <std::convertible_to<std::string_view> Text>
  Padding(const Text& text) : Size(0), name(std::string_view(text)) {}

  std::optional<std::string> name;
};

template <class Size>
struct ConvOptions {
  Size stride = 1;
  Padding<Size> padding = 0;
  Size dilation = 1;
  int64_t groups = 1;
  bool bias = true;
};
using Conv1dOptions = ConvOptions<Size1d>;
using Conv2dOptions = ConvOptions<Size2d>;
using Conv3dOptions = ConvOptions<Size3d>;

template <class Size>
struct ConvTransposeOptions {
  Size stride = 1;
  Size padding = 0;
  /// What is added to the result's size, since a strided convolution gives one size for several.
  Size output_padding = 0;
  int64_t groups = 1;
  bool bias = true;
  Size dilation = 1;
};
using ConvTranspose1dOptions = ConvTransposeOptions<Size1d>;
using ConvTranspose2dOptions = ConvTransposeOptions<Size2d>;
using ConvTranspose3dOptions = ConvTransposeOptions<Size3d>;

/// [batch, inputs, sizes...] to [batch, outputs, other sizes...], or the same without the batch.
template <class Size>
class Conv : public Layer {
 public:
  Conv(int64_t inputs, int64_t outputs, Size kernel, const ConvOptions<Size>& options = {});
  Tensor forward(Tensor x) const final;

  /// [outputs, inputs / groups, kernel...]
  Parameter& weight;
  Parameter& bias;

 private:
  ConvOptions<Size> options_;
};

/// The transpose of a Conv, so a stride makes its result larger.
template <class Size>
class ConvTranspose : public Layer {
 public:
  ConvTranspose(int64_t inputs, int64_t outputs, Size kernel, const ConvTransposeOptions<Size>& options = {});
  Tensor forward(Tensor x) const final;

  /// [inputs, outputs / groups, kernel...]
  Parameter& weight;
  Parameter& bias;

 private:
  ConvTransposeOptions<Size> options_;
};

extern template class Conv<Size1d>;
extern template class Conv<Size2d>;
extern template class Conv<Size3d>;
extern template class ConvTranspose<Size1d>;
extern template class ConvTranspose<Size2d>;
extern template class ConvTranspose<Size3d>;

using Conv1d = Conv<Size1d>;
/// A class of its own, which programs may have declared ahead.
class Conv2d final : public Conv<Size2d> {
 public:
  using Conv::Conv;
};
using Conv3d = Conv<Size3d>;
using ConvTranspose1d = ConvTranspose<Size1d>;
using ConvTranspose2d = ConvTranspose<Size2d>;
using ConvTranspose3d = ConvTranspose<Size3d>;

}  // namespace backplane::nn
#pragma GCC visibility pop
