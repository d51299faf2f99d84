"""What users of 0.1 have, under today's libraries and programs. BUILD_DIR names the build folder."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

FILES = Path(__file__).resolve().parent / "0.1/files"
BUILD = Path(os.environ["BUILD_DIR"])
BUILDS = [BUILD / "tests/releases" / name for name in ("frozen", "recompiled")]


class FirstRelease(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def output_of(self, *command, plugins="", status=0):
        variables = {**os.environ, "BACKPLANE_PLUGIN_PATH": str(plugins)}
        run = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, status, run.stdout + run.stderr)
        return run.stdout

    def gradcheck(self, *args, **options):
        """The operators of the JSON report."""
        report = self.folder / "report.json"
        self.output_of(BUILD / "bin/gradcheck", *args, "--effort", "quick", "--json", report, **options)
        return json.loads(report.read_text())["operators"]

    def verdicts(self, *args, **options):
        return sorted((op["name"], op["verdict"]) for op in self.gradcheck(*args, **options))

    def manifest(self, *libraries):
        text = "".join(f"[[plugin]]\nlibrary = '{library}'\noverride = true\n" for library in libraries)
        (self.folder / "ops.toml").write_text(text)
        return self.folder / "ops.toml"

    def test_its_plugins_pass_under_its_manifest(self):
        for build in BUILDS:
            operators = self.gradcheck(FILES / "ops.toml", plugins=build)
            self.assertEqual({op["name"]: op["verdict"] for op in operators}, {"swish": "pass", "rotary": "pass"})
            self.assertEqual({Path(op["library"]).parent for op in operators}, {build.resolve()})

    def test_its_overrides_of_matmul_pass_and_so_do_the_operators_that_use_them(self):
        overrides = self.manifest(BUILDS[0] / "libblas_matmul.so", BUILDS[0] / "libcounting_matmul.so")
        found = self.verdicts(BUILD / "lib/backplane/ops.toml", overrides, "--op", "matmul", "--op", "linear")
        self.assertEqual(found, [("linear", "pass"), ("matmul", "pass")])

    def test_a_plugin_and_a_later_standard_operator_of_its_name_both_pass_in_either_order(self):
        libraries = [BUILD / "tests/liblater_standard.so", BUILDS[0] / "libown_names.so"]
        names = ["backplane::cube", "backplane::quartic", "cube", "quartic"]
        for order in (libraries, libraries[::-1]):
            found = self.verdicts(self.manifest(*order), "--op", "*cube", "--op", "*quartic")
            self.assertEqual(found, [(name, "pass") for name in names])

    def test_its_host_prints_what_it_did_then(self):
        for build in BUILDS:
            printed = self.output_of(build / "fit", FILES / "ops.toml", plugins=build)
            self.assertEqual(printed, "a = 1.500000 -0.500000, curvature = 0.662973\nrefused\n")

    def test_its_checkpoint_is_continued_to_the_same_loss(self):
        resumed = self.output_of(BUILD / "tests/recompiled_train", "resume", FILES / "checkpoint.safetensors")
        self.assertEqual(resumed, "loss = 0.230783872\n")

    def test_the_failure_that_it_saved_still_fails_for_the_same_reason(self):
        [op] = self.gradcheck(BUILDS[0] / "libbump.so", "--reference", FILES / "failures.jsonl", status=1)
        self.assertEqual((op["name"], op["verdict"]), ("bump", "fail"))
        self.assertEqual([(each["kind"], each["subject"]) for each in op["findings"]], [("mismatch", "gradient of x")])

    def test_its_reference_cases_match(self):
        found = self.verdicts(BUILD / "lib/backplane/ops.toml", "--reference", FILES / "cases.jsonl")
        self.assertEqual({verdict for _, verdict in found}, {"pass"})
        lines = (FILES / "cases.jsonl").read_text().splitlines()
        self.assertEqual({name for name, _ in found}, {json.loads(line)["op"] for line in lines})


if __name__ == "__main__":
    unittest.main()
