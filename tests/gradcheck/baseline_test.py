"""Warnings, --strict and --baseline, and how each report shows them."""

import json
import subprocess
import unittest
from xml.etree import ElementTree

from command import ADOPTER, GRADCHECK, GradcheckTest

CHANGING = [ADOPTER, "--op", "changing"]
FILES = ["--junit", "r.xml", "--html", "r.html"]


class Reports(GradcheckTest):
    def check(self, fault, *args, status):
        run = self.gradcheck(*CHANGING, *args, status=status, ADOPTER_FAULT=fault)
        run.op = run.operators["changing"]
        return run

    def texts(self, run):
        return [run.stdout, *((self.folder / name).read_text() for name in ("r.xml", "r.html"))]


class Warnings(Reports):
    def test_every_report_shows_the_coverage_whatever_the_verdict(self):
        coverage = "{dropped} dropped, {unjudged} unjudged, largest size {largest_size}"
        for fault, status in [("", 0), ("factor", 1), ("refuses", 3)]:
            run = self.check(fault, *FILES, status=status)
            for text in self.texts(run):
                self.assertIn(coverage.format(**run.op), text)

    def test_a_warning_is_shown_everywhere_and_fails_only_if_strict(self):
        run = self.check("tail", *FILES, status=0)
        self.assertEqual((run.op["verdict"], run.op["findings"]), ("pass", []))
        warning = run.op["warnings"][0]
        self.assertIn("warning  changing", run.stdout)
        for text in self.texts(run):
            self.assertIn(warning["message"].splitlines()[0], text)
        strict = self.check("tail", "--strict", "--save-failures", "saved.jsonl", status=1).op
        self.assertEqual((strict["verdict"], strict["findings"][0]["message"]), ("fail", warning["message"]))
        self.assertIn("--strict", strict["findings"][0]["again"])
        self.assertTrue(self.check("tail", "--reference", "saved.jsonl", status=0).op["warnings"])

    def test_a_finding_ends_with_what_to_look_for(self):
        run = self.check("factor", *FILES, status=1)
        advice = run.op["findings"][0]["message"].splitlines()[-1]
        self.assertTrue(advice.startswith("Look for "))
        for text in self.texts(run):
            self.assertIn(advice, text)


class Baseline(Reports):
    def keep(self, run):
        self.write("known.json", json.dumps({"format": 1, "seed": 1, "operators": [run.op]}))
        return ["--baseline", "known.json"]

    def test_a_known_finding_does_not_fail_whatever_its_seed_and_wording(self):
        baseline = self.keep(self.check("factor", status=1))
        run = self.check("sign", *baseline, "--seed", 9, *FILES, status=0)
        self.assertIn("known  changing", run.stdout)
        self.assertNotIn("FAIL", run.stdout)
        self.assertEqual((run.op["verdict"], run.op["known"], run.op["findings"][0]["known"]), ("fail", True, True))
        suite = ElementTree.parse(self.folder / "r.xml").find("testsuite")
        self.assertEqual((suite.get("failures"), suite.get("skipped"), suite.find(".//failure")), ("0", "1", None))
        self.check("factor", *self.keep(run), status=0)

    def test_a_new_finding_fails_and_one_that_has_gone_is_named(self):
        baseline = self.keep(self.check("factor", status=1))
        self.assertNotIn("known", self.check("nan", *baseline, status=1).op["findings"][0])
        self.gradcheck(ADOPTER, "--op", "waits", *baseline, status=1)
        self.assertIn("A known finding has gone: mismatch, gradient of x.", self.check("", *baseline, status=0).stdout)
        self.assertNotIn("gone", self.gradcheck(ADOPTER, "--op", "prints", *baseline, status=0).stdout)

    def test_only_an_operator_that_was_undecided_may_stay_so(self):
        self.check("refuses", *self.keep(self.check("factor", status=1)), status=3)
        baseline = self.keep(self.check("refuses", status=3))
        self.check("refuses", *self.keep(self.check("refuses", *baseline, status=0)), status=0)
        self.check("factor", *baseline, status=1)

    def test_a_known_warning_passes_strict_but_covers_no_failure(self):
        for first in (self.check("tail", status=0), self.check("tail", "--strict", status=1)):
            baseline = self.keep(first)
            self.check("tail", *baseline, "--strict", status=0)
            self.check("factor", *baseline, status=1)

    def test_a_report_without_warnings_as_the_first_release_wrote_is_a_baseline(self):
        finding = {"kind": "mismatch", "subject": "gradient of x", "message": "Wrong.", "pattern": None, "order": 1}
        op = {"name": "changing", "verdict": "fail", "findings": [finding]}
        self.write("old.json", json.dumps({"format": 1, "seed": 4, "operators": [op]}, indent=1))
        self.check("factor", "--baseline", "old.json", status=0)

    def test_only_the_json_report_may_replace_the_baseline(self):
        baseline = self.keep(self.check("factor", status=1))
        self.assert_refused([*CHANGING, *baseline, "--html", "known.json"], "it is an input")
        command = [GRADCHECK, *CHANGING, *baseline, "--json", "known.json"]
        subprocess.run(command, cwd=self.folder, capture_output=True, check=True)
        self.check("factor", *baseline, status=1)

    def test_a_file_that_is_no_report_is_refused(self):
        self.assert_refused([*CHANGING, "--baseline", "absent.json"], "absent.json")
        for text, cause in [
            ("", "not JSON"),
            ("[]", '"operators"'),
            ('{"format": 2, "operators": []}', "format 2"),
            ('{"format": 1, "operators": [{"name": "f", "verdict": "fail"}]}', "findings"),
            ('{"format": 1, "operators": [7]}', "a baseline must be a report"),
        ]:
            self.assert_refused([*CHANGING, "--baseline", self.write("bad.json", text)], "bad.json: ", cause)


if __name__ == "__main__":
    unittest.main()
