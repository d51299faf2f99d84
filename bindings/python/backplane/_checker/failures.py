"""Exceptions of the function under test, on their way through the C++ search."""

import traceback
from collections.abc import Callable
from pathlib import Path

from backplane._errors import ErrorKind

_OWN_FOLDER = str(Path(__file__).parent)


class CallFailed(Exception):
    """The search judges this by its kind. Any other exception from a callback ends the search."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(message)
        self.native_kind = int(kind)
        self.native_message = message.encode(errors="replace")


def error_of(attempt: Callable[[], object]) -> Exception | None:
    try:
        attempt()
    except Exception as error:
        return error
    return None


def summary_of(error: BaseException) -> str:
    """One short line."""
    first_line = (str(error).strip().splitlines() or [""])[0]
    return f"{type(error).__name__}: {first_line[:200]}".rstrip(".: ")


def _is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"


def refusal(error: Exception) -> CallFailed:
    """For an exception of the forward."""
    return CallFailed(
        ErrorKind.out_of_memory if _is_out_of_memory(error) else ErrorKind.refused_input, summary_of(error)
    )


class DerivativeErrors:
    """The exceptions of backwards. Each is a finding, which shows where it was raised."""

    def __init__(self) -> None:
        self._by_text: dict[str, Exception] = {}

    def failure(self, error: Exception, *, is_optional: bool) -> CallFailed:
        """`is_optional` is for the derivatives that a function need not have, here or anywhere."""
        if _is_out_of_memory(error):
            return refusal(error)
        # PyTorch picks a kernel by the shapes, and says only in words that one lacks a derivative.
        if is_optional and (isinstance(error, NotImplementedError) or "is not implemented" in str(error)):
            return CallFailed(ErrorKind.first_order_only, summary_of(error))
        frames = [each for each in traceback.extract_tb(error.__traceback__) if _OWN_FOLDER not in each.filename]
        text = f"{summary_of(error)}\n{''.join(traceback.format_list(frames[-3:]))}".rstrip()
        self._by_text.setdefault(text, error)
        return CallFailed(ErrorKind.refused_input, text)

    def clear(self) -> None:
        """Their tracebacks hold the operators, which hold this, in a cycle that Python's collector cannot see."""
        self._by_text.clear()

    def cause_of(self, message: str) -> Exception | None:
        """The exception that a finding's message quotes."""
        return next((error for text, error in self._by_text.items() if text in message), None)
