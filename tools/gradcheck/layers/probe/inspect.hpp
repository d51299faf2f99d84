// Checks on the tensors that go into a call and come out of it. Each throws a Fault. `phase` is "forward" or
// "backward".
#pragma once

#include "probe/probe.hpp"

namespace backplane::gradcheck {

/// Copies a floating tensor's elements, of any layout, to `out`. `phase` must have written them all.
void read_result(const Tensor& tensor, const std::string& name, const char* phase, double* out);
/// Checks only that every element was written, for any dtype.
void require_written(const Tensor& tensor, const std::string& name, const char* phase);

/// `tensor` must still hold `values`.
void require_same(const Tensor& tensor, std::span<const double> values, const std::string& name, const char* phase);

/// How often each tensor's memory has been marked as written.
Versions versions_of(const std::vector<Tensor>& tensors);
/// Even with the same values, a new version fails the backward of every other operator that saved the tensor.
void require_version(const Tensor& tensor, uint64_t version, const std::string& name, const char* phase);

struct NamedTensor {
  const Tensor* tensor;
  std::string name;
};

/// No buffer may have been overrun since the last check. `known` lists the tensors that a message can name.
void require_no_overrun(const char* phase, const std::function<std::vector<NamedTensor>()>& known);
/// The same, looking only at buffers that have been freed.
void require_no_freed_overrun(const char* phase);

}  // namespace backplane::gradcheck
