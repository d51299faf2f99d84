#pragma once

#include <string>
#include <vector>

#include "support/expect.hpp"

/// A function at one point, differentiated by each argument as often as that digit of `orders` says.
inline double derivative_of(const std::string& name, const std::string& orders, const std::vector<double>& at,
                            bp::DType dtype = bp::float64, bool record_last = false) {
  std::vector<bp::Tensor> leaves;
  std::vector<std::size_t> steps;
  for (std::size_t i = 0; i < at.size(); ++i) {
    leaves.push_back(bp::scalar(at[i], dtype).requires_grad(orders[i] != '0'));
    steps.insert(steps.end(), static_cast<std::size_t>(orders[i] - '0'), i);
  }
  bp::Tensor result = at.size() == 1   ? bp::call(name, leaves[0])
                      : at.size() == 2 ? bp::call(name, leaves[0], leaves[1])
                                       : bp::call(name, leaves[0], leaves[1], leaves[2]);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    result = bp::grad(result, leaves[steps[i]], {.create_graph = record_last || i + 1 < steps.size()});
  }
  return result.item<double>();
}
