"""backplane's errors as Python exceptions."""

import enum


class ErrorKind(enum.IntEnum):
    """Why something failed. Decide by this, since the words of messages may change."""

    refused_input = 0
    broken_contract = 1
    first_order_only = 2
    stale_saved_tensor = 3
    out_of_memory = 4
    interrupted = 5


class Error(RuntimeError):
    """A failure in backplane or in one of its operators."""

    __module__ = "backplane"

    def __init__(self, message: str, kind: ErrorKind = ErrorKind.refused_input) -> None:
        super().__init__(message)
        self.kind = kind


def from_native(kind: int, message: bytes) -> BaseException:
    text = message.decode(errors="replace")
    if kind == ErrorKind.out_of_memory:
        return MemoryError(text)
    return KeyboardInterrupt(text) if kind == ErrorKind.interrupted else Error(text, ErrorKind(kind))
