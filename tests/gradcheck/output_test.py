"""No report and no output of a program is lost without a word."""

import json
import os
import subprocess
import unittest
from xml.etree import ElementTree

from command import BUILD, GRADCHECK, GradcheckTest

QUICK = ["--op", "neg", "--effort", "quick"]


class Output(GradcheckTest):
    def run_into(self, output, *command, **options):
        return subprocess.run(command, cwd=self.folder, stdout=output, stderr=subprocess.PIPE, text=True, **options)

    def test_junit_has_times_and_only_attributes_that_jenkins_allows(self):
        self.gradcheck(*QUICK, "--junit", "r.xml", status=0)
        elements = list(ElementTree.parse(self.folder / "r.xml").iter())
        totals = {"tests", "failures", "errors", "time"}
        attributes = [totals, totals | {"name", "skipped"}, {"classname", "name", "time"}, set()]
        self.assertEqual([set(element.attrib) for element in elements], attributes)
        for element in elements[:-1]:
            self.assertRegex(element.get("time"), r"\A\d+\.\d{3}\Z")

    def test_two_reports_cannot_go_to_one_file_under_any_names(self):
        self.write("old", "an earlier report")
        os.link(self.folder / "old", self.folder / "hard")
        (self.folder / "dangling").symlink_to("new")
        for first, second in [("new", "new"), ("new", self.folder / "new"), ("dangling", "./new"), ("old", "hard")]:
            self.assert_refused(["--junit", first, "--save-failures", second], "--junit and --save-failures", "same")
        self.assertEqual((self.folder / "old").read_text(), "an earlier report")
        self.gradcheck(*QUICK, "--junit", os.devnull, "--html", os.devnull, status=0)

    def test_a_report_that_cannot_be_written_does_not_cost_the_others(self):
        run = self.gradcheck(*QUICK, "--junit", "/dev/full", "--html", "r.html", status=2)
        self.assertIn("cannot write /dev/full", run.stderr)
        self.assertIn("1 passed", run.stdout)
        self.assertIn("neg", (self.folder / "r.html").read_text())

    def test_a_report_may_share_a_file_with_the_standard_output(self):
        with open(self.folder / "all", "w") as output:
            self.run_into(output, GRADCHECK, *QUICK, "--json", "all", check=True)
        self.assertRegex((self.folder / "all").read_text(), r'(?s)\Apass  neg.*\{"format": 1.*\]\}\n\n1 passed')

    def test_a_full_or_closed_standard_output_is_an_error_in_every_program(self):
        commands = [[BUILD / "bin" / name, "--version"] for name in ("gradcheck", "backplane", "bench")]
        for command in [*commands, [GRADCHECK, *QUICK], [BUILD / "bin/backplane", "list"]]:
            with open("/dev/full", "w") as full:
                runs = [self.run_into(full, *command), self.run_into(None, *command, preexec_fn=lambda: os.close(1))]
            for run in runs:
                self.assertEqual(run.returncode, 2, command)
                self.assertIn("cannot write to the standard output", run.stderr)

    def test_reports_are_written_when_the_reader_of_the_output_has_gone(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.assertEqual(self.run_into(writer, GRADCHECK, *QUICK, "--json", "r.json").returncode, 2)
        self.assertEqual(json.loads((self.folder / "r.json").read_text())["operators"][0]["verdict"], "pass")

    def test_closed_input_and_error_streams_do_no_harm(self):
        run = self.run_into(subprocess.PIPE, GRADCHECK, *QUICK, preexec_fn=lambda: (os.close(0), os.close(2)))
        self.assertEqual(run.returncode, 0)
        self.assertIn("1 passed", run.stdout)


if __name__ == "__main__":
    unittest.main()
