// One step of a backward pass: running one node.
#pragma once

#include <span>

#include "graph/agenda.hpp"

namespace backplane::core {

/// Runs a node's backward, recorded if this thread is recording. Each wanted gradient in `grads` is then null or has
/// its input's shape and dtype. Unless `retain`, the node's saved tensors are freed. Errors name the operator.
void run_node(Node& node, std::span<TensorRef> upstream, std::span<const uint8_t> wanted, bool retain, Agenda& agenda,
              Handles& grads);

/// Marks the differentiable backward that is being recorded on this thread, if any, as first-order.
void note_raw_read();
/// How many of those are running in the process.
extern uint32_t recorded_backwards;

}  // namespace backplane::core
