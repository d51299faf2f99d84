// How large a safetensors header, or the index of a sharded checkpoint, may be.
#pragma once

#include <cstdint>
#include <string_view>

namespace backplane::files {

void require_header_length(uint64_t bytes);

/// Refuses too many entries or dims, and too deep a nesting. Parsing the longest header takes seconds, so this only
/// counts punctuation, and leaves the syntax to the parser.
void require_header_limits(std::string_view json);

void require_index_length(uint64_t bytes);
void require_index_limits(std::string_view json);

}  // namespace backplane::files
