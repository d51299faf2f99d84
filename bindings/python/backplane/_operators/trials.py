"""The outline of a call whose operator has no shape rule, from runs on made-up values."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backplane._errors import Error, ErrorKind
from backplane._native import OperatorCall, Randomness
from backplane._operators import calls
from backplane._operators.outlines import ArrayType, Outline

Arrays = Sequence[NDArray[Any]]
Shape = tuple[int, ...]

_learnt: dict[tuple[str, tuple[ArrayType, ...]], Outline] = {}


def outline_by_trial(call: OperatorCall, inputs: tuple[ArrayType, ...]) -> Outline:
    text = str(call)
    found = _learnt.get((text, inputs)) or _try_values(text, inputs)
    if isinstance(found, str):
        raise Error(found)
    return found


def learn_from(call: OperatorCall, arrays: Arrays) -> None:
    _learnt[str(call), _types_of(arrays)] = _observe(call, arrays)


def _positive(shape: Shape, random: np.random.Generator) -> NDArray[Any]:
    """Between 0 and 1. Square matrices are symmetric and positive definite."""
    values = random.uniform(0.25, 0.75, shape)
    if len(shape) < 2 or shape[-1] != shape[-2]:
        return values
    return (values + values.swapaxes(-1, -2)) / (4 * max(shape[-1], 1)) + np.eye(shape[-1]) / 2


def _signed(shape: Shape, random: np.random.Generator) -> NDArray[Any]:
    """With repeats and zeros, so that selecting or merging elements gives another count."""
    return (np.arange(math.prod(shape)) % 3 - 1.0).reshape(shape)


def _increasing(shape: Shape, random: np.random.Generator) -> NDArray[Any]:
    return (np.arange(math.prod(shape)) + 1.5).reshape(shape)


def _probabilities(shape: Shape, random: np.random.Generator) -> NDArray[Any]:
    return np.full(shape, 1 / max((1, *shape)[-1], 1))


def _made_up(type: ArrayType, attempt: int, random: np.random.Generator) -> NDArray[Any]:
    if type.dtype == "bool":
        return np.full(type.shape, attempt % 2 == 0)
    if type.dtype == "int64":
        # 0 is an index into anything that is not empty. 1 comes last, for counts and lengths.
        return np.full(type.shape, attempt // len(_FILLINGS), np.int64)
    return np.asarray(_FILLINGS[attempt % len(_FILLINGS)](type.shape, random), type.dtype)


_FILLINGS: tuple[Callable[[Shape, np.random.Generator], NDArray[Any]], ...] = (
    _positive, _signed, _increasing, _probabilities)


@functools.lru_cache(maxsize=4096)
def _try_values(text: str, inputs: tuple[ArrayType, ...]) -> Outline | str:
    """Compares the first two kinds of values that the operator takes. If it takes none, the message says so."""
    call = calls.parse(text)
    random = np.random.default_rng(0)
    seen: list[Outline] = []
    refusals = []
    for attempt in range(len(_FILLINGS) * (2 if any(each.dtype == "int64" for each in inputs) else 1)):
        if len(seen) == 2 or (seen and attempt == len(_FILLINGS)):
            break
        try:
            seen.append(_observe(call, [_made_up(each, attempt, random) for each in inputs], repeats=not seen))
        except Error as error:
            if error.kind != ErrorKind.refused_input:
                raise
            refusals.append(str(error))
    if not seen:
        return (f"{refusals[0]}\nThat was a trial run on made-up values of {', '.join(map(str, inputs))}, to learn the "
                "shapes of the results. If only the values are at fault, give the operator a shape rule, or first call "
                "backplane.trial_run with values that it takes.")
    first, last = seen[0], seen[-1]
    if [(len(each.shape), each.dtype) for each in first.results] != [
            (len(each.shape), each.dtype) for each in last.results]:
        return f"{call.op.name}: cannot be compiled, as the number, ranks or dtypes of its results depend on values"
    return Outline(tuple(map(_common_type, first.results, last.results)),
                   last.randomness if first.randomness == Randomness.none else first.randomness)


def _common_type(a: ArrayType, b: ArrayType) -> ArrayType:
    return ArrayType(tuple(one if one == other else None for one, other in zip(a.shape, b.shape)), a.dtype)


def _types_of(arrays: Arrays) -> tuple[ArrayType, ...]:
    return tuple(ArrayType(array.shape, array.dtype.name) for array in arrays)


def _observe(call: OperatorCall, arrays: Arrays, repeats: bool = True) -> Outline:
    randomness = Randomness.none

    def draw_seed() -> int:
        nonlocal randomness
        randomness = Randomness.seeded
        return 0

    results = call.run_to_numpy(list(arrays), draw_seed, True)
    if repeats and not _agree(results, call.run_to_numpy(list(arrays), draw_seed, True)):
        randomness = Randomness.hidden
    return Outline(_types_of(results), randomness)


def _agree(first: Arrays, second: Arrays) -> bool:
    """Apart from rounding, which may vary with the order in which threads add."""
    def close(a: NDArray[Any], b: NDArray[Any]) -> bool:
        if np.array_equal(a, b) or a.dtype.kind not in "fc":
            return np.array_equal(a, b)
        tolerance = math.sqrt(np.finfo(a.dtype).eps) * float(np.abs(a[np.isfinite(a)]).max(initial=0))
        return np.allclose(a, b, rtol=0, atol=tolerance, equal_nan=True)

    return _types_of(first) == _types_of(second) and all(map(close, first, second))
