"""Runs the built gradcheck for the tests beside this file. BUILD_DIR names the build folder."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()
GRADCHECK = BUILD / "bin/gradcheck"
ADOPTER = BUILD / "tests/libadopter.so"
MISBEHAVING = BUILD / "tests/libmisbehaving.so"


class GradcheckTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="gradcheck é ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def write(self, name, text):
        (self.folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return self.folder / name

    def gradcheck(self, *args, status=None, **variables):
        """The finished process, with `operators`: the JSON report's, by name."""
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder) / "report.json"
            run = subprocess.run(
                [GRADCHECK, *map(str, args), "--json", report],
                cwd=self.folder,
                env={**os.environ, **variables},
                capture_output=True,
                text=True,
                check=False,
            )
            operators = json.loads(report.read_text())["operators"] if report.exists() else []
        run.operators = {op["name"]: op for op in operators}
        if status is not None:
            self.assertEqual(run.returncode, status, run.stdout + run.stderr)
        return run

    def assert_refused(self, args, *parts):
        run = self.gradcheck(*args, status=2)
        self.assertEqual(run.stdout, "")
        for part in parts:
            self.assertIn(part, run.stderr)
