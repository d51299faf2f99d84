#include "worker/lifetime.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "worker/channel.hpp"

namespace backplane::gradcheck {

void die_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

Job begin_work() {
  die_with_parent();
  const rlimit no_core_files{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  Job job = decode_job(read_all(job_descriptor));
  // The supervisor may have died before this process was tied to it.
  if (getppid() != job.supervisor) _exit(1);
  // Neither a crash nor _exit empties a buffer.
  std::setvbuf(stdout, nullptr, job.shows_output ? _IONBF : _IOLBF, 0);
  if (job.shows_output) setenv("GFORTRAN_UNBUFFERED_PRECONNECTED", "y", /*replace=*/0);
  return job;
}

void send_answer(const Answer& answer) { write_all(answer_descriptor, encode_answer(answer) + '\n'); }

void end_work(const Answer& last) {
  send_answer(last);
  // Skips the static destructors of what was checked, which are no part of any verdict.
  _exit(0);
}

}  // namespace backplane::gradcheck
