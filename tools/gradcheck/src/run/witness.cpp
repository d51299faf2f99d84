#include "run/witness.hpp"

#include <cstring>

#include "cases/json.hpp"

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

WitnessWriter::WitnessWriter(Witness& witness) : witness_(witness) {
  CallWatcher::current = this;
  CallRecorder::current = this;
}

WitnessWriter::~WitnessWriter() {
  CallWatcher::current = nullptr;
  CallRecorder::current = nullptr;
}

void WitnessWriter::enter(const char* phase) {
  std::strncpy(witness_.phase.data(), phase, witness_.phase.size() - 1);
  ++witness_.ticks;
}

void WitnessWriter::leave() { ++witness_.ticks; }

void WitnessWriter::record(const std::shared_ptr<const Call>& call, std::span<const Tensor> tensors) {
  witness_.json_bytes = 0;
  std::size_t at = 0;
  const auto append = [&](const void* data, std::size_t bytes) {
    if (at + bytes <= witness_.bytes.size() && bytes > 0) std::memcpy(witness_.bytes.data() + at, data, bytes);
    at += bytes;
  };
  if (call != written_) {
    written_ = call;
    const std::string json = json_line(call_to_json(*call, Elements::left_out));
    append(json.data(), json_bytes_ = json.size());
  }
  at = json_bytes_;
  for (const Tensor& tensor : tensors) {
    const Tensor dense = tensor.is_contiguous() ? tensor : tensor.detach().clone();
    const TensorHeader header{tensor.dtype(), tensor.shape()};
    append(&header, sizeof header);
    append(dense.handle()->data, bytes_of(dense));
  }
  if (at <= witness_.bytes.size()) witness_.json_bytes = json_bytes_;
}

std::optional<Call> witnessed_call(const Witness& witness, Operator op) {
  try {
    std::string_view rest(witness.bytes.data(), witness.bytes.size());
    const auto take = [&](std::size_t bytes) {
      require(bytes <= rest.size(), "the record is damaged");
      return std::exchange(rest, rest.substr(bytes)).substr(0, bytes);
    };
    Call call = call_from_json(op, Json::parse(take(witness.json_bytes)).at("args"));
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
