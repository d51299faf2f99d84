"""For a function that gets a tensor as an argument, and also reaches it by another way.

That is the usual way to check a model's parameter with PyTorch's own checker: `lambda x, w: model(x)`, with
`model.w` as the example. A copy of `w` would have no effect, so the caller's own tensor holds each call's values while
the call lasts.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from backplane._checker.flat_function import FlatFunction
from backplane._checker.framework import Missing, Pullback, Values
from backplane._checker.in_torch import Loader, TorchDifferentiator


class CapturesDifferentiator(TorchDifferentiator):
    def __init__(self, function: FlatFunction) -> None:
        super().__init__(function)
        leaves = function.arguments.leaves
        self._originals = {i: leaves[each.leaf].value for i, each in enumerate(function.inputs) if each.is_captured}
        self._own_values = {i: original.data for i, original in self._originals.items()}
        self._latest_values: dict[int, torch.Tensor] = {}

    def _hold(self, values: dict[int, torch.Tensor]) -> None:
        for i, value in values.items():
            self._originals[i].data = value

    @contextmanager
    def _restoring(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._hold(self._own_values)

    def _leaves(self, args: Sequence[Any], needs: Sequence[bool] | None, loader: Loader) -> list[Any]:
        leaves = super()._leaves(args, needs, loader)
        self._latest_values = {i: leaves[i].detach().contiguous() for i in self._originals}
        self._hold(self._latest_values)
        return [self._originals.get(i, leaf) for i, leaf in enumerate(leaves)]

    def _with_latest_values(self, outputs: list[Values], pullback: Pullback) -> tuple[list[Values], Pullback]:
        """A graph saves the tensor itself, so its backward needs the values of its own forward in there."""
        values = self._latest_values

        def holding(upstream: Sequence[Values | None]) -> list[Values | None]:
            with self._restoring():
                self._hold(values)
                return pullback(upstream)

        return outputs, holding

    def result_at(self, args: Sequence[Any], needs: Sequence[bool]) -> Any:
        with self._restoring():
            return super().result_at(args, needs)

    def evaluate(self, args: Sequence[Any]) -> list[Values]:
        with self._restoring():
            return super().evaluate(args)

    def record(self, args: Sequence[Any], needs: Sequence[bool]) -> tuple[list[Values], Pullback]:
        with self._restoring():
            return self._with_latest_values(*super().record(args, needs))

    def record_gradient(
        self, args: Sequence[Any], upstream: Sequence[Values], wanted: Sequence[int]
    ) -> tuple[list[Values], Pullback]:
        with self._restoring():
            return self._with_latest_values(*super().record_gradient(args, upstream, wanted))

    def require_differentiable_backward(self, args: Sequence[Any], needs: Sequence[bool]) -> None:
        with self._restoring():
            super().require_differentiable_backward(args, needs)

    def jvp(self, args: Sequence[Any], tangents: Sequence[Values | None]) -> list[Values]:
        raise Missing("a tensor that it captures can have no tangent")
