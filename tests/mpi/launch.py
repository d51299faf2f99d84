"""Starts programs under mpirun for the tests beside this file. BUILD_DIR names the build folder."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()
# Only a job that hangs comes near this.
PATIENCE = 300


class JobTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def start(self, ranks, *command, **variables):
        """With no ranks, there is no launcher."""
        launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", ranks] if ranks else []
        inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
        # Open MPI keeps memory until the process ends.
        inherited["ASAN_OPTIONS"] = "detect_leaks=0"
        job = subprocess.Popen(
            [str(word) for word in (*launcher, *command)],
            env={**inherited, "TMPDIR": str(self.folder), **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.enterContext(job)
        self.addCleanup(job.terminate)
        return job

    def finish(self, job, succeeds=True):
        """The lines that the job printed."""
        output, errors = job.communicate(timeout=PATIENCE)
        self.assertEqual(job.returncode == 0, succeeds, f"status {job.returncode}\n{output}{errors}")
        return output.splitlines()

    def launch(self, ranks, *command, succeeds=True, **variables):
        return self.finish(self.start(ranks, *command, **variables), succeeds)
