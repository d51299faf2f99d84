"""What the tests of operators in NumPy, PyTorch and JAX share."""

import subprocess
import sys
import textwrap

import numpy as np
import pytest

import backplane

DROP_INS = ("swish", "rotary", "tridiagonal", "soft_dtw")


@pytest.fixture(scope="module", autouse=True)
def plugins(build_dir):
    for name in DROP_INS:
        backplane.load(build_dir / "lib" / "backplane" / f"lib{name}.so")
    backplane.load(build_dir / "tests" / "libunusual_operators.so")


def run_python(source, *arguments):
    subprocess.run([sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)], check=True)


def values(*shape, seed=0, dtype=np.float64):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def tridiagonal_system(size):
    """The bands and the right-hand side, with a diagonal that dominates."""
    return [values(size - 1, seed=1), 5 + values(size, seed=2), values(size - 1, seed=3), values(size, seed=4)]
