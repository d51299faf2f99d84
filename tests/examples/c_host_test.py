import unittest

from example import ExampleTest


class CHost(ExampleTest):
    def test_it_recovers_the_curve_to_one_percent(self):
        rows = [line.split() for line in self.run_example("c_host").stdout.splitlines()[1:]]
        self.assertEqual([row[0] for row in rows], ["room", "excess", "rate"])
        for name, truth, fitted in rows:
            self.assertAlmostEqual(float(fitted) / float(truth), 1, delta=0.01, msg=name)


if __name__ == "__main__":
    unittest.main()
