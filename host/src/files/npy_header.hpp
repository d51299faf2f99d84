// The start of a .npy file: a magic string, a version, a length, and a Python dictionary.
#pragma once

#include "elements.hpp"

namespace backplane::files {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

enum class MoreArrays : bool { refused, may_follow };

/// Also checks that the rest of the file is what the header describes.
StoredArray read_npy_header(const Source& source, MoreArrays more);

/// Byte for byte what NumPy writes before a row-major array.
std::string npy_header(const Tensor& tensor);

}  // namespace backplane::files
