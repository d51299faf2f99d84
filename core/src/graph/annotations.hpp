// What a transform may do to a graph: keep data on it, and cut it short. extensions/interception.h describes these.
#pragma once

#include "graph/node.hpp"

namespace backplane::core {

/// All take null for a tensor, as one that is in no graph.
void annotate(const TensorImpl* tensor, const void* key, State data);
void* annotation_of(const TensorImpl* tensor, const void* key) noexcept;
bool find_annotation(const TensorImpl* tensor, const void* key, const TensorImpl* oldest,
                     int32_t (*accept)(void*, void*), void* user);

void forget_history(const TensorImpl* tensor);
/// What was computed from a tensor without history may have forgotten that, so its gradient could lack a part.
void require_inputs_have_history(const bp_backward_request& request);

}  // namespace backplane::core
