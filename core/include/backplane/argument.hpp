// C++ values as operators' arguments. All of these borrow, and are meant to last for one call.
#pragma once

#include <backplane/create.hpp>
#include <backplane/scalar.hpp>
#include <optional>
#include <string_view>

namespace backplane {
namespace detail {

inline bp_value make_value(bp_kind kind, std::size_t count = 0) {
  require(count <= UINT32_MAX, "an argument of ", count, " items is too long");
  return {kind, 0, static_cast<uint32_t>(count), {}};
}

template <Number N>
bp_value number_value(N number) {
  if constexpr (std::is_floating_point_v<N>) {
    bp_value value = make_value(BP_KIND_FLOAT);
    value.as.real = static_cast<double>(number);
    return value;
  } else {
    bp_value value = make_value(std::is_same_v<N, bool> ? BP_KIND_BOOL : BP_KIND_INT);
    value.as.integer = static_cast<int64_t>(number);
    return value;
  }
}

inline bp_value string_value(std::string_view text) {
  bp_value value = make_value(BP_KIND_STRING, text.size());
  value.as.string = text.data();
  return value;
}

}  // namespace detail

/// Where in the source a call stands. As a default argument, it is the caller's place.
struct CallSite {
  const char* file = nullptr;
  uint32_t line = 0;

  static constexpr CallSite here(const char* file = __builtin_FILE(), uint32_t line = __builtin_LINE()) {
    return {file, line};
  }
  /// Tells anomaly mode, if any thread is in it.
  void announce() const {
    if (__atomic_load_n(api().anomaly_threads, __ATOMIC_RELAXED) != 0 && file != nullptr)
      api().set_call_site(file, line);
  }
};

/// What a `Tensor` parameter takes: a tensor, a number, or nothing for a `Tensor?`.
/// It takes over a temporary tensor, whose memory the operator may then recycle: such an Operand serves one call.
class Operand {
 public:
  Operand() = default;
  Operand(std::nullopt_t) {}
  Operand(const Tensor& tensor, CallSite site = CallSite::here())
      : value_(detail::make_value(tensor.defined() ? BP_KIND_TENSOR : BP_KIND_NONE)), site_(site) {
    value_.as.tensor = tensor.handle();
  }
  Operand(Tensor&& tensor, CallSite site = CallSite::here()) : Operand(static_cast<const Tensor&>(tensor), site) {
    owned_ = std::move(tensor);
    value_.flags = BP_VALUE_EXPIRING;
  }
  template <Number N>
  Operand(N number, CallSite site = CallSite::here()) : value_(detail::number_value(number)), site_(site) {}
  template <ComplexNumber N>
  Operand(N number, CallSite site = CallSite::here()) : Operand(scalar(number), site) {
    value_.flags |= BP_VALUE_COMPLEX_NUMBER;
  }
  Operand(Operand&&) = default;

  const bp_value& value() const { return value_; }
  const CallSite& site() const { return site_; }
  /// Lets go of a temporary at once. C++ would keep it to the end of the whole expression, so that `exp(x * y) + 1`
  /// could recycle nothing twice.
  void expire() const {
    if (!owned_.defined()) return;
    owned_ = {};
    value_ = {};
  }

 private:
  mutable bp_value value_{};
  CallSite site_;
  mutable Tensor owned_;
};

/// What a `Tensor[]` parameter takes.
class Operands : public TensorList {
 public:
  Operands(std::initializer_list<Tensor> tensors, CallSite site = CallSite::here())
      : TensorList(tensors), site_(site) {}
  template <std::convertible_to<std::span<const Tensor>> Range>
  Operands(const Range& tensors, CallSite site = CallSite::here())
      : TensorList(std::span<const Tensor>(tensors)), site_(site) {}

  const CallSite& site() const { return site_; }

 private:
  CallSite site_;
};

/// What an `int[]` parameter takes: a list, one integer, or std::nullopt for an `int[]?`.
class IntList {
 public:
  IntList(std::nullopt_t) {}
  IntList(Dims items) : value_(detail::make_value(BP_KIND_INT_LIST, items.size())) {
    value_.as.integers = items.data();
  }
  IntList(std::initializer_list<int64_t> items) : IntList(Dims(items)) {}
  template <std::convertible_to<Dims> Range>
  IntList(const Range& items) : IntList(Dims(items)) {}
  IntList(const std::optional<Dims>& items) : IntList(items ? IntList(*items) : IntList(std::nullopt)) {}
  template <std::integral N>
  IntList(N item) : value_(detail::number_value(item)) {}

