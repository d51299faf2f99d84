"""Its only argument is the version of the program that has started it."""

import sys
from typing import NoReturn

from backplane import _native
from backplane._worker import tasks, tracebacks
from backplane._worker.environment import prepare_process
from backplane._worker.targets import BadTarget


def main() -> NoReturn:
    if sys.argv[1:] != [_native.version]:
        sys.exit(f"this package has version {_native.version}, and only its own gradcheck may start this module")
    worker = _native.Worker()
    prepare_process(worker.assignment.seed)
    tracebacks.write_when_dying(worker.assignment.traceback_descriptor, worker.assignment.traceback_signal)
    try:
        tasks.do_assignment(worker)
    except BadTarget as error:
        worker.refuse(tracebacks.printable(str(error)))
    except (SystemExit, KeyboardInterrupt) as ending:
        tracebacks.exit_with(ending, worker.assignment.traceback_descriptor)
    worker.finish()
    raise AssertionError("finish ends the process")


if __name__ == "__main__":
    main()
