// The densities that other families are built on.
#pragma once

#include <backplane/argument.hpp>

namespace backplane::distributions {

/// The arguments are float64, and broadcast.
Tensor gamma_log_density(const Operand& concentration, const Operand& rate, const Operand& x);
double gamma_log_density(double concentration, double rate, double x);

double poisson_log_mass(double rate, double count);

}  // namespace backplane::distributions
