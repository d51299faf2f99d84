"""What pip installs from the wheel of `./run wheel`, used as a plugin's author and a host's author use it."""

import importlib.metadata
import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

import backplane

PREFIX = Path(backplane.__file__).parent
CARRIED = PREFIX.with_name("backplane_autodiff.libs")
SCRIPTS = Path(sysconfig.get_path("scripts"))
# Every manylinux system has these.
SYSTEM = re.compile(r"ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z)\.so\.\d+")
LEVELS = ["baseline", "avx2", "avx512"] if platform.machine() == "x86_64" else ["baseline"]

pytestmark = pytest.mark.skipif(PREFIX.parent != Path(sysconfig.get_path("platlib")), reason="this is no wheel")


@pytest.fixture
def run(tmp_path):
    """Runs a command in an empty folder, as if the environment had been activated."""

    def run_command(*command, status=0, **variables):
        variables = {**os.environ, "PATH": f"{SCRIPTS}:{os.environ['PATH']}", "LC_ALL": "C", **variables}
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run_command


@pytest.fixture(scope="module")
def distribution():
    return importlib.metadata.distribution("backplane-autodiff")


def libraries_loaded(run, *command):
    """The command's output, and the libraries beyond the system's own that it and its children load."""
    with tempfile.TemporaryDirectory() as logs:
        done = run(*command, LD_DEBUG="libs", LD_DEBUG_OUTPUT=f"{logs}/log")
        log = "".join(file.read_text() for file in Path(logs).iterdir())
    files = {Path(file).resolve() for file in re.findall(r"calling init: (/.+)", log)}
    return done.stdout, {file for file in files if not SYSTEM.match(file.name)}


def passed(report):
    return re.findall(r"^pass +(\w+)", report, re.MULTILINE)


def build(run, folder, *options):
    run("cmake", "-S", folder, "-B", f"{folder}/build", "-G", "Ninja", *options)
    run("cmake", "--build", f"{folder}/build")


def test_it_needs_only_numpy_and_imports_no_framework(run, distribution):
    assert [re.match(r"\w+", each)[0] for each in distribution.requires] == ["numpy"]
    modules = run(sys.executable, "-c", "import sys, backplane; print(*sys.modules)").stdout.split()
    assert not {"torch", "jax", "jaxlib", "scipy"} & set(modules)


def test_the_package_and_the_programs_have_one_version(run, distribution):
    assert backplane.__version__ == distribution.version
    for program in ("backplane", "gradcheck"):
        assert run(program, "--version").stdout.split()[-1] == distribution.version


@pytest.mark.parametrize("level", LEVELS)
def test_it_has_the_standard_operators_and_the_kernels_for_a_cpu_level(run, source_dir, level):
    suffix = "" if level == "baseline" else f".{level}"
    families = [manifest.parent.name for manifest in source_dir.glob("ops/*/ops.toml")]
    assert "linalg" in families
    for family in families:
        assert (PREFIX / f"lib/backplane/libbackplane_{family}{suffix}.so").is_file()
    assert (PREFIX / f"lib/libbackplane_kernels.{level}.a").is_file()
    report = run("gradcheck", "--op", "tanh", "--op", "cholesky", "--effort", "quick", BACKPLANE_CPU_LEVEL=level).stdout
    assert sorted(passed(report)) == ["cholesky", "tanh"]


def test_no_library_is_there_twice(distribution):
    libraries = [file.hash.value for file in distribution.files if ".so" in file.suffixes]
    assert len(libraries) == len(set(libraries)) > 10


def test_every_binary_needs_only_what_the_wheel_or_any_system_has(run, distribution):
    files = [file.locate() for file in distribution.files]
    binaries = [file for file in files if file.read_bytes().startswith(b"\x7fELF")]
    dynamic = run("readelf", "--dynamic", *binaries).stdout
    needed = {name for name in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic) if not SYSTEM.match(name)}
    assert "libbackplane.so.1" in needed and needed <= {file.name for file in binaries}
    folders = ":".join(re.findall(r"\(R\w*PATH\).*\[(.+)\]", dynamic)).split(":")
    assert all(folder.startswith("$ORIGIN") for folder in folders)


def test_a_factorisation_loads_the_wheels_libraries_and_not_the_systems(run):
    report, files = libraries_loaded(run, PREFIX / "bin/gradcheck", "--op", "cholesky", "--effort", "quick")
    assert passed(report) == ["cholesky"]
    assert {file for file in files if not file.is_relative_to(PREFIX)} == set(CARRIED.iterdir())


def test_each_carried_library_has_a_notice(distribution):
    notices = {file.name: file for file in distribution.files if "third-party" in file.parts}
    text = notices.pop("NOTICE.md").read_text()
    assert set(re.findall(r"`([\w.-]+\.txt)`", text)) == set(notices)
    for library in CARRIED.iterdir():
        assert "`{}`".format(re.match(r"\w+", library.name)[0]) in text


def test_a_command_has_its_programs_exit_status(run):
    assert "absent" in run("gradcheck", "absent", status=2).stderr
    assert "absent" in run("backplane", "describe", "absent", status=2).stderr


