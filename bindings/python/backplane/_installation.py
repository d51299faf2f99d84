"""Where the programs, the headers and the libraries that came with the package are."""

from pathlib import Path

from backplane import _native


def prefix() -> Path:
    """The folder with bin/, include/, lib/ and share/."""
    # In an editable installation, only the native module is beside them.
    return Path(_native.__file__).parent
