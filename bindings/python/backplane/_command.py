"""The commands that pip installs. Each becomes the program of its name, so signals and exit statuses are its own."""

import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from backplane._installation import prefix


def become(name: str, arguments: Sequence[str]) -> NoReturn:
    """Replaces this process with one of the package's programs."""
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = str(prefix() / "bin" / name)
    os.execv(program, [program, *arguments])


def main() -> NoReturn:
    """The command `gradcheck`."""
    # It starts this interpreter for targets that are Python's.
    os.environ.setdefault("BACKPLANE_PYTHON", sys.executable)
    become("gradcheck", sys.argv[1:])


def backplane_main() -> NoReturn:
    """The command `backplane`."""
    become("backplane", sys.argv[1:])
