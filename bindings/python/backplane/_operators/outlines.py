"""What is known of a call before it runs."""

from typing import Any, NamedTuple

from backplane._native import Randomness


class ArrayType(NamedTuple):
    """A size is an int, a framework's symbol for one, or None if it depends on the inputs' values."""

    shape: tuple[Any, ...]
    dtype: str

    def __str__(self) -> str:
        return f"{self.dtype} [{', '.join('?' if size is None else str(size) for size in self.shape)}]"


class Outline(NamedTuple):
    results: tuple[ArrayType, ...]
    randomness: Randomness
