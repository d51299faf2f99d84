"""A standard operator whose bare name has yielded to a plugin, beside that plugin's operator."""

import json
import tomllib
import unittest

from command import BUILD, ROOT, GradcheckTest

STANDARD = "backplane::newcomer"


def tensor(*data):
    return {"dtype": "float64", "shape": [len(data)], "data": list(data)}


class YieldedName(GradcheckTest):
    def write_manifests(self, max_size):
        """The standard operator is wrong beyond a size of 40."""
        self.write(
            "standard.toml",
            f"[[plugin]]\nlibrary = '{BUILD}/tests/libnewcomer_standard.so'\n"
            f"[[check]]\noperators = ['{STANDARD}']\nargs.x = 'n'\nmax_size = {max_size}",
        )
        self.write(
            "own.toml",
            f"[[plugin]]\nlibrary = '{BUILD}/tests/libnewcomer_own.so'\n"
            "[[check]]\noperators = ['newcomer']\nargs.a = 'n'\nargs.b = 'n'",
        )

    def test_both_are_checked_with_their_own_hints_in_either_order(self):
        self.write_manifests(max_size=40)
        for targets in (["standard.toml", "own.toml"], ["own.toml", "standard.toml"]):
            reports = self.gradcheck(*targets, status=0).operators
            self.assertEqual({name: op["notes"] for name, op in reports.items()}, {STANDARD: [], "newcomer": []})
            self.assertTrue(reports[STANDARD]["library"].endswith("libnewcomer_standard.so"))
            self.assertTrue(reports["newcomer"]["library"].endswith("libnewcomer_own.so"))

    def test_op_chooses_either(self):
        self.write_manifests(max_size=40)
        for glob, name in [("newcomer", "newcomer"), (STANDARD, STANDARD), ("backplane::*", STANDARD)]:
            run = self.gradcheck("standard.toml", "own.toml", "--op", glob, status=0)
            self.assertEqual(list(run.operators), [name])

    def test_a_failure_is_saved_and_repeated_under_the_qualified_name(self):
        self.write_manifests(max_size=100)
        run = self.gradcheck("standard.toml", "own.toml", "--save-failures", "saved.jsonl", status=1)
        verdicts = {name: op["verdict"] for name, op in run.operators.items()}
        self.assertEqual(verdicts, {STANDARD: "fail", "newcomer": "pass"})
        self.assertIn(f"--op {STANDARD} ", run.operators[STANDARD]["findings"][0]["again"])
        again = self.gradcheck("standard.toml", "own.toml", "--reference", "saved.jsonl", status=1)
        kinds = [(name, op["findings"][0]["kind"]) for name, op in again.operators.items()]
        self.assertEqual(kinds, [(STANDARD, "mismatch")])

    def test_reference_cases_reach_each_by_its_name(self):
        self.write_manifests(max_size=40)
        cases = [
            {"op": STANDARD, "args": {"x": tensor(3)}, "outputs": [tensor(6)]},
            {"op": "newcomer", "args": {"a": tensor(3), "b": tensor(5)}, "outputs": [tensor(15)]},
        ]
        path = self.write("cases.jsonl", "\n".join(map(json.dumps, cases)))
        reports = self.gradcheck("standard.toml", "own.toml", "--reference", path, status=0).operators
        self.assertEqual({name: op["cases"] for name, op in reports.items()}, {STANDARD: 1, "newcomer": 1})

    def test_a_name_that_has_not_yielded_is_reported_bare(self):
        self.write_manifests(max_size=40)
        for glob in ("newcomer", STANDARD):
            self.assertEqual(list(self.gradcheck("standard.toml", "--op", glob, status=0).operators), ["newcomer"])


class StandardNames(GradcheckTest):
    def test_cases_under_both_names_are_one_operators(self):
        names = ("square", "backplane::square")
        cases = [{"op": name, "args": {"x": tensor(3)}, "outputs": [tensor(9)]} for name in names]
        self.write("cases.jsonl", "\n".join(map(json.dumps, cases)))
        reports = self.gradcheck("--reference", "cases.jsonl", status=0).operators
        self.assertEqual({name: op["cases"] for name, op in reports.items()}, {"square": 2})

    def test_a_plain_glob_does_not_match_the_qualifier(self):
        self.assert_refused(["--op", "backp*"], "no operator")

    def test_the_projects_hints_and_cases_use_qualified_names(self):
        manifests = [tomllib.loads(path.read_text()) for path in ROOT.glob("ops/**/*.toml")]
        hinted = {name for each in manifests for check in each.get("check", []) for name in check["operators"]}
        lines = [line for path in ROOT.glob("tests/reference/*.jsonl") for line in path.read_text().splitlines()]
        for names in (hinted, {json.loads(line)["op"] for line in lines}):
            self.assertIn("backplane::matmul", names)
            self.assertEqual([name for name in names if not name.startswith("backplane::")], [])


if __name__ == "__main__":
    unittest.main()
