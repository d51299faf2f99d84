"""An installation that has been moved, for the tests beside this file. BUILD_DIR names the build folder."""

import functools
import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()

_scratch = tempfile.TemporaryDirectory(prefix="backplane-install-")


def cached(name):
    """A variable of the build's CMake cache."""
    lines = (BUILD / "CMakeCache.txt").read_text().splitlines()
    return next((line.partition("=")[2] for line in lines if line.startswith(name + ":")), "")


def compiler(language):
    """The command that the build compiles C or CXX with. Under a sanitizer, hosts need its flags too."""
    return [cached(f"CMAKE_{language}_COMPILER"), *shlex.split(cached(f"CMAKE_{language}_FLAGS"))]


def install_and_move(folder):
    """Installs into `folder`, and returns the prefix, which has since moved to a path with a space and an accent."""
    first, moved = folder / "first", folder / "déplacé ici"
    subprocess.run([cached("CMAKE_COMMAND"), "--install", BUILD, "--prefix", first], check=True, stdout=subprocess.PIPE)
    return first.rename(moved)


@functools.cache
def shared_prefix():
    return install_and_move(Path(_scratch.name).resolve())


class PrefixTest(unittest.TestCase):
    """Each test has an empty `folder`, and shares the moved `prefix`, which it must not change."""

    def setUp(self):
        self.prefix = shared_prefix()
        scratch = tempfile.TemporaryDirectory(prefix="work é ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()

    def run_command(self, *command, status=0, cwd=None, **variables):
        """The finished process. It runs in `folder`, and no variable points it to a library or a plugin."""
        inherited = {k: v for k, v in os.environ.items() if k not in ("LD_LIBRARY_PATH", "BACKPLANE_PLUGIN_PATH")}
        run = subprocess.run(
            list(map(os.fspath, command)),
            cwd=cwd or self.folder,
            env={**inherited, **{name: os.fspath(value) for name, value in variables.items()}},
            capture_output=True,
            text=True,
            errors="surrogateescape",
            check=False,
        )
        self.assertEqual(run.returncode, status, f"{command}\n{run.stdout}{run.stderr}")
        return run

    def tool(self, name, *args, **options):
        """Runs one of the installed programs."""
        return self.run_command(self.prefix / "bin" / name, *args, **options)

    def cmake(self, *args, **options):
        return self.run_command(cached("CMAKE_COMMAND"), *args, **options)

    def configure(self, source, build, *definitions, status=0):
        """Configures a project against the prefix, with the compilers that built it and no build type."""
        names = [f"CMAKE_{language}_{what}" for language in ("C", "CXX") for what in ("COMPILER", "FLAGS")]
        return self.cmake(
            *("-S", source, "-B", build, "-G", cached("CMAKE_GENERATOR"), "--no-warn-unused-cli"),
            *(f"-D{name}={cached(name)}" for name in names),
            f"-DCMAKE_PREFIX_PATH={self.prefix}",
            *definitions,
            status=status,
        )

    def build_project(self, source, *definitions, build=None):
        """Configures and builds a project, and returns its build folder: by default, build/ within it."""
        build = build or source / "build"
        self.configure(source, build, *definitions)
        self.cmake("--build", build)
        return build

    def needed_libraries(self, file):
        """The libraries that `file` names as its own dependencies."""
        lines = self.run_command("readelf", "--dynamic", file, LC_ALL="C").stdout.splitlines()
        return [line.partition("[")[2].rstrip("]") for line in lines if "(NEEDED)" in line]
