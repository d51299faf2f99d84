"""PyTorch's tensors and random numbers, as operators take them."""

from collections.abc import Sequence
from typing import Any

import torch

from backplane._errors import Error
from backplane._native import Operator
from backplane._operators.outlines import ArrayType


def types_of(tensors: Sequence[torch.Tensor]) -> list[ArrayType]:
    return [ArrayType(tuple(each.shape), str(each.dtype).removeprefix("torch.")) for each in tensors]


def require_dense_on_cpu(op: Operator, tensors: Sequence[Any], takes_meta: bool) -> None:
    """Meta tensors only ask for the results' shapes, so all must be meta or none."""
    for each in tensors:
        if not isinstance(each, torch.Tensor):
            raise TypeError(f"{op.name}: takes PyTorch's tensors, but was given {type(each).__name__}")
        if each.layout != torch.strided or each.is_nested:
            layout = "nested" if each.is_nested else each.layout
            raise Error(f"{op.name}: takes only dense tensors, but one is {layout}")
    if takes_meta and all(each.is_meta for each in tensors):
        return
    for each in tensors:
        if each.device.type != "cpu":
            raise Error(f"{op.name}: takes only tensors on the CPU, but one is on {each.device}")


def draw_seed() -> torch.Tensor:
    """From PyTorch's own generator, so that manual_seed, checkpoints and vmap's `randomness` govern it."""
    return torch.randint(2**62, (), device="cpu")
