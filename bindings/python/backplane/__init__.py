"""Checks gradients in PyTorch, JAX and NumPy, and runs backplane's operators in them."""

from backplane._errors import Error, ErrorKind

__all__ = ["Error", "ErrorKind"]
