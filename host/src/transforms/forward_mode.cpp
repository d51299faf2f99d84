#include <backplane/detail/forward_mode.hpp>

#include "transforms/first_run.hpp"
#include "transforms/forward_level.hpp"

namespace backplane::detail {

ValuesAndTangents push_forward(const Leaves& inputs, const Leaves& tangents, const FlatFunction& function,
                               bool keep_graph) {
  const char* reason = "keep_graph is set";
  if (!keep_graph) {
    const host::FirstRun first_run;
    host::ForwardLevel level;
    if (std::optional<ValuesAndTangents> results = level.run(inputs, tangents, function)) return std::move(*results);
    reason = level.need_for_graph();
    first_run.undo();
  }
  const Tape tape("jvp", inputs, function);
  try {
    return {tape.values(), tape.push_forward(tangents)};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::first_order_only) throw;
    fail(error.kind(), error.what(), "; jvp differentiates this function's backward, because ", reason);
  }
}

}  // namespace backplane::detail
