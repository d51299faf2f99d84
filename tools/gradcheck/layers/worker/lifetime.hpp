// How a worker process begins and ends, whatever it checks.
#pragma once

#include "formats/protocol.hpp"

namespace backplane::gradcheck {

/// Makes this process die with its parent, whatever it then does to signals.
void die_with_parent();

/// Ties this process to its supervisor, and reads its job. It ends here if the supervisor has gone.
Job begin_work();
void send_answer(const Answer& answer);
/// `last` is Done or BadInput.
[[noreturn]] void end_work(const Answer& last);

}  // namespace backplane::gradcheck
