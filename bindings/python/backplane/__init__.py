"""Checks gradients in PyTorch, JAX and NumPy, and runs backplane's operators in them."""

from backplane._errors import Error, ErrorKind
from backplane._native import version as __version__

__all__ = ["Error", "ErrorKind", "__version__"]
