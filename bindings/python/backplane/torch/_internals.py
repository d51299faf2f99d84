"""PyTorch's private functions that the bridge needs, most of which tell what PyTorch is doing around a call."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import _C
from torch.autograd import forward_ad

# The public forms of these two cost more than a small kernel.
to_capsule = _C._to_dlpack
from_capsule = _C._from_dlpack

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


def _plain_key_sets() -> frozenset[int]:
    """Those of a dense CPU tensor that holds its elements as they are, made with and without inference mode."""
    keys = _C.DispatchKey
    inference = _C.DispatchKeySet(keys.CPU).add(keys.AutocastCPU)
    return frozenset(each.raw_repr() for each in (inference, inference.add(keys.AutogradCPU).add(keys.ADInplaceOrView)))


_PLAIN_KEY_SETS = _plain_key_sets()


def is_plain(tensors: Sequence[Any]) -> bool:
    """Whether these are ordinary CPU tensors, and no transform, tracer or hook has to see what is done with them."""
    for tensor in tensors:
        if type(tensor) not in _PLAIN_TYPES or _C._dispatch_keys(tensor).raw_repr() not in _PLAIN_KEY_SETS:
            return False
    return not (_C._are_functorch_transforms_active() or _C._len_torch_dispatch_stack() or _C._is_tracing()
                or is_forward_mode() or _C._autograd._top_saved_tensors_default_hooks(False))


def is_forward_mode() -> bool:
    return forward_ad._current_level >= 0


def is_faking() -> bool:
    """Whether tensors have no values, as while a function is compiled."""
    return _C._get_dispatch_mode(_C._TorchDispatchModeKey.FAKE) is not None


def keeps_graph() -> bool:
    """In a backward: whether another pass may follow."""
    return _C._autograd._get_current_graph_task_keep_graph()


def is_batched_gradient(tensor: torch.Tensor) -> bool:
    """`is_grads_batched` and `vectorize` use an older vmap than torch.func's, which takes no rule from Python."""
    return _C._functorch.is_legacy_batchedtensor(tensor)


def open_batched_gradient(tensor: torch.Tensor) -> torch.Tensor:
    """With the batch as its first dim."""
    return torch._remove_batch_dim(tensor, _batched_gradient_level(), 1, 0)


def close_batched_gradient(tensor: torch.Tensor) -> torch.Tensor:
    return torch._add_batch_dim(tensor, 0, _batched_gradient_level())


def _batched_gradient_level() -> int:
    _C._vmapmode_increment_nesting()
    return _C._vmapmode_decrement_nesting()


def plain_apply(function: type[torch.autograd.Function]) -> Callable[..., Sequence[torch.Tensor]]:
    """Its `apply` where is_plain holds, which skips the Python that prepares for transforms."""
    apply: Callable[..., Sequence[torch.Tensor]] = getattr(super(torch.autograd.Function, function), "apply")
    return apply


def below_autograd() -> Any:
    return _C._AutoDispatchBelowAutograd()
