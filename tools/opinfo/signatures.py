"""Gives names to the arguments of a sample, by PyTorch's signatures, and writes them in ours."""

import inspect
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.testing._internal.opinfo.core import OpInfo, SampleInput

#: An operator or a parameter, as `backplane list --json` prints it.
Description = dict[str, Any]
Arguments = dict[str, Any]

DTYPES = ("float64", "float32", "int64", "bool", "complex128", "complex64")
_REQUIRED = inspect.Parameter.empty


class Unwritable(Exception):
    """Our signature cannot state the sample."""


@dataclass
class Call:
    """A sample under one of PyTorch's signatures."""

    #: Every parameter, in order.
    defaults: dict[str, Any]
    given: Arguments


def dtype_name(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _signatures(info: OpInfo) -> Iterator[tuple[dict[str, Any], int]]:
    """The defaults of each, and how many parameters may be given by position. Built-in functions have only ATen's."""
    name = info.name.removeprefix("nn.functional.")
    # The max poolings hide their signatures behind a choice between two functions.
    for function in info.op, *(getattr(F, each, None) for each in (name, f"{name}_with_indices") if name != info.name):
        if inspect.isfunction(function):
            kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
            named = {name: p.default for name, p in inspect.signature(function).parameters.items() if p.kind is kind}
            yield named, len(named)
    if name == "nonzero":  # as_tuple exists only in Python
        yield {"input": _REQUIRED, "as_tuple": False}, 1
    names = dict.fromkeys(f"aten::{each}".replace(".", "_") for each in (name, info.aten_name))
    for schema in itertools.chain.from_iterable(map(torch._C._jit_get_schemas_for_operator, names)):
        if not schema.is_mutable:
            defaults = {p.name: p.default_value if p.has_default_value() else _REQUIRED for p in schema.arguments}
            yield defaults, sum(not p.kwarg_only for p in schema.arguments)


def calls_of(info: OpInfo, sample: SampleInput) -> Iterator[Call]:
    """The sample under each signature that has room for it."""
    values = [sample.input, *sample.args]
    for defaults, positions in _signatures(info):
        given = dict(zip(defaults, values))
        if len(values) <= positions and sample.kwargs.keys() <= defaults.keys() - given.keys():
            yield Call(dict(defaults), given | sample.kwargs)


def _as_tensor(value: Any, parameter: Description, dtype: torch.dtype) -> Tensor:
    if isinstance(value, list | tuple) and all(type(each) is int for each in value):
        return torch.tensor(value, dtype=torch.int64)
    if isinstance(value, int) and "int64" in parameter.get("dtypes", ()):
        return torch.tensor(value)
    if isinstance(value, int | float | complex):
        # As in C++, a number takes the dtype of the tensor beside it if it is of that kind.
        return torch.tensor(value, dtype=torch.result_type(torch.empty(1, dtype=dtype), value))
    if not isinstance(value, Tensor) or value.layout is not torch.strided:
        raise Unwritable(f"{parameter['name']} is no dense tensor")
    if value.dtype in (torch.int32, torch.uint8) and "int64" in parameter.get("dtypes", ()):
        return value.long()
    if dtype_name(value) not in DTYPES:
        raise Unwritable(f"{parameter['name']} is {dtype_name(value)}")
    return value


def _as_setting(value: Any, kind: str, name: str) -> Any:
    if isinstance(value, list | tuple) and len(value) == 1:
        value = value[0]
    if isinstance(value, Tensor) and value.ndim == 0:
        value = value.item()
    if type(value) not in {"float": (float, int), "int": (int,), "bool": (bool,), "str": (str,)}[kind]:
        raise Unwritable(f"{name} takes {kind}, not {type(value).__name__}")
    return value


def _converted(value: Any, parameter: Description, op: Description, dtype: torch.dtype) -> Any:
    name, kind = parameter["name"], parameter["type"].split("|")[0]
    if value is None and parameter["optional"] or isinstance(value, str) and f"|str {name}" in op["signature"]:
        return value
    items = list(value) if isinstance(value, list | tuple) else [value]
    if kind == "Tensor[]":
        return [_as_tensor(each, parameter, dtype) for each in items]
    if kind == "Tensor":
        return _as_tensor(value, parameter, dtype)
    if kind.endswith("[]"):
        return [_as_setting(each, kind.removesuffix("[]"), name) for each in items]
    return _as_setting(value, kind, name)


def _is_default(value: Any, default: Any) -> bool:
    """A list of equal numbers is the same as one of them."""

    def distinct(setting: Any) -> set[Any]:
        return set(setting) if isinstance(setting, list | tuple) else {setting}

    return not isinstance(value, Tensor) and distinct(value) == distinct(default)


def in_our_signature(call: Call, op: Description, dtype: torch.dtype) -> Arguments:
    """Parameters are paired by name, and those that are left over in order, so that `input` and `other` are a and b."""
    ours: Mapping[str, Description] = {parameter["name"]: parameter for parameter in op["parameters"]}
    renamed = dict(zip((n for n in call.defaults if n not in ours), (n for n in ours if n not in call.defaults)))
    args = {}
    for their_name, default in call.defaults.items():
        name = renamed.get(their_name, their_name)
        value = call.given.get(their_name, default)
        if name not in ours:
            if their_name in call.given and not _is_default(value, default):
                raise Unwritable(f"no parameter {name}")
        elif name != their_name and "default" in ours[name] and _is_default(value, default):
            continue
        # What a sample leaves out we leave out too, which compares the defaults.
        elif value is not _REQUIRED and ("default" not in ours[name] or call.given.get(their_name) is not None):
            args[name] = _converted(value, ours[name], op, dtype)
    for name, parameter in ours.items():
        if name not in args and "default" not in parameter:
            raise Unwritable(f"{name} is required")
    return args
