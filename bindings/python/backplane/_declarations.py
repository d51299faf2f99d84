"""The examples and options with which the command `gradcheck` checks a function."""

import dataclasses
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from backplane._checker.options import Options

T = TypeVar("T", bound=Callable[..., Any])

_OPTIONS = {field.name for field in dataclasses.fields(Options)}


@dataclasses.dataclass(frozen=True, eq=False)
class Declaration:
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    make: Callable[[], Any] | None = None
    options: Options = Options()
    #: The name of the module that has the line.
    module: str = ""


#: Each with its function, in order. They are kept apart from the functions, since not every one takes an attribute.
declared: list[tuple[Any, Declaration]] = []


def examples(
    *args: Any, make: Callable[[], Any] | None = None, kwargs: Mapping[str, Any] | None = None, **keywords: Any
) -> Callable[[T], T]:
    """A decorator that tells the command `gradcheck` how to check a function, and leaves the function as it is.

    It takes what `backplane.gradcheck` takes after the function, but for `seed`, `effort` and `strict`, which are the
    command's. It also suits a `torch.autograd.Function` or an `nn.Module`. Each use is a check of its own.

    Args:
        make: Returns the positional examples, as a tuple or as the only one. It is called only for a check.
        kwargs: Keyword arguments for the function. Those not named like an option may also be given directly.
    """
    if len(args) == 1 and not keywords and not kwargs and (inspect.isroutine(args[0]) or inspect.isclass(args[0])):
        raise TypeError(
            "examples: write @backplane.examples(x, ...) with arrays, or with make=a_function_that_returns_them"
        )
    if make is not None and (args or not callable(make)):
        raise TypeError("examples: `make` must be a function that returns the positional examples, in their place")
    for name in keywords.keys() & {"seed", "effort", "strict"}:
        raise TypeError(f"examples: the command's --{name} sets `{name}`. For the function's own, use kwargs={{...}}")
    options = Options(**{name: value for name, value in keywords.items() if name in _OPTIONS and value is not None})
    options.native()
    own = {name: value for name, value in keywords.items() if name not in _OPTIONS}
    module = sys._getframe(1).f_globals.get("__name__", "")
    declaration = Declaration(args, {**(kwargs or {}), **own}, make, options, module)

    def declare(f: T) -> T:
        if not callable(f):
            raise TypeError(f"examples: it is for a function, but got {type(f).__name__}")
        declared.append((f, declaration))
        return f

    return declare
