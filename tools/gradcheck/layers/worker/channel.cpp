#include "worker/channel.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace backplane::gradcheck {
namespace {

template <class Status>
Status checked_call(Status status, const char* action) {
  if (status < 0) fail("cannot ", action, ": ", std::strerror(errno));
  return status;
}

}  // namespace

void WorkerStatus::enter(const char* new_phase) {
  std::strncpy(phase.data(), new_phase, phase.size() - 1);
  ++ticks;
}

MemoryFile::MemoryFile(std::size_t size) {
  const int created = checked_call(memfd_create("gradcheck", MFD_CLOEXEC), "create a file in memory");
  // Above the descriptors that a worker gets, so that setting those up overwrites none of these.
  descriptor_ = fcntl(created, F_DUPFD_CLOEXEC, backtrace_descriptor + 1);
  close(created);
  checked_call(descriptor_, "create a file in memory");
  checked_call(ftruncate(descriptor_, static_cast<off_t>(size)), "size a file in memory");
}

MemoryFile::~MemoryFile() { close(descriptor_); }

std::string read_all(int descriptor, std::size_t offset) {
  std::string text;
  std::array<char, 65536> chunk{};
  while (const ssize_t count =
             checked_call(pread(descriptor, chunk.data(), chunk.size(), static_cast<off_t>(offset + text.size())),
                          "read from a worker")) {
    text.append(chunk.data(), static_cast<std::size_t>(count));
  }
  return text;
}

void write_all(int descriptor, std::string_view text) {
  while (!text.empty())
    text.remove_prefix(
        static_cast<std::size_t>(checked_call(write(descriptor, text.data(), text.size()), "write to a worker")));
}

MappedStatus map_status(int descriptor) {
  void* memory = mmap(nullptr, sizeof(WorkerStatus), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  checked_call(memory == MAP_FAILED ? -1 : 0, "map a worker's memory");
  return {static_cast<WorkerStatus*>(memory), [](WorkerStatus* status) { munmap(status, sizeof(WorkerStatus)); }};
}

}  // namespace backplane::gradcheck
