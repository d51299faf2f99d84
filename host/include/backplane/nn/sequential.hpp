#pragma once

#include <backplane/nn/module.hpp>
#include <functional>

#pragma GCC visibility push(default)
namespace backplane::nn {

/// Layers and functions of a tensor, applied in turn: `Sequential(Linear(4, 8), relu, Linear(8, 2))`.
/// Each is named by its position.
class Sequential final : public Layer {
 public:
  using Step = std::function<Tensor(Tensor)>;

  template <class... Steps>
    requires(std::is_invocable_r_v<Tensor, const Steps&, Tensor> && ...)
  explicit Sequential(Steps... steps) {
    (append(std::move(steps)), ...);
  }

  template <std::derived_from<Layer> Child>
  Child& append(Child layer) {
    Child& kept = add(message(layers_.size()), std::move(layer));
    layers_.push_back(&kept);
    return kept;
  }
  void append(Step function);

  std::size_t size() const { return layers_.size(); }
  /// `at<Linear>(0).weight`
  template <std::derived_from<Layer> Child = Layer>
  Child& at(std::size_t position) const {
    require(position < size(), "Sequential: has no layer ", position, ": there are ", size());
    auto* layer = dynamic_cast<Child*>(layers_[position]);
    require(layer != nullptr, "Sequential: layer ", position, " is not of the type that was asked for");
    return *layer;
  }

  Tensor forward(Tensor x) const override;

 private:
  std::vector<Layer*> layers_;
};

}  // namespace backplane::nn
#pragma GCC visibility pop
