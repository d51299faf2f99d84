#include "safetensors_limits.hpp"

#include <backplane/abi.h>

#include "json_text.hpp"
#include "messages.hpp"

namespace backplane::files {
namespace {

/// The limit of Python's library.
constexpr uint64_t max_safetensors_header_bytes = 100'000'000;
/// Of tensors, and of pairs of metadata.
constexpr int64_t max_entries = 1'000'000;
/// The nesting within a tensor's field, not counting the header's and the tensor's own objects.
constexpr int64_t max_field_depth = 64;

constexpr uint64_t max_index_bytes = 32 << 20;
constexpr int64_t max_index_depth = 16;

}  // namespace

void require_header_length(uint64_t bytes) {
  require(bytes <= max_safetensors_header_bytes, "the header has ", bytes, " bytes, but the limit is ",
          max_safetensors_header_bytes);
}

void require_header_limits(std::string_view json) {
  require_header_length(json.size());
  // The latest strings in the root, and in an object of it.
  std::string_view name;
  std::string_view field;
  int64_t depth = 0;
  int64_t tensors = 0;
  int64_t pairs = 0;
  int64_t commas = 0;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    if (c == '"') {
      const std::string_view text = skip_json_string(json, at);
      if (depth == 1) name = text;
      if (depth == 2) field = text;
    } else if (c == '{' || c == '[') {
      if (++depth > 2 + max_field_depth) {
        fail("tensor ", in_quotes(name), ": a field is nested more than ", max_field_depth, " deep");
      }
      commas = 0;
    } else if (c == '}' || c == ']') {
      --depth;
    } else if (c == ':' && depth <= 2) {
      const bool in_metadata = name == "__metadata__";
      if (depth == 1 && !in_metadata) ++tensors;
      if (depth == 2 && in_metadata) ++pairs;
      require(std::max(tensors, pairs) <= max_entries, "a file has at most ", max_entries,
              " tensors, and as many pairs of metadata");
    } else if (c == ',' && depth == 3 && ++commas == BP_MAX_RANK && field == "shape") {
      fail("tensor ", in_quotes(name), ": a tensor has at most ", BP_MAX_RANK, " dims");
    }
  }
}

void require_index_length(uint64_t bytes) {
  require(bytes <= max_index_bytes, "the index has ", bytes, " bytes, but the limit is ", max_index_bytes >> 20,
          " MiB");
}

void require_index_limits(std::string_view json) {
  int64_t depth = 0;
  int64_t keys = 0;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    if (c == '"') skip_json_string(json, at);
    if (c == '}' || c == ']') --depth;
    if (c == '{' || c == '[')
      require(++depth <= max_index_depth, "the index nests more than ", max_index_depth, " deep");
    if (c == ':') require(++keys <= max_entries, "the index has more than ", max_entries, " keys");
  }
}

}  // namespace backplane::files
