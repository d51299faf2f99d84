#pragma once

#include <array>
#include <backplane/dtype.hpp>
#include <charconv>
#include <stdexcept>
#include <string>
#include <string_view>

namespace backplane {

/// The one exception type. Its message says where, what was expected and what came.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

template <class Part>
void append(std::string& text, const Part& part) {
  if constexpr (std::is_convertible_v<Part, std::string_view> || std::is_same_v<Part, char>) {
    text += part;
  } else if constexpr (std::is_same_v<Part, bool>) {
    text += part ? "true" : "false";
  } else if constexpr (std::is_same_v<Part, DType>) {
    text += dtype_name(part);
  } else if constexpr (std::is_same_v<Part, DTypes>) {
    const char* separator = "";
    for (const DType dtype : {boolean, int64, float32, float64}) {
      if (!part.contains(dtype)) continue;
      text.append(separator).append(dtype_name(dtype));
      separator = " or ";
    }
  } else if constexpr (Number<Part>) {
    std::array<char, 32> digits{};
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), part).ptr;
    // Given two pointers, GCC 12 warns falsely of an overlap, in hosts' builds too.
    text.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
  } else {
    const char* separator = "";
    text += '[';
    for (const auto& item : part) {
      text += separator;
      append(text, item);
      separator = ", ";
    }
    text += ']';
  }
}

}  // namespace detail

/// Joins text, numbers, dtypes and shapes, the same in every locale.
template <class... Parts>
std::string message(const Parts&... parts) {
  std::string text;
  (detail::append(text, parts), ...);
  return text;
}

namespace detail {

// Text of every length shares one instantiation. Small parts go by value, or a check that passes would still have to
// put them in memory.
template <class Part>
using MessagePart = std::conditional_t<
    std::is_array_v<Part>, const char*,
    std::conditional_t<std::is_trivially_copy_constructible_v<Part> && sizeof(Part) <= 16, Part, const Part&>>;

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void throw_error(Parts... parts) {
  throw Error(message(parts...));
}

}  // namespace detail

/// Throws an Error. Inside an operator, leave out its name: the core adds that.
template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  detail::throw_error<detail::MessagePart<Parts>...>(parts...);
}

template <class... Parts>
[[gnu::always_inline]] inline void require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    detail::throw_error<detail::MessagePart<Parts>...>(parts...);
  }
}

}  // namespace backplane
