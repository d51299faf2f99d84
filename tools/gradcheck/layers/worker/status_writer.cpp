#include "worker/status_writer.hpp"

#include <cstring>
#include <exception>

#include "formats/case_file.hpp"

namespace backplane::gradcheck {
namespace {

/// Precedes a tensor's elements.
struct TensorHeader {
  DType dtype;
  Shape shape;
};

std::size_t bytes_of(const Tensor& tensor) {
  return static_cast<std::size_t>(tensor.numel()) * element_size(tensor.dtype());
}

}  // namespace

StatusWriter::StatusWriter(WorkerStatus& status, Unwinding unwinding) : status_(status), unwinding_(unwinding) {
  CallWatcher::current = this;
  CallRecorder::current = this;
}

StatusWriter::~StatusWriter() {
  CallWatcher::current = nullptr;
  CallRecorder::current = nullptr;
}

void StatusWriter::enter(const char* phase) {
  status_.forwards += std::string_view(phase) == "forward" ? 1 : 0;
  if (unwinding_ == Unwinding::keeps_phase && std::uncaught_exceptions() > 0) {
    ++status_.ticks;
  } else {
    status_.enter(phase);
  }
}

void StatusWriter::leave() { ++status_.ticks; }

void StatusWriter::record(const std::shared_ptr<const Call>& call, std::span<const Tensor> tensors) {
  status_.json_bytes = 0;
  std::size_t at = 0;
  const auto append = [&](const void* data, std::size_t bytes) {
    if (at + bytes <= status_.bytes.size() && bytes > 0) std::memcpy(status_.bytes.data() + at, data, bytes);
    at += bytes;
  };
  if (call != written_) {
    written_ = call;
    const std::string json = case_from_call(*call, Elements::left_out);
    append(json.data(), json_bytes_ = json.size());
  }
  at = json_bytes_;
  for (const Tensor& tensor : tensors) {
    const Tensor dense = tensor.is_contiguous() ? tensor : tensor.detach().clone();
    const TensorHeader header{tensor.dtype(), tensor.shape()};
    append(&header, sizeof header);
    append(dense.handle()->data, bytes_of(dense));
  }
  if (at <= status_.bytes.size()) status_.json_bytes = json_bytes_;
}

std::optional<Call> last_call(const WorkerStatus& status, Operator op) {
  try {
    std::string_view rest(status.bytes.data(), status.bytes.size());
    const auto take = [&](std::size_t bytes) {
      require(bytes <= rest.size(), "the record is damaged");
      return std::exchange(rest, rest.substr(bytes)).substr(0, bytes);
    };
    Call call = call_from_case(op, take(status.json_bytes));
    for (const TensorSlot& slot : tensors_of(call)) {
      TensorHeader header;
      std::memcpy(static_cast<void*>(&header), take(sizeof header).data(), sizeof header);
      *slot.tensor = empty(header.shape, header.dtype);
      take(bytes_of(*slot.tensor)).copy(static_cast<char*>(slot.tensor->raw_mutable_data()), bytes_of(*slot.tensor));
    }
    return call;
  } catch (...) {
    return std::nullopt;
  }
}

}  // namespace backplane::gradcheck
