"""Each operator's own entry in torch.ops.backplane."""

import functools
import hashlib
import math
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from backplane._native import Operator, Parameter, version

library = torch.library.Library("backplane", "FRAGMENT")

# The key at which a kernel runs before any transform of torch.func. Later, it could not apply an autograd.Function.
BEFORE_TRANSFORMS = "FuncTorchDynamicLayerFrontMode"

# A Scalar keeps an integer exact, and an int[1] takes one int as well as a list of any length.
_SCHEMA_TYPES = {"float": "Scalar", "int[]": "int[1]"}


class Overloads(NamedTuple):
    default: Any
    # PyTorch caches compiled programs on disk by the names of what they call, so this name changes with the plugin.
    for_compiler: Any


def define(op: Operator, run: Callable[..., Any]) -> Overloads:
    """`run` must be made of other operators of torch.library, from which this one gets every rule."""
    name = op.name
    while hasattr(torch.ops.backplane, name):
        name += "_"
    names = (name, f"{name}_{_build_name(op)}")
    run = _with_untyped_defaults(op, run)
    for each in names:
        library.define(each + _schema(op), tags=(torch.Tag.pt2_compliant_tag,))
        library.impl(each, run, "CompositeImplicitAutograd")
        library.impl(each, run, BEFORE_TRANSFORMS)
    return Overloads(*(getattr(torch.ops.backplane, each).default for each in names))


def _with_untyped_defaults(op: Operator, run: Callable[..., Any]) -> Callable[..., Any]:
    """A schema says `int[]|str` as `Any?`, which can have no default but None. So that stands for the true one."""
    defaults = {position: each.default for position, each in enumerate(op.parameters)
                if each.or_string and not each.takes_none}
    if not defaults:
        return run
    return lambda *args: run(*(defaults.get(position) if value is None else value
                               for position, value in enumerate(args)))


def _build_name(op: Operator) -> str:
    # A plugin's file may have been removed since it was loaded.
    changed = os.stat(op.library).st_mtime_ns if os.path.exists(op.library) else time.time_ns()
    return "build_" + hashlib.sha256(repr((version, op.signature, op.library, changed)).encode()).hexdigest()[:12]


def _schema(op: Operator) -> str:
    declared: list[str] = []
    takes_default = True
    for parameter in reversed(op.parameters):
        default = _default_text(parameter) if takes_default else None
        takes_default = default is not None
        declared.insert(0, f"{_schema_type(parameter)} {parameter.name}{f'={default}' if takes_default else ''}")
    results = ", ".join(result.type for result in op.results)
    return f"({', '.join(declared)}) -> {results if len(op.results) == 1 else f'({results})'}"


def _schema_type(parameter: Parameter) -> str:
    if parameter.or_string:
        return "Any?"
    return _SCHEMA_TYPES.get(parameter.type, parameter.type) + ("?" if parameter.takes_none else "")


def _default_text(parameter: Parameter) -> str | None:
    """None unless there is a default that a schema can spell."""
    default: Any = parameter.default
    if not parameter.has_default or (parameter.type.startswith("Tensor") and default is not None):
        return None
    if parameter.or_string:
        return "None" if default is None or not parameter.takes_none else None
    if parameter.takes_none and isinstance(default, list):
        return None
    if any(isinstance(item, float) and not math.isfinite(item)
           for item in (default if isinstance(default, list) else [default])):
        return None
    return None if isinstance(default, str) and not (default.isascii() and default.isprintable()) else repr(default)


class _Parameter(NamedTuple):
    """A Parameter in a form that Dynamo can read."""

    name: str
    type: str
    is_promoted: bool
    has_default: bool
    default: Any


def argument_arranger(op: Operator) -> Callable[[tuple[Any, ...], dict[str, Any]], list[Any]]:
    """A function, which Dynamo can trace, that turns a user's arguments into those of the schema."""
    parameters = [_Parameter(each.name, each.type, each.is_promoted, each.has_default, each.default)
                  for each in op.parameters]
    name, signature = op.name, op.signature

    def arrange(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        later = parameters[len(args):]
        if (len(args) > len(parameters) or any(key not in [each.name for each in later] for key in kwargs)
                or any(each.name not in kwargs and not each.has_default for each in later)):
            raise TypeError(f"{name}: the arguments do not fit {signature}")
        values = [*args, *(kwargs.get(each.name, each.default) for each in later)]
        for each, value in zip(parameters, values):
            # The dispatcher would take its value, and drop its gradient.
            if not each.type.startswith("Tensor") and any(isinstance(item, torch.Tensor) for item in _items(value)):
                raise TypeError(f"{name}: {each.name} is a setting, so it must be a plain Python value, not a tensor")
        values = [[value] if each.type == "float[]" and isinstance(value, (int, float)) else value
                  for each, value in zip(parameters, values)]
        promoted = [item for each, value in zip(parameters, values) if each.is_promoted for item in _items(value)]
        return [torch.full((), value, dtype=_number_dtype(promoted if each.is_promoted else [value]), device="cpu")
                if each.type == "Tensor" and isinstance(value, (bool, int, float)) else value
                for each, value in zip(parameters, values)]

    return arrange


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _number_dtype(values: list[Any]) -> torch.dtype:
    """A schema takes no number for a tensor. This is the dtype that the core would give one among these values."""
    dtypes = [each.dtype for each in values if isinstance(each, torch.Tensor)]
    floating = torch.float32 if dtypes else torch.float64
    dtypes += [torch.bool if isinstance(each, bool) else torch.int64 if isinstance(each, int) else floating
               for each in values if isinstance(each, (bool, int, float))]
    return functools.reduce(torch.promote_types, dtypes)
