"""The examples of a call, as the flat parameters of an operator."""

import inspect
import keyword
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from backplane._checker.framework import FORMATS, Framework, Values
from backplane._checker.trees import Leaf, Path, flatten

_INTEGERS = re.compile(r"u?int(8|16|32)|int64")
_NAMES_IN_REPRODUCTIONS = {"torch", "jax", "jnp", "np", "float", "print", "range", "len", "sum", "tuple", "zip"}


@dataclass
class Input:
    """One real array: a leaf, or one part of a complex leaf."""

    name: str
    leaf: int
    #: "real" or "imag" for a complex leaf, and else empty.
    part: str
    #: The framework's dtype of the part.
    dtype: str
    is_checked: bool
    #: The search draws it. Otherwise it stays as it is given, and the search only sees its shape and values.
    is_drawn: bool
    #: As Framework.dim_order_of gives it for the example. The function gets all its inputs in that layout.
    dim_order: tuple[int, ...] = ()
    #: The function also reaches the example itself, as through a closure.
    is_captured: bool = False

    @property
    def is_floating(self) -> bool:
        return self.dtype in FORMATS


@dataclass
class Setting:
    """An argument that is no array, and that the search is told of."""

    name: str
    leaf: int
    #: Its type in a signature, such as "int[]".
    kind: str
    values: Sequence[Any]


def identifier_from(path: Iterable[Any], taken: set[str]) -> str:
    text = "_".join(map(str, path))
    spelt = "".join(c if c.isascii() else unicodedata.name(c, "_").split()[-1].lower() for c in text)
    name = re.sub(r"\W+", "_", spelt, flags=re.ASCII).strip("_") or "x"
    name = "model_" + name if name[0].isdigit() else name
    while name in taken or keyword.iskeyword(name) or name in _NAMES_IN_REPRODUCTIONS:
        name += "_"
    taken.add(name)
    return name


def _positional_names(source: Callable[..., Any], skipped: int, count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(source).parameters.values())[skipped:]
    except (TypeError, ValueError):
        parameters = []
    named = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return [named[i] if i < len(named) else "x" if count == 1 else f"x{i}" for i in range(count)]


class Arguments:
    """The first step of a leaf's path is the name of its parameter, or of a model's array."""

    def __init__(self, framework: Framework, f: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.framework = framework
        self.leaves: list[Leaf] = []
        self.positional_names = _positional_names(*framework.signature_source(f), len(args))
        self._args = [self._add((name,), value) for name, value in zip(self.positional_names, args)]
        self._kwargs = {name: self._add((name,), value) for name, value in kwargs.items()}
        self.first_parameter = len(self.leaves)
        self._parameters = {
            name: self._add(tuple(name.split(".")), value) for name, value in framework.parameters_of(f).items()
        }
        self.inputs: list[Input] = []
        self.settings: list[Setting] = []
        self._names: set[str] = set()

    def _add(self, path: Path, value: Any) -> Callable[[Sequence[Any]], Any]:
        return flatten(value, self.framework.is_array, self.leaves, path)

    def build(self, values: Sequence[Any]) -> tuple[list[Any], dict[str, Any], dict[str, Any]]:
        """The positional arguments, the keyword arguments and the model's arrays, from a value for each leaf."""
        return (
            [build(values) for build in self._args],
            {name: build(values) for name, build in self._kwargs.items()},
            {name: build(values) for name, build in self._parameters.items()},
        )

    def floating_leaves(self) -> list[int]:
        return [
            i
            for i, leaf in enumerate(self.leaves)
            if self.framework.is_array(leaf.value)
            and self.framework.dtype_of(leaf.value) in FORMATS
            and math.prod(leaf.value.shape) > 0
        ]

    def leaves_to_check(self) -> list[int]:
        """The floating arrays that require gradients, or all if none does. A model's arrays go by their own flags."""
        floating = self.floating_leaves()
        given = [i for i in floating if i < self.first_parameter]
        chosen = [i for i in given if self.framework.requires_grad(self.leaves[i].value)] or given
        return chosen + [i for i in floating[len(given):] if self.framework.is_trainable(self.leaves[i].value)]

    def choose_inputs(self, checked: Iterable[int], hinted: Iterable[int]) -> None:
        checked, hinted = set(checked), set(hinted)
        self.inputs, self._names = [], {setting.name for setting in self.settings}
        for i, leaf in enumerate(self.leaves):
            dtype = self.framework.dtype_of(leaf.value) if self.framework.is_array(leaf.value) else ""
            is_drawn = i in checked or i in hinted
            if dtype.startswith("complex") and dtype in FORMATS:
                parts = ["real", "imag"]
            elif dtype in FORMATS or dtype == "bool" or _INTEGERS.fullmatch(dtype):
                parts = [""]
            elif dtype and is_drawn:
                raise TypeError(f"gradcheck: {self.label_of(i)} is {dtype}, which cannot be varied")
            else:
                continue
            order = self.framework.dim_order_of(leaf.value)
            for part in parts:
                name = identifier_from([*leaf.path, part], self._names)
                self.inputs.append(Input(name, i, part, FORMATS.get(dtype, dtype), i in checked, is_drawn, order))

    def repeats_input(self) -> bool:
        """Whether one array stands twice among those that are checked."""
        arrays = [id(self.leaves[each.leaf].value) for each in self.inputs if each.is_checked and not each.part]
        return len(set(arrays)) < len(arrays)

    def add_setting(self, leaf: int, kind: str, values: Sequence[Any]) -> None:
        self.settings.append(Setting(identifier_from(self.leaves[leaf].path, self._names), leaf, kind, values))

    def label_of(self, leaf: int) -> str:
        return ".".join(map(str, self.leaves[leaf].path))

    def example_of(self, each: Input, carrier: str) -> Values:
        """As the search holds it."""
        value = self.leaves[each.leaf].value
        dtype = carrier if each.is_floating else "bool" if each.dtype == "bool" else "int64"
        return np.array(self.framework.to_numpy(getattr(value, each.part) if each.part else value, dtype), order="C")

    def sizes_given_as_numbers(self) -> list[int]:
        """A kernel that is told a size may trust it, so a dim of that size must not change."""
        numbers = {
            item
            for leaf in self.leaves
            for item in (leaf.value if type(leaf.value) in (tuple, list) else [leaf.value])
            if type(item) is int
        }
        shapes = [tuple(self.leaves[each.leaf].value.shape) for each in self.inputs]
        return sorted({size for shape in shapes for size in shape if size in numbers or math.prod(shape) in numbers})
