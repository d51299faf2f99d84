"""The verdict, the findings and the explanation for every operator of the third zoo. Its README has the notation."""

import csv
import itertools
import os
import unittest

from command import BUILD, ROOT, GradcheckTest

ZOO = ROOT / "tests/zoo/third"
SEED = os.environ.get("ZOO_SEED", "1")

# Words that mislead, whatever the fault.
NEVER_SAID = [
    r"right around it",
    r"add up to (\S+), and the nearest valid ones to \1[.,]?(\s|$)",
    # Every operator here has a hint already.
    r"\[\[check\]\]",
]


def read_answers():
    with open(ZOO / "answers.tsv", newline="", encoding="utf-8") as file:
        answers = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [answer for answer in answers if answer["name"].startswith(os.environ.get("ZOO_PREFIX", ""))]


def items(cell, separator=" ; "):
    return cell.split(separator) if cell else []


def label(finding):
    return f"{finding['kind']}/{finding['order']}/{finding['pattern'] or '-'}"


def fits(labels, wanted):
    """Whether the labels are the wanted ones in order, of which those that end in ? may be absent."""
    if not wanted:
        return not labels
    if wanted[0].endswith("?") and fits(labels, wanted[1:]):
        return True
    if not labels:
        return False
    parts = zip(labels[0].split("/"), wanted[0].rstrip("?").split("/"), strict=True)
    return all(choices == "*" or part in choices.split("|") for part, choices in parts) and fits(labels[1:], wanted[1:])


def matches(labels, cell):
    orders = itertools.permutations(items(cell, " & ")) if " & " in cell else [items(cell)]
    return any(fits(labels, wanted) for wanted in orders)


class ThirdZoo(GradcheckTest):
    def check(self, names, *options, seed=SEED):
        chosen = [word for name in names for word in ("--op", name)]
        run = self.gradcheck(ZOO, *chosen, "--seed", seed, *options, BACKPLANE_PLUGIN_PATH=str(BUILD / "tests"))
        self.assertEqual(sorted(run.operators), sorted(names), run.stderr)
        return run

    def assert_answer(self, report, answer):
        found = report["findings"] + report["warnings"]
        text = "\n".join([finding["message"] for finding in found] + report["notes"])
        context = f"\nThe truth: {answer['truth']}.\n{text}"
        self.assertIn(report["verdict"], answer["verdict"].split("|"), context)
        for column in ("findings", "warnings"):
            labels = [label(finding) for finding in report[column]]
            self.assertTrue(matches(labels, answer[column]), f"{column} {labels}, not '{answer[column]}'{context}")
        for words in items(answer["says"]):
            self.assertRegex(text, words)
        for words in items(answer["never_says"]) + NEVER_SAID:
            self.assertNotRegex(text, words)
        for finding in found:
            self.assertRegex(finding["message"], r"Look for .*\.$")

    def test_each_operator_gets_its_verdict_and_a_true_explanation(self):
        answers = read_answers()
        reports = self.check([answer["name"] for answer in answers]).operators
        for answer in answers:
            with self.subTest(answer["name"]):
                self.assert_answer(reports[answer["name"]], answer)

    def test_a_random_mask_gets_the_same_verdict_on_every_seed(self):
        wanted = {"mask_right": "pass", "mask_wrong": "fail", "own_mask_right": "undecided"}
        for seed in range(2, 10):
            reports = self.check(list(wanted), "--effort", "quick", seed=seed).operators
            self.assertEqual({name: report["verdict"] for name, report in reports.items()}, wanted, f"seed {seed}")

    def test_polygamma_passes_on_a_seed_where_its_slope_overflows_float32(self):
        self.gradcheck(ROOT, "--op", "polygamma", "--seed", 202, status=0)

    def test_a_warning_fails_only_under_strict(self):
        names = ["sinc_wrong", "softplus_tail_wrong"]
        self.assertEqual(self.check(names).returncode, 0)
        strict = self.check(names, "--strict")
        self.assertEqual(strict.returncode, 1)
        self.assertEqual([report["verdict"] for report in strict.operators.values()], ["fail", "fail"])

    def test_a_factor_of_2_in_a_slow_operator_is_reported_within_1000_calls(self):
        # Without a budget, the search would go on to look for other faults.
        report = self.check(["slow_wrong"], "--budget", 500).operators["slow_wrong"]
        self.assertEqual([label(finding) for finding in report["findings"]], ["mismatch/1/factor"])
        self.assertLess(report["evaluations"], 1000)

    def test_a_slow_operator_passes_a_quick_check_within_4000_calls(self):
        report = self.check(["slow_right"], "--effort", "quick").operators["slow_right"]
        self.assertEqual(report["verdict"], "pass")
        self.assertLess(report["evaluations"], 4000)


if __name__ == "__main__":
    unittest.main()
