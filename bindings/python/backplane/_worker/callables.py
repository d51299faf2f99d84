"""The kinds of thing that a target may name. Nothing here imports a framework."""

import inspect
import sys
from collections.abc import Callable
from typing import Any


def is_function_class(thing: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, type) and issubclass(thing, torch.autograd.Function)


def is_module_class(thing: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, type) and issubclass(thing, torch.nn.Module)


def has_custom_rule(thing: Any) -> bool:
    jax = sys.modules.get("jax")
    return is_function_class(thing) or (jax is not None and isinstance(thing, (jax.custom_vjp, jax.custom_jvp)))


def without_apply(thing: Any) -> Any:
    """A Function's `apply` stands for the class."""
    is_apply = (
        inspect.isroutine(thing) and thing.__name__ == "apply" and is_function_class(getattr(thing, "__self__", None))
    )
    return thing.__self__ if is_apply else thing


def layers_of(thing: Any) -> list[Any]:
    """It, and then what it wraps. The examples of any of these are its own."""
    layers = [without_apply(thing)]
    while callable(inner := inspect.getattr_static(layers[-1], "__wrapped__", None)):
        if any(inner is each for each in layers):
            break
        layers.append(without_apply(inner))
    return [*layers, type(thing)] if is_module_class(type(thing)) else layers


def function_of(thing: Any) -> Callable[..., Any]:
    """What is called."""
    function: Callable[..., Any] = (
        thing.apply if is_function_class(thing) else thing() if is_module_class(thing) else thing
    )
    return function


def parameters_of(thing: Any) -> list[inspect.Parameter] | None:
    """None if they are not known, as for a function in C."""
    source, skipped = thing, 0
    if is_module_class(thing):
        source, skipped = thing.forward, 1
    elif is_function_class(thing) or is_module_class(type(thing)):
        from backplane._checker.in_torch import Torch

        source, skipped = Torch().signature_source(function_of(thing))
    try:
        return list(inspect.signature(source).parameters.values())[skipped:]
    except (TypeError, ValueError):
        return None
