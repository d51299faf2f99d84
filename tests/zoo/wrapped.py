"""A zoo's operators as functions of NumPy, PyTorch and JAX. Needs all three, and `cc`.

An operator works on the framework's own memory, so a checker can see it change an input. Outputs
and gradients start as NaN, which favours the checkers: what is left unwritten always shows. They
have spare room at the end, so that an overrun cannot corrupt the heap and be flagged by chance.
"""

from __future__ import annotations

import math
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch

import table

SPARE_ELEMENTS = 16


def build(folder: Path) -> list[table.Case]:
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch) / "zoo.so"
        options = ["-std=c11", "-O2", "-shared", "-fPIC", f"-I{Path(__file__).resolve().parent}"]
        subprocess.run(["cc", *options, folder / "zoo.c", "-o", library, "-lm"], check=True)
        return table.load(library)


def draw_values(spec: table.Input, shape: list[int], dtype: Any, rng: Any) -> np.ndarray:
    if math.isfinite(spec.low) and math.isfinite(spec.high):
        values = rng.uniform(spec.low, spec.high, shape)
    elif math.isfinite(spec.low):
        values = spec.low + abs(rng.standard_normal(shape))
    elif math.isfinite(spec.high):
        values = spec.high - abs(rng.standard_normal(shape))
    else:
        values = rng.standard_normal(shape)
    low, high = dtype(spec.low), dtype(spec.high)
    return np.array(np.clip(values, np.nextafter(low, high), np.nextafter(high, low)), dtype)


def blank(shape: Sequence[int], dtype: Any) -> np.ndarray:
    size = math.prod(shape)
    return np.full(size + SPARE_ELEMENTS, np.nan, dtype)[:size].reshape(shape)


def call(function: Callable[..., None], *groups: Sequence[np.ndarray]) -> None:
    dense = [[np.asarray(x, order="C") for x in group] for group in groups]
    function(*(table.arrays([(x.shape, x.ctypes.data) for x in group]) for group in dense))


def forward(case: table.Case, inputs: list[np.ndarray]) -> np.ndarray:
    out = blank(case.output_shape([x.shape for x in inputs]), inputs[0].dtype)
    call(case.forward, inputs, [out])
    return out


def backward(
    case: table.Case, inputs: list[np.ndarray], out: np.ndarray, grad_out: np.ndarray
) -> list[np.ndarray]:
    grads = [blank(x.shape, x.dtype) for x in inputs]
    call(case.backward, inputs, [out], [grad_out], grads)
    return grads


def torch_function(case: table.Case) -> Callable[..., Any]:
    class Operator(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *xs: torch.Tensor) -> torch.Tensor:
            out = torch.from_numpy(forward(case, [x.detach().numpy() for x in xs]))
            ctx.save_for_backward(*xs, out)
            return out

        @staticmethod
        def backward(ctx: Any, grad_out: torch.Tensor) -> tuple[torch.Tensor, ...]:
            *xs, out = (x.detach().numpy() for x in ctx.saved_tensors)
            return tuple(map(torch.from_numpy, backward(case, xs, out, grad_out.detach().numpy())))

    return Operator.apply


def jax_function(case: table.Case) -> Callable[..., Any]:
    """It calls back into Python, so it also runs under jit."""

    def like(shape: Sequence[int], model: Any) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(tuple(shape), model.dtype)

    @jax.custom_vjp
    def operator(*xs: Any) -> Any:
        shape = like(case.output_shape([x.shape for x in xs]), xs[0])
        return jax.pure_callback(lambda *arrays: forward(case, [np.array(x) for x in arrays]), shape, *xs)

    def run_forward(*xs: Any) -> tuple[Any, Any]:
        out = operator(*xs)
        return out, (xs, out)

    def run_backward(saved: Any, grad_out: Any) -> tuple[Any, ...]:
        def on_host(xs: Any, out: Any, upstream: Any) -> list[np.ndarray]:
            return backward(case, [np.array(x) for x in xs], np.array(out), np.array(upstream))

        return tuple(jax.pure_callback(on_host, [like(x.shape, x) for x in saved[0]], *saved, grad_out))

    operator.defvjp(run_forward, run_backward)
    return operator
