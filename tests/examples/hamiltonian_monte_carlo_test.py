import unittest

import numpy as np
from example import ExampleTest

MEASURED = np.array([28, 8, -3, 7, -1, 1, 18, 12.0])
ERRORS = np.array([15, 10, 16, 11, 9, 11, 10, 18.0])


def exact_posterior():
    """The means and deviations of mu, tau and the effects. Given tau all is normal, which leaves one integral."""
    tau = np.exp(np.linspace(-20, 12, 4001))[:, None]
    spread = ERRORS**2 + tau**2
    mu_variance = 1 / (1 / 5**2 + np.sum(1 / spread, 1, keepdims=True))
    mu = mu_variance * np.sum(MEASURED / spread, 1, keepdims=True)
    misfit = np.sum(MEASURED**2 / spread + np.log(spread), 1, keepdims=True) - mu**2 / mu_variance - np.log(mu_variance)
    weight = np.exp(-misfit / 2) * tau / (1 + (tau / 5) ** 2)
    weight /= weight.sum()

    pooling = ERRORS**2 / spread
    means = np.hstack([mu, tau, pooling * mu + (1 - pooling) * MEASURED])
    variances = np.hstack([mu_variance, 0 * tau, pooling * tau**2 + pooling**2 * mu_variance])
    mean = np.sum(weight * means, 0)
    return mean, np.sqrt(np.sum(weight * (variances + (means - mean) ** 2), 0))


class HamiltonianMonteCarlo(ExampleTest):
    def test_the_samples_have_the_moments_of_the_exact_posterior(self):
        rows = [line.split() for line in self.run_example("hamiltonian_monte_carlo").stdout.splitlines()[1:]]
        self.assertEqual(len(rows), 10)
        for (name, mean, deviation, error), exact_mean, exact_deviation in zip(rows, *exact_posterior()):
            self.assertLess(float(error), 0.015 * exact_deviation, name)
            self.assertAlmostEqual(float(mean), exact_mean, delta=4 * float(error), msg=name)
            self.assertAlmostEqual(float(deviation), exact_deviation, delta=0.04 * exact_deviation, msg=name)


if __name__ == "__main__":
    unittest.main()
