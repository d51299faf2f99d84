#include "world.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <backplane/error.hpp>
#include <backplane/mpi/detail.hpp>
#include <cstdlib>

#include "agreement.hpp"
#include "cores.hpp"
#include "launcher.hpp"

namespace backplane::mpi {
namespace {

MPI_Comm own_communicator = MPI_COMM_NULL;
pid_t starting_process = 0;

bool query_flag(int (*query)(int*)) {
  int answer = 0;
  check(query(&answer));
  return answer != 0;
}

/// Finalising waits for all ranks. One that fails skips it, and the launcher then ends the job with an error.
void finalise_at_exit(int status, void* /*unused*/) noexcept {
  int finalised = 0;
  MPI_Finalized(&finalised);
  // A forked child inherits this handler, but is no rank.
  if (status != 0 || finalised != 0 || getpid() != starting_process) return;
  if (own_communicator == MPI_COMM_NULL || wait_for_all_to_finish(own_communicator)) MPI_Finalize();
}

void start() {
  // Plugins are loaded with local symbols, but components that MPI loads may expect to find its own in global scope.
  if (Dl_info library{}; dladdr(reinterpret_cast<void*>(&PMPI_Init_thread), &library) != 0) {
    dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  }
  int provided = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
  starting_process = getpid();
  require(on_exit(finalise_at_exit, nullptr) == 0, "cannot arrange to finalise MPI at exit");
  communicator();
}

void require_permitted_thread() {
  int level = 0;
  check(MPI_Query_thread(&level));
  require(level >= MPI_THREAD_SERIALIZED || query_flag(MPI_Is_thread_main),
          "MPI was started for its main thread alone; start it with MPI_THREAD_SERIALIZED to call from another");
}

/// A host's own MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
void wait_when_finalised() {
  const auto on_delete = [](MPI_Comm, int, void*, void*) noexcept -> int {
    wait_for_all_to_finish(own_communicator);
    return MPI_Comm_free(&own_communicator);
  };
  int key = 0;
  check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr));
  check(MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
}

}  // namespace

World world() {
  require(!query_flag(MPI_Finalized), "MPI has been finalised");
  if (!query_flag(MPI_Initialized)) {
    if (!detail::was_launched()) return {};
    check_launcher_before_start();
    start();
  }
  require_permitted_thread();
  World all;
  check(MPI_Comm_rank(MPI_COMM_WORLD, &all.rank));
  check(MPI_Comm_size(MPI_COMM_WORLD, &all.size));
  if (all.size == 1) require_launched_alone();
  return all;
}

MPI_Comm communicator() {
  if (own_communicator == MPI_COMM_NULL) {
    check(MPI_Comm_dup(MPI_COMM_WORLD, &own_communicator));
    check(MPI_Comm_set_errhandler(own_communicator, MPI_ERRORS_RETURN));
    wait_when_finalised();
    share_cores(own_communicator);
  }
  return own_communicator;
}

void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail("MPI failed: ", text.data());
}

}  // namespace backplane::mpi
