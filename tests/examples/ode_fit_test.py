import unittest

from example import ExampleTest


class OdeFit(ExampleTest):
    def test_the_truth_lies_within_three_standard_errors(self):
        rows = [line.split() for line in self.run_example("ode_fit").stdout.splitlines()[2:]]
        self.assertEqual(len(rows), 6)
        for name, truth, fitted, error in rows:
            self.assertLess(abs(float(fitted) - float(truth)), 3 * float(error), name)
            self.assertLess(float(error), 0.05 * float(truth), name)


if __name__ == "__main__":
    unittest.main()
