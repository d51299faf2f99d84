"""The function under test, from a flat list of real arrays to another."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from backplane._checker.arguments import Arguments, identifier_from
from backplane._checker.framework import FORMATS, is_any_array
from backplane._checker.random_streams import Stream
from backplane._checker.trees import Build, Leaf, flatten


@dataclass
class Output:
    """One real array of the result."""

    name: str
    leaf: int
    #: "real" or "imag" for a complex leaf, and else empty.
    part: str
    dtype: str


def _is_number_or_array(value: Any) -> bool:
    return isinstance(value, (float, complex, np.inexact)) or is_any_array(value)


def flatten_result(result: Any) -> tuple[list[Leaf], Build]:
    leaves: list[Leaf] = []
    return leaves, flatten(result, _is_number_or_array, leaves)


class FlatFunction:
    def __init__(self, f: Callable[..., Any], arguments: Arguments, *, is_reference: bool = False) -> None:
        self.f = f
        self.arguments = arguments
        self.framework = arguments.framework
        self.inputs = arguments.inputs
        self.is_reference = is_reference
        #: The dtype in which the search holds floating values.
        self.carrier = "float64"
        self.outputs: list[Output] = []
        #: The arrays that stay as given, but that the function writes to. It gets a fresh copy for each call.
        self.written_leaves: list[int] = []
        #: The names of the inputs that it changes in place, which autograd allows only for a clone.
        self.cloned_inputs: list[str] = []
        #: What the report should say of how the function had to be called.
        self.notes: list[str] = []
        #: The streams that it draws on, which are pinned by a seed.
        self.random_streams: list[Stream] = []
        self.has_reverse_mode = True
        #: The example's result, taken apart.
        self.result_leaves: list[Leaf] = []
        self.build_result: Build = operator.itemgetter(0)
        #: For NumPy: the source that gets each input's gradient from what `vjp` returns.
        self.gradient_access: dict[int, str] = {}
        self._values = [leaf.value for leaf in arguments.leaves]
        self.reset_given_arrays()

    def dtype_for(self, position: int) -> str:
        each = self.inputs[position]
        return "float64" if self.is_reference and each.is_floating else each.dtype

    def reset_given_arrays(self) -> None:
        """The function never sees the caller's own arrays."""
        for position, each in enumerate(self.inputs):
            if not each.is_drawn:
                dtype = ("complex128" if each.part else self.dtype_for(position)) if self.is_reference else None
                self._values[each.leaf] = self.framework.private_copy(self.arguments.leaves[each.leaf].value, dtype)

    def given_value(self, leaf: int) -> Any:
        return self._values[leaf]

    def leaf_values(self, values: Sequence[Any]) -> list[Any]:
        """`values` has an array for each input that is drawn, anything for the others, and then the settings."""
        leaves = self._values.copy()
        for leaf in self.written_leaves:
            leaves[leaf] = self.framework.private_copy(leaves[leaf])
        for each, value in zip(self.inputs, values):
            if each.is_drawn:
                leaves[each.leaf] = self.framework.complex(leaves[each.leaf], value) if each.part == "imag" else value
        for setting, value in zip(self.arguments.settings, values[len(self.inputs):]):
            leaves[setting.leaf] = list(value) if type(leaves[setting.leaf]) is list and value is not None else value
        return leaves

    def result_at(self, values: Sequence[Any]) -> Any:
        """As the function returns it."""
        args, kwargs, parameters = self.arguments.build(self.leaf_values(values))
        if parameters:
            return self.framework.call_with_parameters(self.f, parameters, args, kwargs)
        return self.f(*args, **kwargs)

    def outputs_in(self, result: Any) -> list[Any]:
        leaves = [result] if self.framework.is_array(result) else [leaf.value for leaf in flatten_result(result)[0]]
        if len(leaves) != len(self.result_leaves):
            raise ValueError(f"it returns {len(leaves)} values, but {len(self.result_leaves)} for the example")
        arrays = []
        for output in self.outputs:
            array = leaves[output.leaf]
            array = array if self.framework.is_array(array) else self.framework.as_array(array)
            arrays.append(getattr(array, output.part) if output.part else array)
        return arrays

    def __call__(self, values: Sequence[Any]) -> list[Any]:
        return self.outputs_in(self.result_at(values))

    def find_outputs(self, result: Any) -> None:
        """The floating arrays of the example's result. If some require gradients, the others are constants."""
        leaves, self.build_result = flatten_result(result)
        self.result_leaves = leaves
        arrays = {
            i: leaf.value if self.framework.is_array(leaf.value) else self.framework.as_array(leaf.value)
            for i, leaf in enumerate(leaves)
            if _is_number_or_array(leaf.value)
        }
        floating = [i for i, array in arrays.items() if self.framework.dtype_of(array) in FORMATS]
        judged = [i for i in floating if self.framework.requires_grad(arrays[i])] or floating
        taken: set[str] = set()
        for i in floating:
            dtype = self.framework.dtype_of(arrays[i])
            path = leaves[i].path
            label = path if path and isinstance(path[0], str) else ("output" + "_".join(map(str, path)),)
            if i not in judged:
                self.notes.append(f"{identifier_from(label, taken)} does not require gradients, and was not checked.")
                continue
            for part in ["real", "imag"] if dtype.startswith("complex") else [""]:
                self.outputs.append(Output(identifier_from([*label, part], taken), i, part, FORMATS[dtype]))

    def take_outputs_of(self, other: "FlatFunction") -> None:
        self.outputs, self.result_leaves = other.outputs, other.result_leaves