def test_a_command_ends_as_its_program_does_when_nobody_reads_its_output(tmp_path):
    def ending(program):
        reader, writer = os.pipe()
        os.close(reader)
        with os.fdopen(writer) as pipe:
            done = subprocess.run([program, "list"], cwd=tmp_path, stdout=pipe, check=False)
        return done.returncode

    assert ending(SCRIPTS / "backplane") == ending(PREFIX / "bin/backplane") == -signal.SIGPIPE


@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_steps_that_backplane_new_prints_build_a_plugin_that_passes(run, language):
    _, *steps = run("backplane", "new", "bump", "--language", language).stdout.splitlines()
    outputs = [run(*shlex.split(step)).stdout for step in steps]
    assert passed(outputs[-1]) == ["bump"]


def test_cmake_finds_the_package_in_an_activated_environment_or_by_a_printed_folder(run, tmp_path):
    def printed(option):
        return run(sys.executable, "-m", "backplane", option).stdout.strip()

    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(finder NONE)\nfind_package(backplane 0.2 REQUIRED)\n"
        "get_target_property(core backplane::core LOCATION)\nmessage(${core})\n"
    )
    inactive = {"PATH": str(Path(shutil.which("ninja")).parent)}
    cmake = [shutil.which("cmake"), "--fresh", "-G", "Ninja", "-B", "build"]
    for done in (
        run(*cmake),
        run(*cmake, f"-DCMAKE_PREFIX_PATH={printed('--prefix')}", **inactive),
        run(*cmake, f"-Dbackplane_DIR={printed('--cmake-dir')}", **inactive),
    ):
        assert done.stderr.strip() == str(PREFIX / "lib/libbackplane.so.1")


def test_a_plugin_with_kernels_needs_no_highway_of_the_systems(run, source_dir, tmp_path):
    manual = (source_dir / "docs/plugins.md").read_text().partition("## SIMD operators from formulas")[2]
    blocks = dict(reversed(re.findall(r"^```(\S+)\n(.*?)^```", manual, re.DOTALL | re.MULTILINE)))
    start = "cmake_minimum_required(VERSION 3.20)\nproject(smooth CXX)\nfind_package(backplane REQUIRED)\n"
    (tmp_path / "CMakeLists.txt").write_text(start + blocks["cmake"])
    (tmp_path / "smooth.cpp").write_text(blocks["c++"])
    (tmp_path / "ops.toml").write_text('format = 1\n[[plugin]]\nlibrary = "smooth"\n')
    build(run, ".", "-DCMAKE_DISABLE_FIND_PACKAGE_hwy=ON", "-DCMAKE_BUILD_TYPE=Debug")
    headers = re.findall(r"^ +(.*/hwy/.*)", run("ninja", "-C", "build", "-t", "deps").stdout, re.MULTILINE)
    assert headers and all((tmp_path / "build" / header).resolve().is_relative_to(PREFIX) for header in headers)
    assert passed(run("gradcheck", "--effort", "quick").stdout) == ["rms", "squareplus"]


@pytest.mark.parametrize("name", ["tridiagonal", "soft_dtw"])
def test_a_plugin_in_fortran_or_rust_builds_against_it(run, source_dir, tmp_path, name):
    shutil.copytree(source_dir / "plugins" / name, tmp_path / name)
    lists = tmp_path / name / "CMakeLists.txt"
    start = "cmake_minimum_required(VERSION 3.20)\nproject(plugin C)\nfind_package(backplane REQUIRED)\n"
    lists.write_text(start + lists.read_text().replace(" OPTIONAL", ""))
    build(run, name)
    report, files = libraries_loaded(run, "gradcheck", name, "--effort", "quick")
    assert passed(report) and tmp_path / name / f"build/lib{name}.so" in files


HOST = """#include <backplane/backplane.hpp>
int main() { std::cout << backplane::cholesky(backplane::eye(1) * 9).item(); }
"""


def test_a_host_links_through_pkg_config(run, tmp_path):
    (tmp_path / "host.cpp").write_text(HOST)
    folder = run(sys.executable, "-m", "backplane", "--pkgconfig-dir").stdout.strip()
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "backplane", PKG_CONFIG_PATH=folder).stdout)
    run("c++", "-std=c++20", "host.cpp", "-o", "host", *flags)
    assert run("./host").stdout == "3"


def test_a_shipped_host_takes_the_wheels_libraries_with_it(run, tmp_path):
    (tmp_path / "host.cpp").write_text(HOST)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(host CXX)\nfind_package(backplane REQUIRED)\n"
        "add_executable(host host.cpp)\ntarget_link_libraries(host PRIVATE backplane::backplane)\n"
        "backplane_install_host(host)\n"
    )
    build(run, ".")
    run("cmake", "--install", "build", "--prefix", tmp_path / "shipped")
    output, files = libraries_loaded(run, "shipped/bin/host")
    assert output == "3"
    assert any("openblas" in file.name for file in files)
    assert all(file.is_relative_to(tmp_path / "shipped") for file in files)


def test_a_build_from_source_names_every_missing_package(run, source_dir):
    absent = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Armadillo", "tomlplusplus", "Python")]
    errors = run("cmake", "-S", source_dir, "-B", "build", "-DBACKPLANE_BUILD_PYTHON=ON", *absent, status=1).stderr
    assert "apt-get install libarmadillo-dev libtomlplusplus-dev python3-dev\n" in errors
    assert "conda install -c conda-forge armadillo tomlplusplus python\n" in errors
