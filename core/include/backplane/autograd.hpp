#pragma once

#include <backplane/create.hpp>
#include <backplane/tensor.hpp>
#include <vector>

namespace backplane {

/// Whether this thread records a graph.
inline bool is_recording() { return (api().mode() & BP_MODE_RECORDING) != 0; }

namespace detail {

/// Sets this thread's recording and inference for a scope.
class ModeGuard {
 public:
  ModeGuard(bool record, bool inference) : changes_inference_(inference != was(BP_MODE_INFERENCE) && has_level_2()) {
    api().set_recording(record ? 1 : 0);
    if (changes_inference_) api().set_inference(inference ? 1 : 0);
  }
  ModeGuard(const ModeGuard&) = delete;
  ModeGuard& operator=(const ModeGuard&) = delete;
  ~ModeGuard() {
    api().set_recording(was(BP_MODE_RECORDING) ? 1 : 0);
    if (changes_inference_) api().set_inference(was(BP_MODE_INFERENCE) ? 1 : 0);
  }

 private:
  bool was(uint32_t bit) const { return (outer_mode_ & bit) != 0; }

  uint32_t outer_mode_ = api().mode();
  bool changes_inference_;
};

}  // namespace detail

/// Turns this thread's recording on or off for a scope. Off, it is NoGrad.
class [[nodiscard]] GradMode : detail::ModeGuard {
 public:
  explicit GradMode(bool record) : ModeGuard(record, false) {}
};

/// For updating parameters. Nothing is recorded, and `a += b` writes the elements of `a`, for all handles to them.
class [[nodiscard]] NoGrad : GradMode {
 public:
  NoGrad() : GradMode(false) {}
};

/// For evaluating a function. Nothing is recorded, and every value is what it would be while recording.
class [[nodiscard]] InferenceMode : detail::ModeGuard {
 public:
  InferenceMode() : ModeGuard(false, true) {}
};

/// For a scope, the first forward or backward on this thread that makes a NaN out of none fails, and says where in
/// the host's source that operator was called. So does a call in which float64 meets a value that was rounded to
/// float32 only because it came from integers. It reads every result, so it is slow.
class [[nodiscard]] DetectAnomalies {
 public:
  explicit DetectAnomalies(bool on = true) { api().detect_anomalies(on ? 1 : 0); }
  DetectAnomalies(const DetectAnomalies&) = delete;
  DetectAnomalies& operator=(const DetectAnomalies&) = delete;
  ~DetectAnomalies() { api().detect_anomalies(was_on_ ? 1 : 0); }

 private:
  bool was_on_ = (api().mode() & BP_MODE_DETECTS_ANOMALIES) != 0;
};

/// The same values, as a constant.
inline Tensor stop_gradient(const Tensor& x) { return x.detach(); }

/// The gradients of `outputs` with respect to `inputs`, which need not be leaves. No tensor's grad() changes.
/// `upstream` has a gradient for each output, and may be empty if all are scalars.
inline std::vector<Tensor> grad(TensorList outputs, TensorList inputs, TensorList upstream = {},
                                BackwardOptions options = {}) {
  require(upstream.empty() || upstream.size() == outputs.size(), "grad: ", outputs.size(), " outputs came with ",
          upstream.size(), " upstream gradients");
  require(!inputs.empty(), "grad: needs at least one input");
  std::vector<bp_tensor*> handles(inputs.size());
  std::vector<Tensor> grads(inputs.size());
  const bp_backward_request request{sizeof request,
                                    options.flags(),
                                    detail::as_handles(outputs.data()),
                                    upstream.empty() ? nullptr : detail::as_handles(upstream.data()),
                                    detail::as_handles(inputs.data()),
                                    handles.data(),
                                    static_cast<uint32_t>(outputs.size()),
                                    static_cast<uint32_t>(inputs.size())};
  detail::check(api().backward(&request));
  for (std::size_t i = 0; i < grads.size(); ++i) grads[i] = Tensor::adopt(handles[i]);
  for (std::size_t i = 0; i < grads.size(); ++i) {
    if (!grads[i].defined()) grads[i] = zeros(inputs[i].shape(), inputs[i].dtype());
  }
  return grads;
}

/// The gradients of a scalar with respect to several tensors, such as a module's parameters.
inline std::vector<Tensor> grad(const Tensor& output, TensorList inputs, BackwardOptions options = {}) {
  return grad(TensorList(&output, 1), inputs, {}, options);
}

/// The gradient of a scalar with respect to one tensor.
inline Tensor grad(const Tensor& output, const Tensor& input, BackwardOptions options = {}) {
  return grad(TensorList(&output, 1), TensorList(&input, 1), {}, options).front();
}

}  // namespace backplane
