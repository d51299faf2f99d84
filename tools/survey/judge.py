"""Holds each of the survey's failures against mpmath, and prints the tables of docs/framework-faults.md."""

import argparse
import functools
import json
import math
import tomllib
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

#: What a reproduction can use, and what a true value can. The page shows the first two.
PREAMBLES = {
    "torch": """\
import torch
import torch.nn.functional as F
from torch import linalg, tensor
from torch.autograd.functional import hessian, jacobian
from torch.func import jacfwd
torch.set_default_dtype(torch.float64)
""",
    "jax": """\
import jax
from jax import grad, hessian, nn, numpy as jnp
from jax.scipy import special, stats
jax.config.update("jax_enable_x64", True)
""",
    "truth": """\
from mpmath import *
mp.dps = 50
def sides(f, x): return diff(f, x, direction=-1), diff(f, x, direction=1)
""",
}


@functools.cache
def namespace_of(preamble: str) -> dict[str, Any]:
    namespace: dict[str, Any] = {}
    exec(PREAMBLES[preamble], namespace)
    return namespace


@dataclass(frozen=True)
class Judgement:
    """The claim that a derivative of some functions is wrong. A function's variants and aliases share one."""

    names: list[str]
    reproduction: str
    truth: str

    @functools.cached_property
    def value(self) -> float:
        return float(eval(self.reproduction, namespace_of(self.names[0].partition(".")[0])))

    @functools.cached_property
    def true_range(self) -> tuple[float, float]:
        """At a kink, any value between the slopes on its two sides is right."""
        truth = eval(self.truth, namespace_of("truth"))
        slopes = [round(float(each), 20) for each in (truth if isinstance(truth, tuple) else [truth])]
        return min(slopes), max(slopes)

    def holds(self) -> bool:
        low, high = self.true_range
        slack = 1e-7 * max(abs(low), abs(high)) + 1e-12
        return not low - slack <= self.value <= high + slack

    def row(self) -> str:
        low, high = self.true_range
        digits = 10 if math.isclose(self.value, low, rel_tol=1e-3) else 4
        truth = " to ".join(dict.fromkeys(f"{each + 0:.{digits}g}" for each in (low, high)))
        names = ", ".join(f"`{name}`" for name in self.names)
        return f"| {names} | `{self.reproduction}` | {self.value + 0:.{digits}g} | {truth} |"


class Judgements:
    def __init__(self) -> None:
        data = tomllib.loads(Path(__file__).with_name("judgements.toml").read_text())
        #: By function: why the checker's finding is no fault.
        self.false_alarms: dict[str, str] = data["false_alarms"]
        self.causes = [
            (cause["title"], cause["text"], [Judgement(names.split(), *rest) for names, *rest in cause["faults"]])
            for cause in data["causes"]
        ]
        self.faults = [fault for _, _, faults in self.causes for fault in faults]

    def tables(self) -> str:
        header = "| Function | Reproduction | Gives | True |\n| --- | --- | --- | --- |"
        return "\n\n".join(
            "\n".join([f"### {title}", "", text, "", header, *(fault.row() for fault in faults)])
            for title, text, faults in self.causes
        )

    def outcome_of(self, record: dict[str, Any]) -> str:
        if record["verdict"] != "fail":
            return "passed" if record["verdict"] == "pass" else "not decided"
        if any(record["name"] in fault.names and fault.holds() for fault in self.faults):
            return "really faulty"
        return "falsely accused" if record["name"] in self.false_alarms else "failed, and not yet judged"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="results of survey.py, to count in place of the tables")
    folders = parser.parse_args().folders
    warnings.simplefilter("ignore")
    judgements = Judgements()
    problems = [f"{fault.reproduction} gives the true value" for fault in judgements.faults if not fault.holds()]
    for folder in folders:
        records = [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]
        outcomes = {record["name"]: judgements.outcome_of(record) for record in records}
        counts = Counter(outcomes.values()).most_common()
        print(f"{folder}: of {len(records)}, " + ", ".join(f"{count} {outcome}" for outcome, count in counts))
        problems += [f"{name} {outcome}" for name, outcome in outcomes.items() if outcome.startswith("failed")]
    if not folders:
        print(judgements.tables())
    if problems:
        raise SystemExit("\n".join(problems))


if __name__ == "__main__":
    main()
