"""The search on every operator of the project's manifest, and the promise that its sensitivity makes."""

import json
import os
import re
import subprocess
import tomllib
import unittest
from concurrent.futures import ThreadPoolExecutor

from command import BUILD, ROOT, GradcheckTest

ZERO_GRADIENT = {"floor", "ceil", "round", "trunc", "floor_divide", "sign"}
ZERO_BY_PARAMETER = {("copysign", "b")}
CHECKED_ORDER = {"first order": 1, "any order": 2}
COLLECTIVES = {"all_reduce", "broadcast", "all_gather", "reduce_scatter"}


def inline_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {inline_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline_toml, value)) + "]"
    return repr(value) if isinstance(value, float) else json.dumps(value)


def hints_by_operator():
    hints = {}
    for path in [*ROOT.glob("ops/*/*.toml"), *ROOT.glob("plugins/*/ops.toml")]:
        for check in tomllib.loads(path.read_text()).get("check", []):
            for name in (each.removeprefix("backplane::") for each in check["operators"]):
                hints.setdefault(name, []).append({**check, "operators": [f"scaled_{name}"]})
    return hints


class StandardOperators(GradcheckTest):
    def test_every_operator_passes_to_its_declared_order_and_would_fail_at_ten_times_its_sensitivity(self):
        reports = self.gradcheck(ROOT, status=0).operators
        listing = subprocess.run([BUILD / "bin/backplane", "list", ROOT, "--json"], capture_output=True, check=True)
        hints = hints_by_operator()
        spoilings = []
        for op in json.loads(listing.stdout)["operators"]:
            report = reports[op["name"]]
            with self.subTest(op["name"]):
                skipped = op["differentiable"] == "no gradient" or op["name"] in COLLECTIVES
                self.assertEqual(report["verdict"], "skipped" if skipped else "pass")
                if report["verdict"] == "skipped":
                    continue
                self.assertEqual(report["order"], CHECKED_ORDER[op["differentiable"]])
                if "/libbackplane_" in op["library"]:
                    self.assertEqual(report["order"], 2, "a standard operator")
                self.assertEqual(report["sensitivity"] is None, op["name"] in ZERO_GRADIENT)
                if report["sensitivity"] is not None:
                    self.assertLessEqual(report["sensitivity"], 1e-5)
                    parameters = op["signature"].split("->")[0]
                    floating = re.findall(r"Tensor(?:<[^>]*(?:float|complex)[^>]*>)?(?:\[\]|\?)? (\w+)", parameters)
                    moving = [name for name in floating if (op["name"], name) not in ZERO_BY_PARAMETER]
                    spoilings += [(op["name"], name, 1 + 10 * report["sensitivity"]) for name in moving]

        def check_spoiled(spoiling):
            name, parameter, factor = spoiling
            manifest = {"plugin": [{"library": str(BUILD / "tests/libscaled.so")}], "check": hints.get(name, [])}
            text = "".join(f"{key} = {inline_toml(value)}\n" for key, value in manifest.items())
            variables = {"OPERATOR": name, "PARAMETER": parameter, "FACTOR": factor}
            run = self.gradcheck(
                ROOT,
                self.write(f"{name}.{parameter}.toml", text),
                f"--op=scaled_{name}",
                **{f"SCALED_{key}": str(value) for key, value in variables.items()},
            )
            return run.operators[f"scaled_{name}"]["findings"]

        measured = {name for name, report in reports.items() if report["sensitivity"] is not None}
        self.assertEqual({name for name, _, _ in spoilings}, measured)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for (name, parameter, _), findings in zip(spoilings, pool.map(check_spoiled, spoilings)):
                with self.subTest(name=name, parameter=parameter):
                    found = [(finding["kind"], finding["subject"].split("[")[0]) for finding in findings]
                    self.assertEqual(found, [("mismatch", f"gradient of {parameter}")])


if __name__ == "__main__":
    unittest.main()
