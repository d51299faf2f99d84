"""Runs backplane.gradcheck over the functions of PyTorch or JAX, and writes a JSON file for each."""

import argparse
import json
import multiprocessing
import random
import re
import signal
from collections import Counter
from multiprocessing.pool import ThreadPool
from pathlib import Path

from worker import Record, Settings, serve

#: A function that waits for ever uses no CPU time, so it is stopped by the clock, at this many times the limit.
_PATIENCE = 10


class Worker:
    """A process that is kept alive, since importing a framework takes longer than a check, and replaced if it dies."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(theirs, self._settings), daemon=True)
        self._process.start()
        theirs.close()
        self.names: list[str] = self._connection.recv()

    def check(self, name: str) -> Record:
        self._connection.send(name)
        status: int | None = -signal.SIGPROF
        try:
            if self._connection.poll(_PATIENCE * self._settings.time_limit):
                record: Record = self._connection.recv()
                return record
        except EOFError:
            self._process.join()
            status = self._process.exitcode
        self.stop()
        self._start()
        if status == -signal.SIGPROF:
            return {"verdict": "timeout", "notes": [f"It took more than {self._settings.time_limit:g} s."]}
        return {"verdict": "crash", "notes": [f"The process ended with the status {status}."]}

    def stop(self) -> None:
        self._process.kill()
        self._process.join()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=["torch", "jax"])
    parser.add_argument("folder", type=Path, help="for the results; a function that has one there is not run again")
    parser.add_argument("--only", default=".*", metavar="REGEX", help="the whole names to run, such as 'torch.fft.*'")
    parser.add_argument("--again", nargs="+", default=[], metavar="VERDICT", help="run those with these verdicts again")
    parser.add_argument("--dtype", choices=["float64", "float32"], default="float64")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--time-limit", type=float, default=120, metavar="SECONDS", help="of CPU for each function")
    parser.add_argument("--jobs", type=int, default=1, help="the number of processes")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    settings = Settings(arguments.framework, arguments.dtype, arguments.seed, arguments.time_limit)
    first = Worker(settings)
    paths = {name: arguments.folder / f"{name}.json" for name in first.names if re.fullmatch(arguments.only, name)}
    if not paths:
        raise SystemExit(f"survey: no function of {arguments.framework} matches {arguments.only!r}")
    arguments.folder.mkdir(parents=True, exist_ok=True)

    def verdict_of(name: str) -> str | None:
        return json.loads(paths[name].read_text())["verdict"] if paths[name].exists() else None

    names = [name for name in paths if verdict_of(name) in [None, *arguments.again]]
    # A run that is cut short is then a fair sample.
    random.Random(1).shuffle(names)
    waiting = iter(names)

    def work(job: int) -> None:
        worker = first if job == 0 else Worker(settings)
        for name in waiting:
            record = {"name": name, "dtype": settings.dtype, "seed": settings.seed} | worker.check(name)
            unfinished = paths[name].with_suffix(".part")
            unfinished.write_text(json.dumps(record, indent=1) + "\n")
            unfinished.replace(paths[name])
            print(f"{record['verdict']:10}{name}", flush=True)
        worker.stop()

    with ThreadPool(arguments.jobs) as pool:
        pool.map(work, range(arguments.jobs), chunksize=1)
    print(", ".join(f"{count} {verdict}" for verdict, count in Counter(map(verdict_of, paths)).most_common()))


if __name__ == "__main__":
    main()
