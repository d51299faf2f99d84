"""`./run python` runs these tests on the installed wheel. BUILD_DIR names the C++ build, which has their plugins."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def source_dir():
    return ROOT


@pytest.fixture(scope="session")
def build_dir():
    """The drop-ins are in its lib/backplane/, and the zoo and the plugins of release 0.1 in its tests/."""
    folder = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()
    assert (folder / "CMakeCache.txt").exists(), f"{folder} is no build folder: use ./run python, or set BUILD_DIR"
    return folder
