"""Loading plugins, and seeing what is loaded."""

import os
import warnings

from backplane import _native
from backplane._native import Operator


def load(path: str | os.PathLike[str]) -> list[Operator]:
    """Loads a manifest, a folder that holds ops.toml, or a plugin library, and returns the operators that it names.

    A load succeeds wholly or not at all. It runs the plugins' code, so load only what you trust.
    """
    loaded, notes = _native.load_plugins(os.fsencode(path))
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return loaded


def operators() -> list[Operator]:
    """The standard operators and those that have been loaded, in order of name."""
    return _native.list_operators()
