"""Scores backplane.gradcheck on a zoo whose operators are wrapped for PyTorch or for JAX."""

from __future__ import annotations

import argparse
import csv
import fnmatch
import time
from pathlib import Path

import jax
import numpy as np
import torch

import backplane
import table
import wrapped

HERE = Path(__file__).resolve().parent


def read_answers(zoo: Path) -> dict[str, dict[str, str]]:
    """Without the faults of memory, which only a plugin's guarded buffers show."""
    with open(zoo / "answers.tsv", newline="", encoding="utf-8") as file:
        return {row["name"]: row for row in csv.DictReader(file, delimiter="\t") if row["kind"] != "memory"}


def expected_verdict(answer: dict[str, str]) -> str:
    return "fail" if answer["verdict"] == "wrong" else "pass"


def example_of(case: table.Case) -> list[np.ndarray]:
    sizes: dict[str, int] = {}
    shapes = [
        [
            int(word) if word.isdigit() else sizes.setdefault(word.lstrip("#"), 5 + len(sizes))
            for word in spec.shape.split()
        ]
        for spec in case.inputs
    ]
    rng = np.random.default_rng(1)
    dtype = np.float32 if case.single else np.float64
    return [wrapped.draw_values(spec, shape, dtype, rng) for spec, shape in zip(case.inputs, shapes)]


def check(case: table.Case, framework: str, *, hinted: bool = True, seed: int = 1) -> backplane.Report:
    """The hints are those that the plugin gets."""
    hints = {i: {"shape": spec.shape, "range": [spec.low, spec.high]} for i, spec in enumerate(case.inputs) if hinted}
    if framework == "torch":
        return backplane.gradcheck(
            wrapped.torch_function(case),
            *map(torch.from_numpy, example_of(case)),
            hints=hints,
            seed=seed,
            report_name=case.name,
        )
    # For the whole process, since XLA calls back on threads of its own, which a context would not reach.
    was_x64 = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    try:
        examples = map(jax.numpy.array, example_of(case))
        return backplane.gradcheck(wrapped.jax_function(case), *examples, hints=hints, seed=seed, report_name=case.name)
    finally:
        jax.config.update("jax_enable_x64", was_x64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=["torch", "jax"])
    parser.add_argument("--zoo", type=Path, default=HERE, help="holds zoo.c and answers.tsv")
    parser.add_argument("--op", default="*", help="a pattern for the names")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-hints", action="store_true", help="give only the examples")
    args = parser.parse_args()

    answers = read_answers(args.zoo)
    cases = [case for case in wrapped.build(args.zoo) if case.name in answers and fnmatch.fnmatch(case.name, args.op)]
    start = time.process_time()
    wrong = 0
    for case in cases:
        report = check(case, args.framework, hinted=not args.no_hints, seed=args.seed)
        if report.verdict != expected_verdict(answers[case.name]):
            wrong += 1
            print(
                f"{case.name} is {answers[case.name]['verdict']} ({answers[case.name]['what']}), but:\n{report}",
                flush=True,
            )
    print(f"{len(cases) - wrong} of {len(cases)} verdicts are right, in {time.process_time() - start:.0f} s")
    raise SystemExit(wrong > 0)


if __name__ == "__main__":
    main()