  const bp_value& value() const { return value_; }

 protected:
  explicit IntList(const bp_value& value) : value_(value) {}

 private:
  bp_value value_{};
};

/// How a Function receives a parameter such as `int|str` or `int[]|str`: as an OrString<int64_t> or an OrString<Dims>.
template <class T>
struct OrString {
  /// Only if there is no string.
  T value{};
  std::optional<std::string_view> string;
};

/// What an `int[]|str` parameter takes: what an `int[]` does, or a string.
class IntListOrString : public IntList {
 public:
  using IntList::IntList;
  IntListOrString(const IntList& list) : IntList(list) {}
  template <std::convertible_to<std::string_view> Text>
  IntListOrString(const Text& text) : IntList(detail::string_value(text)) {}
  IntListOrString(const OrString<Dims>& given)
      : IntList(given.string ? detail::string_value(*given.string) : IntList(given.value).value()) {}
};

/// What a `float[]?` parameter takes: a list, one number, or std::nullopt.
class FloatList {
 public:
  FloatList(std::nullopt_t) {}
  FloatList(std::span<const double> items) : value_(detail::make_value(BP_KIND_FLOAT_LIST, items.size())) {
    value_.as.reals = items.data();
  }
  FloatList(std::initializer_list<double> items) : FloatList(std::span(items)) {}
  template <std::convertible_to<std::span<const double>> Range>
  FloatList(const Range& items) : FloatList(std::span<const double>(items)) {}
  FloatList(const std::optional<List<double>>& items)
      : FloatList(items ? FloatList(*items) : FloatList(std::nullopt)) {}
  template <Number N>
  FloatList(N item) : value_(detail::number_value(item)) {}

  const bp_value& value() const { return value_; }

 private:
  bp_value value_{};
};

/// Any argument, by position or, through `arg`, by name.
class Argument {
 public:
  explicit Argument(const bp_value& value) : value_(value) {}
  Argument(std::nullopt_t) {}
  Argument(const Tensor& tensor) : value_(Operand(tensor).value()) {}
  Argument(const Operand& operand) : value_(operand.value()) {}
  Argument(const IntList& list) : value_(list.value()) {}
  template <class Exact>
    requires std::same_as<Exact, Scalar> || std::same_as<Exact, FloatList>
  Argument(const Exact& given) : value_(given.value()) {}
  Argument(std::initializer_list<int64_t> items) : Argument(IntList(items)) {}
  template <Number N>
  Argument(N number) : value_(detail::number_value(number)) {}
  template <class Item>
  Argument(const std::optional<Item>& item) : Argument(item ? Argument(*item) : Argument(std::nullopt)) {}
  template <std::convertible_to<std::string_view> Text>
  Argument(const Text& text) : value_(detail::string_value(text)) {}
  template <class Item>
  Argument(const OrString<Item>& item) : Argument(item.string ? Argument(*item.string) : Argument(item.value)) {}
  template <std::convertible_to<Dims> Range>
  Argument(const Range& items) : Argument(IntList(items)) {}
  template <std::convertible_to<std::span<const double>> Range>
  Argument(const Range& items) : value_(detail::make_value(BP_KIND_FLOAT_LIST, std::size(items))) {
    value_.as.reals = std::data(items);
  }
  template <std::convertible_to<std::span<const Tensor>> Range>
  Argument(const Range& items) : value_(detail::make_value(BP_KIND_TENSOR_LIST, std::size(items))) {
    value_.as.tensors = detail::as_handles(std::data(items));
  }

  const bp_value& value() const { return value_; }

 private:
  bp_value value_{};
};

struct NamedArgument {
  std::string_view name;
  Argument argument;
};

/// An argument by name: `call("sum", x, arg("keepdim", true), arg("dim", {0, 1}))`.
inline NamedArgument arg(std::string_view name, const Argument& argument) { return {name, argument}; }

}  // namespace backplane
