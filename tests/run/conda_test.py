"""./run in conda environments, with an empty project, environments of empty files, and an apt that only takes notes."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
FILES = """bin/c++ bin/pkg-config bin/python3 include/armadillo include/CLI include/hwy include/nlohmann
    include/eigen3/Eigen include/pcre2.h include/toml++ include/xxhash.h include/zlib.h
    lib/cmake/Boost-1.91.0 lib/liblapack.so lib/python3.14/site-packages/numpy
    lib/python3.14/site-packages/pythran conda-meta/libhwy-1.3.json""".split()
PROJECT = """cmake_minimum_required(VERSION 3.25)
project(empty NONE)
find_path(FOUND armadillo PATH_SUFFIXES include)
add_custom_command(OUTPUT product COMMAND ${CMAKE_COMMAND} -E echo ${FOUND} >> ../builds
                   COMMAND ${CMAKE_COMMAND} -E touch product)
add_custom_target(everything ALL DEPENDS product)
"""


class Conda(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="run é ")
        self.addCleanup(scratch.cleanup)
        self.root = Path(scratch.name).resolve()
        for name in ("run", "CMakePresets.json"):
            shutil.copy(SOURCE / name, self.root)
        (self.root / "CMakeLists.txt").write_text(PROJECT)
        (self.root / "bin").mkdir()
        for name in ("apt-get", "dpkg-query", "sudo"):
            (self.root / "bin" / name).write_text(f'#!/bin/sh\necho {name} >>"{self.root}/apt"\n')
            (self.root / "bin" / name).chmod(0o755)

    def environment(self, name):
        prefix = self.root / name
        for file in FILES:
            (prefix / file).parent.mkdir(parents=True, exist_ok=True)
            (prefix / file).touch()
        for program in ("cmake", "ninja"):
            (prefix / "bin" / program).symlink_to(shutil.which(program))
        return prefix

    def build(self, prefix, status=0):
        variables = {"PATH": f"{self.root}/bin:{os.environ['PATH']}", "CONDA_PREFIX": str(prefix)}
        run = subprocess.run([self.root / "run", "build"], env=variables, capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, status, run.stderr)
        return run.stderr

    def builds(self):
        return (self.root / "builds").read_text().splitlines()

    def test_missing_packages_are_named_with_their_command_and_apt_is_left_alone(self):
        prefix = self.environment("one")
        (prefix / "include/hwy").unlink()
        (prefix / "include/zlib.h").unlink()
        self.assertRegex(self.build(prefix, status=1), r"conda install -p .*/one'? -c conda-forge libhwy zlib\n")
        self.assertFalse((self.root / "apt").exists())

    def test_the_same_environment_builds_once_with_its_own_libraries(self):
        prefix = self.environment("one")
        self.assertEqual(self.build(prefix) + self.build(prefix), "")
        self.assertEqual(self.builds(), [f"{prefix}/include"])
        self.assertFalse((self.root / "apt").exists())

    def test_warnings_are_errors_only_with_the_systems_compilers(self):
        for prefix, setting in ((self.environment("one"), "OFF"), ("", "ON")):
            self.build(prefix)
            cache = (self.root / "build/CMakeCache.txt").read_text()
            self.assertRegex(cache, f"BACKPLANE_WARNINGS_AS_ERRORS:[A-Z]+={setting}\n")

    def test_an_update_builds_afresh(self):
        prefix = self.environment("one")
        self.build(prefix)
        (prefix / "conda-meta/libhwy-1.3.json").rename(prefix / "conda-meta/libhwy-1.4.json")
        self.assertIn("afresh", self.build(prefix))
        self.assertEqual(len(self.builds()), 2)

    def test_another_environment_or_none_builds_afresh_and_keeps_the_users_files(self):
        one, two = self.environment("one"), self.environment("two")
        self.build(one)
        (self.root / "build/notes").touch()
        self.build(two)
        self.build("")
        self.assertEqual(self.builds()[:2], [f"{one}/include", f"{two}/include"])
        self.assertNotIn(str(self.root), self.builds()[2])
        self.assertTrue((self.root / "build/notes").exists())


if __name__ == "__main__":
    unittest.main()
