// Giving an operator a shape rule, as the extension "shapes/1".
#pragma once

#include <backplane/extensions/shapes.h>

#include <backplane/function.hpp>
#include <string_view>

namespace backplane {

/// A tensor without its elements.
struct TensorType {
  Shape shape;
  DType dtype;

  bool operator==(const TensorType& other) const { return dtype == other.dtype && Dims(shape) == Dims(other.shape); }
};

inline TensorType type_of(const Tensor& tensor) { return {tensor.shape(), tensor.dtype()}; }

namespace detail {

template <class Op>
bp_status describe_results(void* /*user*/, const bp_call* call, bp_add_result_fn add, void* results) noexcept {
  using Parameters = decltype(parameters_of(PrototypeOf<Op>()));
  static_assert(std::is_same_v<decltype(parameters_of(prototype_of_compose(&Op::shapes))), Parameters>,
                "shapes takes the forward's arguments, with the same types, and no Context");
  const auto add_result = [&](const TensorType& type) {
    const bp_input result{type.shape.data(), static_cast<int32_t>(type.shape.rank()),
                          static_cast<bp_dtype>(type.dtype)};
    check(add(results, &result));
  };
  return guarded([&] {
    const auto types = [&]<std::size_t... I>(std::index_sequence<I...>) {
      return Op::shapes(Reader<std::tuple_element_t<I, Parameters>>::read(call->args[I])...);
    }(std::make_index_sequence<std::tuple_size_v<Parameters>>());
    if constexpr (std::is_same_v<decltype(types), const TensorType>) {
      add_result(types);
    } else {
      std::ranges::for_each(types, add_result);
    }
  });
}

}  // namespace detail

/// What the `extension(name)` of a Function returns in order to offer "shapes/1". `Op::shapes` takes the forward's
/// arguments without the Context, and returns a TensorType, or a std::vector or std::array of them.
template <class Op, uint32_t Flags = 0>
const void* offer_shapes(const char* name) {
  static constexpr bp_shapes_extension table{sizeof table, Flags, nullptr, detail::describe_results<Op>};
  return std::string_view(name) == BP_SHAPES_EXTENSION ? &table : nullptr;
}

}  // namespace backplane
