"""Calls of operators, whichever framework's arrays they take."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from backplane._native import Operator, OperatorCall, Step, StepKind

Array = TypeVar("Array")

parse = functools.lru_cache(maxsize=4096)(OperatorCall.parse)


def pullback(call: OperatorCall, inputs: Sequence[int], results: Sequence[int]) -> OperatorCall:
    """Also takes a gradient for each of those results, and returns one for each of those inputs."""
    return call.with_step(Step(StepKind.pullback, inputs, results))


def pushforward(call: OperatorCall, inputs: Sequence[int], results: Sequence[int]) -> OperatorCall:
    """Also takes a tangent for each of those inputs, and returns one for each of those results."""
    return call.with_step(Step(StepKind.pushforward, inputs, results))


def batch(call: OperatorCall, inputs: Sequence[int]) -> OperatorCall:
    """Maps the call over the first dim of those inputs."""
    return call.with_step(Step(StepKind.batch, inputs, []))


def spread(items: Sequence[Array], positions: Sequence[int], count: int) -> list[Array | None]:
    """A list of `count` places with the items at their positions, and None elsewhere."""
    places: list[Array | None] = [None] * count
    for position, item in zip(positions, items):
        places[position] = item
    return places


def result_packer(op: Operator) -> Callable[[Sequence[Any]], Any]:
    """What turns the results into the form that the signature shows: a list, a tuple or one array."""
    if op.results[0].type == "Tensor[]":
        return list
    return tuple if len(op.results) > 1 else _only


def _only(results: Sequence[Array]) -> Array:
    return results[0]


def name_after(op: Operator, function: Callable[..., Any]) -> None:
    function.__name__ = function.__qualname__ = op.name
    # Dynamo counts recompilations for each code object, and would give up after a few operators that shared one.
    function.__code__ = function.__code__.replace(co_name=op.name)
    function.__doc__ = f"{op.signature}\n\n{op.description}".rstrip()
