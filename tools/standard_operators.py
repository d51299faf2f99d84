"""The standard operators as a build's registry describes them, for the generators beside this file."""

import json
import subprocess
from pathlib import Path
from typing import Any

FAMILIES = "elementwise reduce shape linalg nn resampling complex sequence fourier special".split()

# An operator, a parameter or a result, as `backplane list --json` prints it.
Description = dict[str, Any]


def operators_by_family(build: Path) -> dict[str, list[Description]]:
    """The operators of each family, in order of name."""
    command: list[str | Path] = [build / "bin/backplane", "list", build / "lib/backplane/ops.toml", "--json"]
    operators = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["operators"]
    return {
        family: [op for op in operators if Path(op["library"]).name.split(".")[0] == f"libbackplane_{family}"]
        for family in FAMILIES
    }
