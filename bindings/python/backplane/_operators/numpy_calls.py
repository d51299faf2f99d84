"""Operators on NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from backplane import _native
from backplane._native import Operator
from backplane._operators import calls, trials

_DTYPES = frozenset(np.dtype(name) for name in ("bool", "int64", "float32", "float64", "complex64", "complex128"))


def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Runs an operator on NumPy arrays, without copying them.

    It returns an array, a tuple or a list, as the signature says. A result that is a view of an input is read-only.
    """
    op = Operator(name)
    bound, inputs = _native.bind_arguments(op, args, kwargs)
    return calls.result_packer(op)(bound.run_to_numpy([_as_array(op, each) for each in inputs], None, True))


def trial_run(name: str, /, *args: Any, **kwargs: Any) -> None:
    """Learns from these NumPy arrays the shapes that an operator returns, for `jax.jit` and `torch.compile`.

    Only an operator without a shape rule that refuses made-up values needs this. What is learnt holds for calls with
    the same shapes, dtypes and settings.
    """
    op = Operator(name)
    bound, inputs = _native.bind_arguments(op, args, kwargs)
    trials.learn_from(bound, [_as_array(op, each) for each in inputs])


def manual_seed(seed: int) -> None:
    """Restarts the stream from which operators draw random numbers in `call`."""
    _native.seed_default_stream(seed)


def _as_array(op: Operator, value: Any) -> NDArray[Any]:
    array = np.asarray(value)
    if array.dtype not in _DTYPES:
        _native.require_dtype(op, str(array.dtype))
    return array if array.flags.aligned else array.copy()
