#pragma once

namespace backplane::gradcheck {

/// The whole of a worker process, the only kind that runs plugins' code. It reads one job, and answers in lines of
/// JSON, of which the last is {"done": true} or {"error": TEXT}.
///
///     {"task": "list"}                               each operator's library, once all hints have been found valid
///     {"task": "search", "op": NAME}                 {"record": ...}, perhaps twice: the later replaces the earlier
///     {"task": "cases", "op": NAME, "cases": [...]}  {"record": ...} for each case
///     {"task": "aftermath", "op": NAME, ...}         {"record": ...} for the death of the worker before it
int worker_main();

}  // namespace backplane::gradcheck
