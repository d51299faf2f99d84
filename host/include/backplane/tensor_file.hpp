// What a file of named tensors held, in any format.
#pragma once

#include <backplane/named_tensor.hpp>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#pragma GCC visibility push(default)
namespace backplane {

/// Free text that a file carries beside its tensors, in UTF-8.
using Metadata = std::map<std::string, std::string>;

/// Its tensors are dense, need no gradients and come in order of name. Narrower types are widened exactly, to float32
/// or int64.
struct TensorFile {
  /// One that no dtype can hold is listed too, but undefined, so that any use of it is an error.
  NamedTensors tensors;
  Metadata metadata;
  /// The names of those, each with its cause.
  std::map<std::string, std::string, std::less<>> unreadable{};  // NOLINT(readability-redundant-member-init): optional

  /// These two find a name in logarithmic time while `tensors` is in order. Since it may have been edited, they look
  /// at every name before they conclude that one is absent.
  bool contains(std::string_view name) const;
  /// The error for an unknown name suggests the nearest one.
  Tensor operator[](std::string_view name) const;

  /// For `auto [tensors, metadata] = file`.
  template <std::size_t I>
  auto& get() {
    return std::get<I>(std::pair<NamedTensors&, Metadata&>(tensors, metadata));
  }
  template <std::size_t I>
  const auto& get() const {
    return std::get<I>(std::pair<const NamedTensors&, const Metadata&>(tensors, metadata));
  }
};

}  // namespace backplane
#pragma GCC visibility pop

template <>
struct std::tuple_size<backplane::TensorFile> : std::integral_constant<std::size_t, 2> {};
template <std::size_t I>
struct std::tuple_element<I, backplane::TensorFile>
    : std::tuple_element<I, std::pair<backplane::NamedTensors, backplane::Metadata>> {};
