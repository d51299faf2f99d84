#!/usr/bin/env python3
"""What it costs to call an operator from PyTorch and from JAX.

usage: python tools/bench/python_operators.py BUILD_DIR

On a small input, the peer is the same kernel inside a torch.autograd.Function that is written in Python. On a large
one, it is the kernel alone. Either reaches the kernel by the shortest way that the package has.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch

import backplane
import backplane.jax
import backplane.torch
from backplane import _native

Arrays = list[Any]
Shapes = list[tuple[int, ...]]
ROUNDS = 30
SECONDS_A_TURN = 0.002


def tridiagonal(batch: int, size: int) -> Shapes:
    return [(batch, size - 1), (batch, size), (batch, size - 1), (batch, size)]


# The library, the operator, and the shapes of its small and its large inputs.
DROP_INS: list[tuple[str, str, Shapes, Shapes]] = [
    ("swish", "swish", [(8,)], [(1 << 22,)]),
    ("rotary", "rotary", [(2, 4)], [(256, 64, 128)]),
    ("tridiagonal", "tridiagonal_solve", tridiagonal(1, 8), tridiagonal(512, 1024)),
    ("soft_dtw", "soft_dtw", [(3, 2), (3, 2)], [(8, 128, 4), (8, 128, 4)]),
]


class Kernel:
    """An operator's forward and backward on NumPy arrays, with its arguments bound beforehand."""

    def __init__(self, name: str, arrays: Arrays) -> None:
        self.call, _ = _native.bind_arguments(backplane.Operator(name), tuple(arrays), {})
        self.needs_grad = [True] * len(arrays)
        self.step = _native.Step(_native.StepKind.pullback, range(len(arrays)), [0])

    def forward(self, arrays: Arrays) -> Any:
        return self.call.run_to_numpy(arrays, None, True)[0]

    def both(self, arrays: Arrays, upstream: Any) -> Any:
        tape, *_ = self.call.record(arrays, self.needs_grad, None)
        return tape.pull_back(self.step, [upstream], None)


def python_function(kernel: Kernel) -> Callable[..., Any]:
    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *inputs: torch.Tensor) -> torch.Tensor:
            arrays = [each.detach().numpy() for each in inputs]
            if not ctx.needs_input_grad[0]:
                return torch.from_numpy(kernel.forward(arrays))
            ctx.tape, (result,), _, _ = kernel.call.record(arrays, kernel.needs_grad, None)
            ctx.save_for_backward(*inputs)
            return torch._C._from_dlpack(result)

        @staticmethod
        def backward(ctx: Any, upstream: torch.Tensor) -> tuple[torch.Tensor, ...]:
            assert ctx.saved_tensors, "reading them catches a write to an input"
            return tuple(map(torch._C._from_dlpack, ctx.tape.pull_back(kernel.step, [upstream.numpy()], None)))

    apply: Callable[..., Any] = Function.apply
    return apply


def lowest_times(*actions: Callable[[], Any]) -> list[float]:
    """The actions take turns, so that other work on the machine delays each alike."""
    def seconds(action: Callable[[], Any], count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            action()
        return (time.perf_counter() - start) / count

    counts = [1 + int(SECONDS_A_TURN / min(seconds(action, 1) for _ in range(3))) for action in actions]
    rounds = [[seconds(action, count) for action, count in zip(actions, counts)] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds)]


def measure(name: str, shapes: Shapes, is_large: bool) -> None:
    random = np.random.default_rng(0)
    # The second input is the larger, so that the diagonal of a system dominates.
    arrays = [random.random(shape, np.float32) + 3 * (i == 1) for i, shape in enumerate(shapes)]
    kernel = Kernel(name, arrays)
    upstream = np.ones_like(kernel.forward(arrays))
    constants, torch_upstream = [torch.from_numpy(each) for each in arrays], torch.from_numpy(upstream)
    leaves = [each.detach().requires_grad_() for each in constants]
    in_jax, jax_upstream = jax.device_put((arrays, upstream))

    def torch_actions(function: Callable[..., Any]) -> list[Callable[[], Any]]:
        return [lambda: function(*constants), lambda: function(*leaves),
                lambda: torch.autograd.grad(function(*leaves), leaves, torch_upstream)]

    def value_and_gradients(inputs: Arrays, upstream: Any) -> Any:
        value, pull_back = jax.vjp(backplane.jax.operator(name), *inputs)
        return value, pull_back(upstream)

    forward, both = jax.jit(backplane.jax.operator(name)), jax.jit(value_and_gradients)
    jax_actions: list[Callable[[], Any]] = [lambda: forward(*in_jax).block_until_ready()] * 2
    jax_actions.append(lambda: jax.block_until_ready(both(in_jax, jax_upstream)))
    alone: list[Callable[[], Any]] = [lambda: kernel.forward(arrays)] * 2
    alone.append(lambda: kernel.both(arrays, upstream))
    peers = alone if is_large else torch_actions(python_function(kernel))
    for work, *actions in zip(("forward", "recorded", "with backward"), peers,
                              torch_actions(backplane.torch.operator(name)), jax_actions):
        peer, in_torch, jitted = lowest_times(*actions)
        print(f"{name:18} {'large' if is_large else 'small':6} {work:14} {peer * 1e6:10.1f} "
              f"{in_torch / peer:8.2f} {jitted / peer:8.2f}", flush=True)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(f"{'operator':18} {'input':6} {'work':14} {'peer, µs':>10} {'PyTorch':>8} {'JAX':>8}")
    for library, name, small, large in DROP_INS:
        backplane.load(Path(sys.argv[1], "lib", "backplane", f"lib{library}.so"))
        measure(name, small, is_large=False)
        measure(name, large, is_large=True)


if __name__ == "__main__":
    main()
