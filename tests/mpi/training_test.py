"""The Fashion-MNIST example on several ranks."""

import os
import signal
import sys
import unittest
from pathlib import Path

from launch import BUILD, ROOT, JobTest

sys.path.append(str(ROOT / "tests/examples"))
from example import write_images  # noqa: E402

EXAMPLE = BUILD / "examples/fashion_mnist"


def losses(lines):
    return [float(line.split()[3]) for line in lines if line.startswith("epoch")]


@unittest.skipUnless(EXAMPLE.exists(), "the examples are not built")
class Training(JobTest):
    def setUp(self):
        super().setUp()
        # No number of ranks divides a batch of 25, and the last one, of 1, leaves ranks without rows.
        write_images(self.folder, 101)
        self.command = [EXAMPLE, "--data", self.folder, "--batch-size", 25, "--hidden", 32]

    def assert_same_losses(self, got, want):
        self.assertEqual(len(got), len(want))
        for ours, theirs in zip(got, want):
            self.assertAlmostEqual(ours, theirs, delta=1e-5)

    def test_ranks_give_the_losses_of_one_process_and_only_one_prints(self):
        for ranks, model in [(2, "mlp"), (2, "cnn"), (3, "mlp")]:
            with self.subTest(ranks=ranks, model=model):
                command = [*self.command, "--model", model, "--epochs", 4]
                alone, together = self.launch(None, *command), self.launch(ranks, *command)
                self.assertEqual([line.split()[0] for line in together], ["epoch"] * 4 + ["test"])
                self.assert_same_losses(losses(together), losses(alone))
                self.assertEqual(together[-1], alone[-1])

    def test_a_killed_rank_fails_the_job_which_then_goes_on_from_its_checkpoint(self):
        whole, broken = self.folder / "whole.safetensors", self.folder / "broken.safetensors"
        command = [*self.command, "--epochs", 200, "--checkpoint"]
        job = self.start(2, *command, broken)
        self.assertIn("epoch 1/", job.stdout.readline())
        ranks = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        self.assertEqual(len(ranks), 2)
        os.kill(int(ranks[1]), signal.SIGKILL)
        self.assertNotIn("test accuracy", "".join(self.finish(job, succeeds=False)))

        continued = self.launch(2, *command, broken)
        self.assertEqual(sum("continuing" in line for line in continued), 1)
        self.assertTrue(losses(continued))
        self.launch(2, *command, whole)
        self.assertEqual(broken.read_bytes(), whole.read_bytes())


if __name__ == "__main__":
    unittest.main()
