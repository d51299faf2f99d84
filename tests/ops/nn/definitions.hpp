// Holds a kernel against its definition, written in float64 with simpler operators.
#pragma once

#include "support/expect.hpp"
#include "support/layouts.hpp"

namespace backplane::testing {

using Formula = std::function<Tensor(const std::vector<Tensor>&)>;

/// Seeded values that float32 holds exactly.
inline Tensor noise(Dims shape, uint64_t seed) {
  Generator generator(seed);
  return randn(shape, float32, generator).to(float64);
}

/// The result, and then the gradient of each input under a random upstream gradient.
inline std::vector<Tensor> result_and_gradients(const Formula& formula, std::vector<Tensor> inputs, DType dtype,
                                                BackwardOptions options = {}) {
  for (Tensor& input : inputs) input = input.to(dtype).detach().requires_grad(true);
  const Tensor y = formula(inputs);
  std::vector<Tensor> found = grad({y}, inputs, {noise(y.shape(), 99).to(dtype)}, options);
  found.insert(found.begin(), y);
  return found;
}

/// Compares values and gradients on three threads: in both dtypes, and through the differentiable backward.
inline void check_against_definition(const Formula& kernel, const Formula& definition,
                                     const std::vector<Dims>& shapes) {
  std::vector<Tensor> inputs;
  inputs.reserve(shapes.size());
  for (const Dims shape : shapes) inputs.push_back(noise(shape, inputs.size()));
  const std::vector<Tensor> wanted = result_and_gradients(definition, inputs, float64);

  const auto compare = [&](DType dtype, bool create_graph, double tolerance) {
    const WithThreads threads(3);
    const std::vector<Tensor> found = result_and_gradients(kernel, inputs, dtype, {.create_graph = create_graph});
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      BOOST_TEST_INFO(message(dtype, create_graph ? ", recorded" : "", ", first input ", shapes[0], ", tensor ", i));
      BOOST_TEST(is_close(found[i].detach(), wanted[i].to(dtype), 0, tolerance * amax(abs(wanted[i])).item()));
    }
  };
  compare(float64, false, 1e-13);
  compare(float64, true, 1e-13);
  compare(float32, false, 1e-5);
}

}  // namespace backplane::testing

using backplane::testing::check_against_definition;
using backplane::testing::noise;
using backplane::testing::result_and_gradients;
using Inputs = std::vector<bp::Tensor>;
