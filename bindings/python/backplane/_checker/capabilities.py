"""Finds out at the example which derivatives a function has."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from backplane._checker.failures import error_of, summary_of
from backplane._checker.framework import Differentiator, Missing, Values


def _reason(error: Exception | None) -> str | None:
    return None if error is None else str(error) if isinstance(error, Missing) else summary_of(error)


def _weights_like(arrays: Sequence[Values]) -> list[Values]:
    return [np.random.default_rng(1).uniform(0.5, 1.5, array.shape).astype(array.dtype) for array in arrays]


class Capabilities:
    """`example` gives fresh arguments each time, since a faulty function may write to them."""

    def __init__(self, differentiator: Differentiator, example: Callable[[], list[Any]]) -> None:
        self._differentiator = differentiator
        self._example = example
        self._needs = [each.is_checked for each in differentiator.function.inputs]

    def _gradients(self, needs: Sequence[bool]) -> list[Values | None]:
        outputs, pullback = self._differentiator.record(self._example(), needs)
        return pullback(_weights_like(outputs))

    def reverse_mode_error(self) -> Exception | None:
        return error_of(lambda: self.gradients)

    @functools.cached_property
    def gradients(self) -> list[Values | None]:
        return self._gradients(self._needs)

    def leaves_without_gradient(self) -> dict[int, str]:
        """Those whose derivative the framework says is not implemented, with its words."""
        inputs = self._differentiator.function.inputs
        errors = {
            leaf: error_of(lambda: self._gradients([each.leaf == leaf for each in inputs]))
            for leaf in {each.leaf for each in inputs if each.is_checked}
        }
        return {leaf: summary_of(error) for leaf, error in errors.items() if isinstance(error, NotImplementedError)}

    def why_no_second_order(self) -> str | None:
        def attempt() -> None:
            self._differentiator.require_differentiable_backward(self._example(), self._needs)
            upstream = _weights_like(self._differentiator.evaluate(self._example()))
            wanted = [i for i, need in enumerate(self._needs) if need]
            gradients, pullback = self._differentiator.record_gradient(self._example(), upstream, wanted)
            pullback(_weights_like(gradients))

        return _reason(error_of(attempt))

    def why_no_forward_mode(self, *, has_reverse_mode: bool) -> str | None:
        def attempt() -> None:
            args = self._example()
            tangents = _weights_like(args[: len(self._needs)])
            self._differentiator.jvp(args, [each if need else None for each, need in zip(tangents, self._needs)])
            if has_reverse_mode and self._differentiator.lacked_tangents:
                if any(each is not None and each.any() for each in self.gradients):
                    raise Missing("its results come without tangents")

        error = error_of(attempt)
        return None if error is not None and self._differentiator.is_fault_of_jvp(error) else _reason(error)
