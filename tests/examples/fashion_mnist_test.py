import subprocess
import time
import unittest

from example import ExampleTest, command, write_images


class FashionMnist(ExampleTest):
    def setUp(self):
        super().setUp()
        write_images(self.folder, 203)
        self.options = ["--data", self.folder, "--batch-size", 16, "--hidden", 32]

    def train(self, *args, status=0):
        return self.run_example("fashion_mnist", *self.options, *args, status=status)

    def test_both_models_learn(self):
        for model in ("mlp", "cnn"):
            accuracy = float(self.train("--model", model, "--epochs", 12).stdout.split()[-1])
            self.assertGreater(accuracy, 0.9, model)

    def test_a_run_that_is_killed_twice_ends_with_the_same_weights(self):
        whole, broken = self.folder / "whole.safetensors", self.folder / "broken.safetensors"
        options = ["--model", "cnn", "--epochs", 12, "--checkpoint-every", 5, "--checkpoint"]
        self.train(*options, whole)
        saved = None
        for _ in range(2):
            with subprocess.Popen(
                command("fashion_mnist", *self.options, *options, broken), stdout=subprocess.DEVNULL
            ) as run:
                while run.poll() is None and (not broken.exists() or broken.read_bytes() == saved):
                    time.sleep(0.001)
                run.kill()
            saved = broken.read_bytes()
        self.assertNotEqual(saved, whole.read_bytes(), "the kills came too late to show anything")
        self.assertIn("continuing after step", self.train(*options, broken).stdout)
        self.assertEqual(broken.read_bytes(), whole.read_bytes())

    def test_the_checkpoint_of_another_run_is_refused_and_kept(self):
        path = self.folder / "run.safetensors"
        self.train("--epochs", 1, "--checkpoint", path)
        saved = path.read_bytes()
        self.assertIn("--seed 1", self.train("--epochs", 1, "--seed", 2, "--checkpoint", path, status=1).stderr)
        self.assertEqual(path.read_bytes(), saved)


if __name__ == "__main__":
    unittest.main()
