import unittest

from example import ExampleTest


class Thermography(ExampleTest):
    def test_a_thousand_capacities_are_found_to_about_the_noise(self):
        lines = self.run_example("thermography").stdout.splitlines()
        results = {name: float(number) for name, _, number in (line.partition(": ") for line in lines) if number}
        self.assertEqual(results["parameters"], 1000)
        self.assertGreater(results["error at the start"], 0.1)
        self.assertLess(results["error at the end"], 0.02)


if __name__ == "__main__":
    unittest.main()
