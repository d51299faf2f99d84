"""What type checkers see of the package."""

import subprocess
import sys
from pathlib import Path

import backplane

PACKAGE = Path(backplane.__file__).parent


def test_the_native_modules_stub_is_current(tmp_path):
    stub = tmp_path / "_native.pyi"
    command = [sys.executable, "-m", "nanobind.stubgen", "--module", "backplane._native", "--output-file", stub]
    subprocess.run([*command, "--include-private", "--exclude-values"], check=True)
    assert (PACKAGE / stub.name).read_text() == stub.read_text(), "build the target backplane_python_stub"


def test_a_users_type_checker_sees_the_types(tmp_path):
    program = "import backplane\nname: int = backplane.load('swish')[0].name\n"
    done = subprocess.run([sys.executable, "-m", "mypy", "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert 'expression has type "str", variable has type "int"' in done.stdout
    assert "Found 1 error" in done.stdout
