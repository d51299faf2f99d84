"""The process that checks functions, one after another."""

import contextlib
import gc
import importlib
import io
import signal
import time
import traceback
import warnings
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from subject import Subject

import backplane

Record = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    framework: str
    dtype: str
    seed: int
    #: In seconds of CPU time, so that a verdict does not depend on what else the machine does.
    time_limit: float


def _output_of(reproduction: str, subject: Subject) -> Record:
    """A reproduction calls the function `f`, unless it can import it."""
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            exec(reproduction, {"f": subject.function})
    except Exception:
        return {"printed": printed.getvalue(), "raised": traceback.format_exc(limit=-2)}
    return {"printed": printed.getvalue()}


def _described(finding: backplane.Finding, subject: Subject) -> Record:
    fields = ["kind", "subject", "order", "pattern", "message", "reproduction"]
    return {name: getattr(finding, name) for name in fields} | _output_of(finding.reproduction, subject)


def _check(subject: Subject, seed: int) -> Record:
    report = backplane.gradcheck(subject.function, *subject.args, kwargs=subject.kwargs, hints=subject.hints, seed=seed)
    return {
        "verdict": report.verdict,
        "findings": [_described(each, subject) for each in report.findings],
        "warnings": [_described(each, subject) for each in report.warnings],
        "notes": list(report.notes),
        "evaluations": report.evaluations,
    }


def serve(connection: Connection, settings: Settings) -> None:
    """Sends the names of the framework's functions, and then a record for each name that it gets."""
    warnings.simplefilter("ignore")
    module = importlib.import_module(f"{settings.framework}_catalogue")
    catalogue = module.catalogue()
    # Collections would walk the framework's million objects again and again.
    gc.freeze()
    connection.send(list(catalogue))
    while True:
        name = connection.recv()
        # The signal ends the process, even inside a kernel.
        signal.setitimer(signal.ITIMER_PROF, settings.time_limit)
        start = time.process_time()
        try:
            record = _check(catalogue[name](settings.dtype), settings.seed)
        except Exception:
            record = {"verdict": "error", "notes": [traceback.format_exc(limit=-3)]}
        connection.send(record | {"version": module.VERSION, "cpu_seconds": round(time.process_time() - start, 2)})
