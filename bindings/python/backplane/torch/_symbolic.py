"""The types of an operator's results where the sizes of its inputs are symbols, as under dynamic shapes.

A rule or a trial run takes only numbers, so it is asked again with each symbol at other values. If every size of the
results then either stays or follows the symbol, one compiled program serves all its values. Otherwise the symbol is
fixed, and PyTorch compiles again when it changes. The compiled program checks each result against what is said here.
"""

from typing import Any

import torch

from backplane._errors import Error
from backplane._native import OperatorCall
from backplane._operators import shapes
from backplane._operators.outlines import ArrayType
from backplane._operators.shapes import Types
from backplane.torch import _internals

# Beyond this, making one size the largest of all could make a trial run very large.
_LARGEST_RAISED_SIZE = 512


def with_examples(types: Types) -> Types:
    """With each symbol at the value that it has in the example being traced."""
    return [ArrayType(tuple(map(_example, each.shape)), each.dtype) for each in types]


def operator_results(call: OperatorCall, inputs: Types) -> Types:
    examples = with_examples(inputs)
    results = shapes.operator_results(call, examples)
    sizes = [list(each.shape) for each in results]
    if _internals.is_faking() and not any(0 in each.shape for each in examples):
        # Made-up values may have selected nothing. The compiler would drop the call, and the check with it.
        sizes = [[size or None for size in shape] for shape in sizes]
    symbols = [size for each in inputs for size in each.shape if isinstance(size, torch.SymInt)]
    for value in sorted(set(map(_example, symbols))):
        # Symbols that are equal in the example vary together, since the operator may need them to be equal.
        first, *others = [symbol for symbol in symbols if _example(symbol) == value]
        for other in others:
            bool(other == first)  # records a guard
        followers = _followers(call, inputs, value, results)
        if followers is None:
            int(first)  # records a guard
        for result, dim in followers or ():
            sizes[result][dim] = first
    return [ArrayType(tuple(shape), each.dtype) for shape, each in zip(sizes, results)]


def _example(size: Any) -> int:
    if not isinstance(size, torch.SymInt):
        return int(size)
    if size.node.hint is None:
        raise Error(f"an input's size, {size}, depends on values, so the shapes of an operator's results cannot be "
                    "found while compiling")
    return int(size.node.hint)


def _followers(call: OperatorCall, inputs: Types, value: int, results: Types) -> set[tuple[int, int]] | None:
    """The result and the dim of each size that equals the symbols whose example is `value`."""
    def is_varied(size: Any) -> bool:
        return isinstance(size, torch.SymInt) and _example(size) == value

    largest = max(_example(size) for each in inputs for size in each.shape)
    others = {3 if value == 2 else 2, 2 * value + 1, largest + 1 if largest <= _LARGEST_RAISED_SIZE else value + 1}
    found = []
    for other in others:
        varied = [ArrayType(tuple(other if is_varied(size) else _example(size) for size in each.shape), each.dtype)
                  for each in inputs]
        try:
            changed = shapes.operator_results(call, varied)
        except Error:
            return None
        if [len(each.shape) for each in changed] != [len(each.shape) for each in results]:
            return None
        moves = {(result, dim): sizes for result, (before, after) in enumerate(zip(results, changed))
                 for dim, sizes in enumerate(zip(before.shape, after.shape)) if sizes[0] != sizes[1]}
        if any(sizes != (value, other) for sizes in moves.values()):
            return None
        found.append(set(moves))
    return found[0] if all(each == found[0] for each in found) else None
