"""Functions of NumPy arrays, whose gradients come from a vector-Jacobian product that the caller gives."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from backplane._checker.flat_function import FlatFunction, flatten_result
from backplane._checker.framework import Differentiator, Framework, Pullback, Values
from backplane._checker.trees import Path, node_of


def _item_at(tree: Any, path: Path) -> Any:
    for key in path:
        if tree is None:
            break
        node = node_of(tree)
        if node is None or (key not in node.keys and not isinstance(key, int)):
            raise TypeError(f"vjp must nest its gradients as the arguments are nested, but {key!r} is missing")
        tree = node.items[node.keys.index(key) if key in node.keys else key]
    return tree


class NumPyDifferentiator(Differentiator):
    def __init__(self, function: FlatFunction, vjp: Callable[..., Any]) -> None:
        super().__init__(function)
        self._vjp = vjp
        #: Where each parameter's gradient stands in what `vjp` returns, as source.
        self._places: dict[str, str] = {}

    def _load(self, args: Sequence[Any]) -> list[Any]:
        count = len(self.function.inputs)
        return [np.asarray(array, self.function.dtype_for(i)) for i, array in enumerate(args[:count])] + list(
            args[count:]
        )

    def _copies(self, outputs: Sequence[Any]) -> list[Values]:
        return [np.array(output, self.function.carrier) for output in outputs]

    def result_at(self, args: Sequence[Any], needs: Sequence[bool]) -> Any:
        return self.function.result_at(self._load(args))

    def evaluate(self, args: Sequence[Any]) -> list[Values]:
        return self._copies(self.function(self._load(args)))

    def record(self, args: Sequence[Any], needs: Sequence[bool]) -> tuple[list[Values], Pullback]:
        function = self.function
        positional, keywords, _ = function.arguments.build(function.leaf_values(self._load(args)))
        result = function.f(*positional, **keywords)
        outputs = self._copies(function.outputs_in(result))
        leaves, build = flatten_result(result)

        def pullback(upstream: Sequence[Values | None]) -> list[Values | None]:
            nested: list[Any] = [None] * len(leaves)
            for output, value, given in zip(function.outputs, outputs, upstream):
                array = np.asarray(np.zeros_like(value) if given is None else given, output.dtype)
                nested[output.leaf] = nested[output.leaf] + 1j * array if output.part == "imag" else array
            gradients = self._by_parameter(self._vjp(build(nested), *positional, **keywords))
            return [self._gradient_of(i, gradients) if need else None for i, need in enumerate(needs)]

        return outputs, pullback

    def _by_parameter(self, returned: Any) -> dict[str, Any]:
        """vjp may give a gradient for each argument, or only for those with floating arrays."""
        arguments = self.function.arguments
        floating = list(dict.fromkeys(arguments.leaves[i].path[0] for i in arguments.floating_leaves()))
        is_nested = any(len(leaf.path) > 1 for leaf in arguments.leaves if leaf.path[0] in floating)
        is_bare = not isinstance(returned, (tuple, list)) or (
            len(floating) == 1 and is_nested and not self._is_one_for_each(returned, floating[0])
        )
        returned = [returned] if is_bare else returned
        everything = list(dict.fromkeys(leaf.path[0] for leaf in arguments.leaves))
        for names in (floating, arguments.positional_names, everything):
            if len(returned) == len(names) and set(floating) <= set(names):
                self._places = {name: "" if is_bare else f"[{i}]" for i, name in enumerate(names)}
                return dict(zip(names, returned))
        raise TypeError(f"vjp returns {len(returned)} gradients, but must return one for each of {', '.join(floating)}")

    def _is_one_for_each(self, returned: Sequence[Any], nested: str) -> bool:
        """Whether the gradients of the only floating argument, a nested one, stand in a list of all gradients."""
        names = self.function.arguments.positional_names
        position = names.index(nested) if len(returned) == len(names) and nested in names else 0
        return len(returned) in (1, len(names)) and node_of(returned[position]) is not None

    def _gradient_of(self, position: int, gradients: dict[str, Any]) -> Values | None:
        each = self.function.inputs[position]
        path, _, access = self.function.arguments.leaves[each.leaf]
        self.function.gradient_access[position] = (
            self._places[path[0]] + access + (f".{each.part}" if each.part else "")
        )
        gradient = _item_at(gradients[path[0]], path[1:])
        if gradient is None:
            return None
        return np.array(getattr(np.asarray(gradient), each.part) if each.part else gradient, self.function.carrier)


class NumPy(Framework):
    name = "numpy"
    has_autodiff = False

    def __init__(self, vjp: Callable[..., Any]) -> None:
        self.vjp = vjp

    def is_array(self, value: Any) -> bool:
        return isinstance(value, np.ndarray)

    def differentiator(self, function: FlatFunction) -> Differentiator:
        return NumPyDifferentiator(function, self.vjp)
