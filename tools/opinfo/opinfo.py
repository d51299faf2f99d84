"""Compares standard operators with PyTorch, in values and gradients, on the samples of its OpInfo database.

For each operator and dtype it prints how many samples there are, how many our signature can state, and how many of
those match. "errors" counts the inputs that PyTorch refuses, and a match there is a refusal. The status is 1 if any
case fails.
"""

import argparse
import json
import subprocess
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from run_cases import failures_among
from samples import Case, case_of, dtypes_for, entries_for, error_case_of
from signatures import Description, Unwritable, dtype_name
from torch.testing._internal.opinfo.core import OpInfo, SampleInput

Sample = tuple[OpInfo, SampleInput]


def _usual_samples(info: OpInfo, dtype: torch.dtype) -> Iterable[SampleInput]:
    wants_gradients = info.supports_autograd and (dtype.is_floating_point or dtype.is_complex)
    return list(info.sample_inputs("cpu", dtype, wants_gradients))


def _extreme_samples(info: OpInfo, dtype: torch.dtype) -> Iterable[SampleInput]:
    """Without those that only repeat the same values in a large tensor, or that have no tensor to start with."""
    draw: Callable[..., Iterable[SampleInput]] = info.reference_inputs
    return (each for each in draw("cpu", dtype) if isinstance(each.input, torch.Tensor) and each.input.numel() < 2000)


def _sample_sets(op: Description, extremes: bool) -> Iterator[tuple[str, list[Sample]]]:
    sets: dict[str, list[Sample]] = {}
    entries = entries_for(op["name"])
    for info in entries:
        for dtype in dtypes_for(op, info):
            torch.manual_seed(0)
            samples = _extreme_samples(info, dtype) if extremes else _usual_samples(info, dtype)
            sets.setdefault(str(dtype).removeprefix("torch."), []).extend((info, each) for each in samples)
    yield from sets.items()
    refusing = [info for info in entries if info.error_inputs_func is not None]
    errors = [(info, each.sample_input) for info in refusing for each in info.error_inputs("cpu")]
    if errors:
        yield "errors", errors


def _text_of(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"{dtype_name(value)}{list(value.shape)}"
    return f"[{', '.join(map(_text_of, value))}]" if isinstance(value, list) else repr(value)


def _compare(op: Description, label: str, samples: list[Sample], build: Path, shown: int) -> bool:
    """Prints the counts and the reasons, and says whether all matched."""
    write: Callable[[Description, OpInfo, SampleInput], Case] = error_case_of if label == "errors" else case_of
    written, cases = [], []
    reasons = Counter[str]()
    for sample in samples:
        try:
            cases.append(write(op, *sample))
            written.append(sample)
        except Unwritable as reason:
            reasons[f"not writable: {reason}"] += 1
        except (RuntimeError, ValueError, TypeError, IndexError) as error:
            reasons[f"fails in PyTorch: {str(error).splitlines()[0]}"] += 1
    failures = failures_among(cases, build)
    if label == "float32":
        # The rounding error may be PyTorch's, so a case also matches if it has the exact result, rounded.
        again = failures_among([case_of(op, *written[i], widen=True) for i in failures], build)
        failures = {i: failures[i] for position, i in enumerate(failures) if position in again}

    counts = f"{len(samples):5} samples {len(cases):5} writable {len(cases) - len(failures):5} matching"
    print(f"{op['name']:34}{label:11}{counts}{'  FAIL' if failures else ''}", flush=True)
    for text, count in reasons.items():
        print(f"    {count} {text}")
    for i in sorted(failures)[:shown]:
        args = ", ".join(f"{name}={_text_of(value)}" for name, value in cases[i]["args"].items())
        print(f"    ({args}): {failures[i]}")
    return not failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder")
    parser.add_argument("names", nargs="*", help="standard operators [all]")
    parser.add_argument("--extremes", action="store_true", help="compare only values, on larger sets with inf and NaN")
    parser.add_argument("--show", type=int, metavar="N", help="print at most N failures for each dtype [all]")
    options = parser.parse_intermixed_args()
    torch.set_num_threads(1)
    torch.set_grad_enabled(not options.extremes)
    warnings.simplefilter("ignore")

    listing = [options.build / "bin/backplane", "list", options.build / "lib/backplane/ops.toml", "--json"]
    listed = json.loads(subprocess.run(listing, stdout=subprocess.PIPE, check=True).stdout)["operators"]
    operators = {op["name"]: op for op in listed}
    if unknown := set(options.names) - operators.keys():
        parser.error(f"no standard operator is named {', '.join(sorted(unknown))}")
    all_match = True
    for name in options.names or operators:
        if not entries_for(name):
            print(f"{name:34}is not in the database")
        for label, samples in _sample_sets(operators[name], options.extremes):
            all_match &= _compare(operators[name], label, samples, options.build, options.show)
    return 0 if all_match else 1


if __name__ == "__main__":
    raise SystemExit(main())
