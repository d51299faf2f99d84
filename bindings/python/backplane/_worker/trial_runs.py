"""Tries in each framework whether a function takes some arguments."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from backplane._checker.flat_function import flatten_result
from backplane._checker.framework import Values


class TrialRuns(ABC):
    title: str
    #: An example of an array, as source.
    source: str

    def __init__(self, f: Any, vjp: Any) -> None:
        self._f, self._vjp = f, vjp

    def likely_shapes(self) -> list[tuple[int, ...]]:
        return []

    @abstractmethod
    def kinds_of_array(self) -> list[str]:
        """Such as "float64" or "float32 on cuda", the best for a check first."""

    @abstractmethod
    def array(self, values: Values, kind: str) -> Any: ...

    @abstractmethod
    def forward(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Callable[[], object]:
        """Raises unless the results are finite, and returns a run of the backward."""


def _arrays_in(result: Any, kind: Any, is_finite: Callable[[Any], Any]) -> list[Any]:
    arrays = [leaf.value for leaf in flatten_result(result)[0] if isinstance(leaf.value, kind)]
    if not arrays:
        raise TypeError(f"it returns {type(result).__name__}, with no array of the framework")
    if not all(is_finite(each).all() for each in arrays):
        raise ValueError("its result is not finite")
    return arrays


class TorchRuns(TrialRuns):
    title = "PyTorch"
    source = "torch.rand(3, 4)"

    def _parameters(self) -> list[Any]:
        import torch

        is_module = isinstance(self._f, torch.nn.Module)
        return [each for each in self._f.parameters() if each.is_floating_point()] if is_module else []

    def likely_shapes(self) -> list[tuple[int, ...]]:
        """A layer's first weight tells its number of features or channels."""
        sizes = [each.shape[min(1, each.ndim - 1)] for each in self._parameters() if each.ndim > 0]
        return [shape for n in sizes[:1] for shape in [(3, n), (2, n, 6, 6), (2, n, 6), (2, 3, n)]]

    def kinds_of_array(self) -> list[str]:
        import torch

        for first in self._parameters():
            return [str(first.dtype).removeprefix("torch.") + ("" if first.is_cpu else f" on {first.device}")]
        return ["float64", "float32", *["float32 on cuda"] * torch.cuda.is_available()]

    def array(self, values: Values, kind: str) -> Any:
        import torch

        dtype, _, device = kind.partition(" on ")
        return torch.tensor(values, dtype=getattr(torch, dtype), device=device or "cpu")

    def forward(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Callable[[], object]:
        import torch

        leaves = [each.clone().requires_grad_() if torch.is_tensor(each) else each for each in args]
        # Copies again, which it may change in place.
        result = self._f(*(each.clone() if torch.is_tensor(each) else each for each in leaves), **kwargs)
        outputs = [each for each in _arrays_in(result, torch.Tensor, torch.isfinite) if each.requires_grad]
        inputs = list(filter(torch.is_tensor, leaves))
        return lambda: (
            outputs and torch.autograd.grad(outputs, inputs, list(map(torch.ones_like, outputs)), allow_unused=True)
        )


class JaxRuns(TrialRuns):
    title = "JAX"
    source = "jnp.ones((3, 4))"

    def kinds_of_array(self) -> list[str]:
        import jax

        return list(dict.fromkeys([str(jax.dtypes.canonicalize_dtype(np.float64)), "float32"]))

    def array(self, values: Values, kind: str) -> Any:
        import jax

        return jax.numpy.asarray(values, kind)

    def forward(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Callable[[], object]:
        import jax

        _arrays_in(self._f(*args, **kwargs), jax.Array, np.isfinite)
        arrays = {i: each for i, each in enumerate(args) if isinstance(each, jax.Array)}

        def total(varied: dict[int, Any]) -> Any:
            result = self._f(*(varied.get(i, each) for i, each in enumerate(args)), **kwargs)
            return sum(jax.numpy.sum(each).real * 1.0 for each in jax.tree.leaves(result))

        return lambda: jax.grad(total)(arrays)


class NumPyRuns(TrialRuns):
    title = "NumPy"
    source = "np.random.rand(3, 4)"

    def kinds_of_array(self) -> list[str]:
        return ["float64"]

    def array(self, values: Values, kind: str) -> Any:
        return np.asarray(values, kind)

    def forward(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Callable[[], object]:
        def copies() -> list[Any]:
            return [each.copy() if isinstance(each, np.ndarray) else each for each in args]

        with np.errstate(all="ignore"):
            result = self._f(*copies(), **kwargs)
        _arrays_in(result, (np.ndarray, np.inexact, float), np.isfinite)

        def backward() -> None:
            returned = self._vjp(result, *copies(), **kwargs)
            gradients = returned if isinstance(returned, (tuple, list)) else [returned]
            arrays = [each for each in args if isinstance(each, np.ndarray)]
            for given, gradient in zip(args if len(gradients) == len(args) else arrays, gradients):
                if gradient is not None and np.shape(gradient) != np.shape(given):
                    raise ValueError("a gradient lacks the shape of its input")

        return backward


TRIAL_RUNS: dict[str, type[TrialRuns]] = {"torch": TorchRuns, "jax": JaxRuns, "numpy": NumPyRuns}
