"""Where the user's code was when it raised, crashed, hung or ended the process."""

import faulthandler
import os
import sys
import traceback
from pathlib import Path
from typing import NoReturn

_PACKAGE = str(Path(__file__).parent.parent) + os.sep
_exit = os._exit


def printable(text: str) -> str:
    """Without the surrogates that stand for a path's odd bytes, which have no UTF-8."""
    return text.encode(errors="replace").decode()


def _users_frames(frames: traceback.StackSummary) -> traceback.StackSummary:
    hidden = (_PACKAGE, "<frozen importlib", str(Path(traceback.__file__).with_name("importlib")) + os.sep)
    return traceback.StackSummary.from_list([each for each in frames if not each.filename.startswith(hidden)])


def traceback_text(error: BaseException) -> str:
    """As Python prints it, without the checker's frames."""
    shown = traceback.TracebackException.from_exception(error)
    shown.stack = _users_frames(shown.stack)
    return printable("".join(shown.format()).rstrip())


def write_when_dying(descriptor: int, hang_signal: int) -> None:
    faulthandler.enable(descriptor)
    faulthandler.register(hang_signal, descriptor, chain=True)
    worker = os.getpid()

    def exit_with_traceback(status: int) -> NoReturn:
        if os.getpid() == worker:
            faulthandler.dump_traceback(descriptor)
        _exit(status)

    # No signal announces it.
    os._exit = exit_with_traceback


def exit_with(ending: SystemExit | KeyboardInterrupt, descriptor: int) -> NoReturn:
    """Ends the process at once, with the traceback in faulthandler's form."""
    frames = [
        f'  File "{each.filename}", line {each.lineno} in {each.name}\n'
        for each in reversed(traceback.extract_tb(ending.__traceback__))
    ]
    os.write(descriptor, printable("".join(["Current thread (most recent call first):\n", *frames])).encode())
    code = ending.code if isinstance(ending, SystemExit) else "KeyboardInterrupt"
    if code is not None and not isinstance(code, int):
        print(code, file=sys.stderr)
        code = 1
    _exit((code or 0) % 256)
