"""A function's derivatives as the operators that the C++ search calls."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from backplane import _native
from backplane._checker.failures import DerivativeErrors, refusal
from backplane._checker.framework import Differentiator, Pullback, Values
from backplane._checker.random_streams import RandomStreams

Answer = tuple[list[Values], Pullback | None]

#: More outputs than this are a list, whose items have no names.
_MAX_NAMED_OUTPUTS = 16
_DENSE_NOTE = "It refuses arrays that are not contiguous, so it got contiguous ones."


def _contiguous(args: Sequence[Any]) -> list[Any]:
    return [np.asarray(each, order="C") if isinstance(each, np.ndarray) else each for each in args]


def pullback_by_forward_mode(differentiator: Differentiator, args: Sequence[Any], needs: Sequence[bool]) -> Pullback:
    """For a function that has only forward mode: one call for each input element gives the whole Jacobian."""
    columns: dict[int, list[list[Values]]] = {}

    def columns_for(position: int) -> list[list[Values]]:
        if position not in columns:
            array = args[position]
            units = (np.eye(1, array.size, j, array.dtype).reshape(array.shape) for j in range(array.size))
            columns[position] = [
                differentiator.jvp(args, [unit if i == position else None for i in range(len(needs))]) for unit in units
            ]
        return columns[position]

    def pullback(upstream: Sequence[Values | None]) -> list[Values | None]:
        def product(column: list[Values]) -> float:
            # A NaN in one row must not be blamed on the others.
            return float(
                sum(
                    np.sum(given * slopes, where=given != 0)
                    for given, slopes in zip(upstream, column)
                    if given is not None
                )
            )

        return [
            np.array([product(column) for column in columns_for(i)], args[i].dtype).reshape(args[i].shape)
            if need
            else None
            for i, need in enumerate(needs)
        ]

    return pullback


class Operators:
    def __init__(
        self, name: str, differentiator: Differentiator, streams: RandomStreams, errors: DerivativeErrors
    ) -> None:
        self._errors = errors
        self._name = name
        self._differentiator = differentiator
        self._function = differentiator.function
        self._streams = streams

    def _signature(self, results: str, *more: str) -> str:
        types = {
            each.name: "Tensor" if each.is_floating else "Tensor<bool>" if each.dtype == "bool" else "Tensor<int64>"
            for each in self._function.inputs
        }
        types |= {setting.name: setting.kind for setting in self._function.arguments.settings}
        return f"{self._name}({', '.join([*(f'{kind} {name}' for name, kind in types.items()), *more])}) -> {results}"

    def function(self, *, second_order: bool) -> _native.CallbackOperator:
        carrier, names = self._function.carrier, [output.name for output in self._function.outputs]
        results = "Tensor" if names == ["output"] else f"({', '.join('Tensor ' + name for name in names)})"
        gradient = self._signature("Tensor[]", "Tensor[] _upstream", "int[] _wanted")
        return _native.CallbackOperator(
            self._signature(results if len(names) <= _MAX_NAMED_OUTPUTS else "Tensor[]"),
            carrier,
            self._forward,
            _native.CallbackOperator(gradient, carrier, self._gradient) if second_order else None,
        )

    def jvp(self) -> _native.CallbackOperator:
        return _native.CallbackOperator(
            self._signature("Tensor[]", "Tensor[] _tangents"), self._function.carrier, self._jvp
        )

    def reference(self, differentiator: Differentiator) -> _native.CallbackOperator:
        def forward(args: list[Any], needs: None, seed: int) -> Answer:
            self._streams.pin(seed)
            try:
                with self._function.framework.in_float64():
                    return differentiator.evaluate(args), None
            except Exception as error:
                raise refusal(error) from None

        return _native.CallbackOperator(self._signature("Tensor[]"), "float64", forward)

    def _forward(self, args: list[Any], needs: list[bool] | None, seed: int) -> Answer:
        self._streams.pin(seed)
        try:
            if needs is None:
                return self._differentiator.evaluate(args), None
            if not self._function.has_reverse_mode:
                outputs = self._differentiator.evaluate(args)
                pullback = pullback_by_forward_mode(self._differentiator, args, needs)
            else:
                outputs, pullback = self._record(args, needs, seed)
        except Exception as error:
            raise refusal(error) from None
        # Without a graph to keep a random draw in, a backward has to make it again.
        redraws = not self._function.has_reverse_mode or not self._function.framework.has_autodiff
        return outputs, self._guarded(pullback, seed if redraws else None, is_optional=False)

    def _record(self, args: list[Any], needs: list[bool], seed: int) -> tuple[list[Values], Pullback]:
        try:
            # A random mask is drawn in the order of memory, so a view would get another one.
            return self._differentiator.record(_contiguous(args) if self._streams.used else args, needs)
        except Exception:
            dense = _contiguous(args)
            if all(a is b for a, b in zip(args, dense)):
                raise
        # To refuse a view is no fault.
        self._streams.pin(seed)
        answer = self._differentiator.record(dense, needs)
        if _DENSE_NOTE not in self._function.notes:
            self._function.notes.append(_DENSE_NOTE)
        return answer

    def _guarded(self, pullback: Pullback, seed: int | None, *, is_optional: bool) -> Pullback:
        def guarded(upstream: Sequence[Values | None]) -> list[Values | None]:
            if seed is not None:
                self._streams.pin(seed)
            return self._derivative(lambda: pullback(upstream), is_optional=is_optional)  # type: ignore[no-any-return]

        return guarded

    def _derivative(self, call: Callable[[], Any], *, is_optional: bool) -> Any:
        try:
            return call()
        except Exception as error:
            raise self._errors.failure(error, is_optional=is_optional) from None

    def _gradient(self, args: list[Any], needs: list[bool] | None, seed: int) -> Answer:
        self._streams.pin(seed)
        gradients, pullback = self._derivative(
            lambda: self._differentiator.record_gradient(args[:-2], *args[-2:]), is_optional=True
        )
        return gradients, self._guarded(pullback, None, is_optional=True)

    def _jvp(self, args: list[Any], needs: None, seed: int) -> Answer:
        self._streams.pin(seed)
        tangents = [tangent if tangent.any() else None for tangent in args[-1]]
        return self._derivative(lambda: self._differentiator.jvp(args[:-1], tangents), is_optional=True), None
