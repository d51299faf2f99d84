// Checks first and second derivatives in two number types only, since each type compiles a library again.
#pragma once

#include "ad/support.hpp"

namespace backplane::ad::testing {

/// f(span) has the value that it has in double, and gradcheck passes its gradient and its Hessian along a direction.
template <class Function>
void expect_right_derivatives(const Function& f, const Vector& x) {
  const auto plain = [&](std::span<const double> at) -> double { return f(at); };
  const auto slopes = [&](std::span<const double> at, std::span<double> out) { return gradient(f, at, out); };
  Vector room(x.size());
  expect_close(Vector{slopes(x, room)}, Vector{plain(x)}, 1e-10);
  const gradcheck::Result first = gradcheck::check(plain, slopes, x);
  BOOST_TEST(first.passed(), first);

  Vector direction(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) direction[i] = std::sin(1.0 + 2.3 * static_cast<double>(i * i));
  const auto slope_along = [&](std::span<const double> at) {
    slopes(at, room);
    return std::inner_product(room.begin(), room.end(), direction.begin(), 0.0);
  };
  // As hvp does, but that gives each function a number type of its own.
  const auto product = [&](std::span<const double> at, std::span<double> out) {
    BasicTape<Dual<>> tape;
    std::vector<BasicReal<Dual<>>> inputs;
    inputs.reserve(at.size());
    for (std::size_t i = 0; i < at.size(); ++i) inputs.push_back(tape.input(Dual<>(at[i], {direction[i]})));
    const std::vector<Dual<>> moving = tape.gradient(f(std::span<const BasicReal<Dual<>>>(inputs)));
    for (std::size_t i = 0; i < at.size(); ++i) out[i] = moving[i].tangent();
  };
  const gradcheck::Result second = gradcheck::check(slope_along, product, x);
  BOOST_TEST(second.passed(), "second order: " << second);
}

}  // namespace backplane::ad::testing
