#include "probe/inspect.hpp"

#include "probe/guarded_memory.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

Tensor dense_of(const Tensor& tensor) { return tensor.is_contiguous() ? tensor : tensor.detach().clone(); }

void require_written_at(const Tensor& dense, int64_t index, const std::string& name, const char* phase) {
  const WriteState state = write_state_of(dense, index);
  if (state == WriteState::written) return;
  const std::string place = real_text(name, dense.shape(), dense.dtype(), index);
  if (state == WriteState::never_written) {
    report_fault(FaultKind::unwritten, name, "The ", phase, " never writes ", place, ". New tensors are not cleared.");
  }
  report_fault(
      FaultKind::unwritten, name, "The ", phase, " computes ", place,
      " from memory that nothing had written: it adds to a buffer that it has not cleared, or reads beyond one.");
}

[[noreturn]] void report_overrun(const Overrun& overrun, const char* phase, const std::string& name) {
  const int64_t reach = std::abs(overrun.reach);
  report_fault(FaultKind::overrun, name.empty() ? phase : name, "The ", phase, " writes ", reach,
               reach == 1 ? " element " : " elements ", overrun.reach > 0 ? "past the end" : "before the start", " of ",
               name.empty() ? "a buffer" : name, ", which has ", overrun.elements, '.');
}

}  // namespace

void read_result(const Tensor& tensor, const std::string& name, const char* phase, double* out) {
  const Tensor dense = dense_of(tensor);
  visit_reals(dense, [&](auto values) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      out[i] = static_cast<double>(values[i]);
      if (std::isnan(out[i])) require_written_at(dense, i, name, phase);
    }
  });
}

void require_written(const Tensor& tensor, const std::string& name, const char* phase) {
  const Tensor dense = dense_of(tensor);
  for (int64_t i = 0; i < dense.numel() * reals_per_element(dense.dtype()); ++i)
    require_written_at(dense, i, name, phase);
}

void require_same(const Tensor& tensor, std::span<const double> values, const std::string& name, const char* phase) {
  const Tensor dense = dense_of(tensor);
  visit_reals(dense, [&](auto held) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto now = static_cast<double>(held[i]);
      if (now == values[i] || (std::isnan(now) && std::isnan(values[i]))) continue;
      report_fault(FaultKind::mutation, name, "The ", phase, " changes ",
                   real_text(name, dense.shape(), dense.dtype(), static_cast<int64_t>(i)), " from ",
                   number_text(values[i]), " to ", number_text(now), ". Others may still read that tensor.");
    }
  });
}

Versions versions_of(const std::vector<Tensor>& tensors) {
  Versions versions;
  versions.reserve(tensors.size());
  for (const Tensor& tensor : tensors) versions.push_back(*tensor.handle()->version);
  return versions;
}

void require_version(const Tensor& tensor, uint64_t version, const std::string& name, const char* phase) {
  if (*tensor.handle()->version == version) return;
  report_fault(
      FaultKind::mutation, name, "The ", phase, " marks ", name,
      " as written, though no value changes, so the backward of any operator that saved it would fail. To read it, "
      "use data<T>(), as_span<const T> or View<const T, N>.");
}

void require_no_overrun(const char* phase, const std::function<std::vector<NamedTensor>()>& known) {
  const std::optional<Overrun> overrun = take_overrun(Buffers::freed_and_live);
  if (!overrun) return;
  for (const auto& [tensor, name] : known()) {
    if (tensor->defined() && tensor->raw_data() == overrun->buffer) report_overrun(*overrun, phase, name);
  }
  report_overrun(*overrun, phase, "");
}

void require_no_freed_overrun(const char* phase) {
  if (const std::optional<Overrun> overrun = take_overrun(Buffers::freed)) report_overrun(*overrun, phase, "");
}

}  // namespace backplane::gradcheck
