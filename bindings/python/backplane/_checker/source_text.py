"""A failing call as Python source."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from backplane._checker.flat_function import FlatFunction, Output

ALIASES = {"torch": "torch", "jax": "jnp", "numpy": "np"}


class Source(str):
    """Stands in a container, whose repr is then source too."""

    def __repr__(self) -> str:
        return str(self)


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return f'float("{value}")' if isinstance(value, float) and not np.isfinite(value) else repr(value)


def index_text(shape: Sequence[int], element: int) -> str:
    return f"[{', '.join(map(str, np.unravel_index(element, shape)))}]" if len(shape) > 0 else ""


def _places_in_frameworks(function: Any) -> list[tuple[str, str]]:
    """The public modules that offer it, each with its name there, shortest first. A private one defines it."""
    places = [
        (source, name)
        for source, module in list(sys.modules.items())
        if source.partition(".")[0] in ("torch", "jax") and "._" not in source
        for name, value in getattr(module, "__dict__", {}).items()
        if value is function and not name.startswith("_")
    ]
    own_name = getattr(function, "__name__", "")
    return sorted(places, key=lambda place: (not own_name.endswith(place[1]), place[0].count("."), place))


def callable_text(f: Any, otherwise: str) -> tuple[str, str]:
    """A line that gets the function, and its name after that."""
    owner = getattr(f, "__self__", None)
    found, suffix = (owner, "." + f.__name__) if isinstance(owner, type) else (f, "")
    name, module = getattr(found, "__name__", ""), getattr(found, "__module__", None) or ""
    places = _places_in_frameworks(found)
    if module != "__main__" and getattr(sys.modules.get(module), name, None) is found:
        places.append((module, name))
    if places:
        return f"import {places[0][0]}", ".".join(places[0]) + suffix
    text = name + suffix if name.isidentifier() and (suffix or module == "__main__") else otherwise
    return f"# {text} is the {'function' if otherwise == 'f' else otherwise} that was given to the check.", text


class CallText:
    def __init__(self, function: FlatFunction, values: Mapping[str, Any]) -> None:
        self._function = function
        self._values = values
        self.framework = function.framework.name
        self.alias = ALIASES[self.framework]

    def imports(self) -> list[str]:
        if self.framework != "jax":
            return ["import torch" if self.framework == "torch" else "import numpy as np"]
        needs_x64 = any(each.dtype in ("float64", "int64") for each in self._function.inputs)
        return ["import jax", "import jax.numpy as jnp", *['jax.config.update("jax_enable_x64", True)'] * needs_x64]

    def array(self, values: Any, dtype: str, like: Any = None) -> str:
        values = np.asarray(values)
        if dtype == "float32":
            # The fewest digits that give the same float32.
            values = values.astype(np.float32).astype(str).astype(np.float64)
        data = _literal(values.tolist()) if values.size > 0 else "[]"
        device = (
            f', device="{like.device}"' if self.framework == "torch" and like is not None and not like.is_cpu else ""
        )
        maker = "tensor" if self.framework == "torch" else "array"
        text = f"{self.alias}.{maker}({data}, dtype={self.alias}.{dtype}{device})"
        return text if values.size > 0 else f"{text}.reshape({values.shape})"

    def definitions(self) -> list[str]:
        leaves = self._function.arguments.leaves
        lines = []
        for each in self._function.inputs:
            text = self.array(self._values[each.name], each.dtype, leaves[each.leaf].value)
            if len(each.dim_order) == np.ndim(self._values[each.name]) > 0:
                text += f".permute{each.dim_order}.contiguous().permute({np.argsort(each.dim_order).tolist()})"
            remark = "  # the function also captures this: give that tensor the same values and steps"
            lines.append(f"{each.name} = {text}{remark * each.is_captured}")
        return lines

    def widened(self, name: str) -> str:
        return f"{name}.double()" if self.framework == "torch" else f"{name}.astype({self.alias}.float64)"

    def complex(self, real: str, imaginary: str) -> Source:
        return Source(
            f"torch.complex({real}, {imaginary})" if self.framework == "torch" else f"{real} + 1j * {imaginary}"
        )

    def call(self, name: str, *, in_float64: bool = False, first: str | None = None) -> str:
        arguments = self._function.arguments
        leaves = [leaf.value for leaf in arguments.leaves]
        written = self._function.written_leaves if self.framework == "torch" else []
        for each in arguments.inputs:
            text = self.widened(each.name) if in_float64 and each.is_floating else each.name
            text += ".clone()" * (each.name in self._function.cloned_inputs or each.leaf in written)
            leaves[each.leaf] = self.complex(leaves[each.leaf], text) if each.part == "imag" else Source(text)
        for setting in arguments.settings:
            leaves[setting.leaf] = self._values.get(setting.name)
        for i, leaf in enumerate(leaves):
            if isinstance(leaf, float):
                leaves[i] = Source(_literal(leaf))
            elif self.framework == "jax" and str(getattr(leaf, "dtype", "")).startswith("key"):
                data = sys.modules["jax"].random.key_data(leaf)
                leaves[i] = Source(f"jax.random.wrap_key_data({self.array(data, 'uint32')})")
        args, kwargs, parameters = arguments.build(leaves)
        if parameters and self.framework == "jax":
            swap = f"lambda a, new=iter({list(parameters.values())}): next(new) if isinstance(a, jax.Array) else a"
            name = f"jax.tree.map({swap}, {name})"
        elif parameters:
            return (
                f"torch.func.functional_call({name}, {parameters!r}, {tuple(args)!r}{f', {kwargs!r}' * bool(kwargs)})"
            )
        items = [*filter(None, [first]), *map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())]
        return f"{name}({', '.join(items)})"

    def access(self, output: Output) -> str:
        return self._function.result_leaves[output.leaf].access + (f".{output.part}" if output.part else "")

    def nested_like_result(self, upstream: Sequence[str]) -> str:
        leaves: list[Any] = [None] * len(self._function.result_leaves)
        for output, text in zip(self._function.outputs, upstream):
            leaves[output.leaf] = self.complex(leaves[output.leaf], text) if output.part == "imag" else Source(text)
        return repr(self._function.build_result(leaves))
