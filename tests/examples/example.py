"""Runs the built examples for the tests beside this file. BUILD_DIR names the build folder."""

import gzip
import os
import random
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ.get("BUILD_DIR", Path(__file__).resolve().parents[2] / "build")).resolve()


def command(name, *args):
    return [BUILD / "examples" / name, *map(str, args)]


def write_images(folder, count, side=12):
    """A data set in Fashion-MNIST's format: noise, with one bright row that gives the label away."""
    draw = random.Random(1)
    for part in ("train", "t10k"):
        labels = bytes(draw.randrange(10) for _ in range(count))
        pixels = bytes(draw.randrange(100) + 150 * (i // side == label) for label in labels for i in range(side**2))
        images = struct.pack(">4i", 0x803, count, side, side) + pixels
        (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (folder / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(struct.pack(">2i", 0x801, count) + labels))


class ExampleTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="example é ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def run_example(self, name, *args, status=0):
        run = subprocess.run(command(name, *args), capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, status, run.stdout + run.stderr)
        return run
