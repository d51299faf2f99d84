"""Makes reference cases of the samples in PyTorch's operator database."""

from collections.abc import Iterator
from typing import Any

import torch
from exceptions import DEFINITIONS, NAMES, OTHER_VARIANTS, RESPELLINGS
from signatures import Arguments, Description, Unwritable, calls_of, in_our_signature
from torch import Tensor
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import OpInfo, SampleInput
from torch.utils._pytree import tree_leaves, tree_map_only

Case = dict[str, Any]

_MAX_ELEMENTS = 200_000
_WIDER = {torch.float32: torch.float64, torch.complex64: torch.complex128}


def entries_for(name: str) -> list[OpInfo]:
    """The database's entries for our operator: one for each variant."""
    for prefix in "linalg.", "fft.", "", "nn.functional.", "special.":
        found = [info for info in op_db if info.name == NAMES.get(name, prefix + name)]
        if found:
            return [info for info in found if info.variant_test_name not in OTHER_VARIANTS]
    return []


def dtypes_for(op: Description, info: OpInfo) -> Iterator[torch.dtype]:
    """Those that both sides have."""
    ours = ["float64", "float32", *op["dtypes"], *op["parameters"][0].get("dtypes", ())]
    for name in "float64", "float32", "int64", "bool", "complex128":
        if name in ours and getattr(torch, name) in info.supported_dtypes("cpu"):
            yield getattr(torch, name)


def _tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


def _is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _arguments(op: Description, info: OpInfo, sample: SampleInput) -> Arguments:
    tensors = _tensors_in([sample.input, sample.args, sample.kwargs])
    if any(each.numel() > _MAX_ELEMENTS or each.is_meta for each in tensors):
        raise Unwritable("too large for a case")
    refusals = []
    for call in calls_of(info, sample):
        try:
            RESPELLINGS.get(op["name"], lambda call: None)(call)
            return in_our_signature(call, op, tensors[0].dtype if tensors else torch.float64)
        except Unwritable as refusal:
            refusals.append(refusal)
    raise refusals[0] if refusals else Unwritable(f"no signature of PyTorch's takes {', '.join(sample.kwargs)}")


def _outputs(op: Description, info: OpInfo, sample: SampleInput) -> list[Tensor]:
    if op["name"] in DEFINITIONS:
        return _tensors_in(DEFINITIONS[op["name"]](**_arguments(op, info, sample)))
    outputs = _tensors_in(info.op(sample.input, *sample.args, **sample.kwargs))
    # Of lstsq's results we have only the first.
    return outputs[:1] if op["name"] == "lstsq" else outputs


def _copy(sample: SampleInput, every_gradient: bool, widen: bool) -> SampleInput:
    def leaf(tensor: Tensor) -> Tensor:
        dtype = _WIDER.get(tensor.dtype, tensor.dtype) if widen else tensor.dtype
        wanted = _is_inexact(tensor) if every_gradient else tensor.requires_grad
        return tensor.detach().to(dtype, copy=True).requires_grad_(wanted)

    first, args, kwargs = tree_map_only(Tensor, leaf, (sample.input, tuple(sample.args), dict(sample.kwargs)))
    return SampleInput(first, args=args, kwargs=kwargs)


def _gradients(op: Description, args: Arguments, outputs: list[Tensor]) -> Case:
    """Under random upstream gradients, which are exact in float32."""
    random = torch.Generator().manual_seed(0)
    constant = [i for i, result in enumerate(op["results"]) if not result["differentiable"]]
    upstream = [
        torch.randn(y.shape, generator=random, dtype=torch.complex64 if y.is_complex() else torch.float32).to(y.dtype)
        if y.requires_grad and i not in constant else None
        for i, y in enumerate(outputs)
    ]
    pairs = [(y, g) for y, g in zip(outputs, upstream) if g is not None]
    wrt = {name: value for name, value in args.items() if any(each.requires_grad for each in _tensors_in(value))}
    if not pairs or not wrt:
        return {}
    torch.autograd.backward([y for y, _ in pairs], [g for _, g in pairs])
    grads = tree_map_only(Tensor, lambda leaf: torch.zeros_like(leaf) if leaf.grad is None else leaf.grad, wrt)
    return {"grad_outputs": upstream, "grads": grads}


def _results(op: Description, info: OpInfo, sample: SampleInput, widen: bool) -> Case:
    """With as many gradients as PyTorch has: by every tensor, by those that the sample asks for, or by none."""
    for every_gradient in True, False:
        copy = _copy(sample, every_gradient, widen)
        try:
            outputs = _outputs(op, info, copy)
            return {"outputs": outputs} | _gradients(op, _arguments(op, info, copy), outputs)
        except RuntimeError:
            continue
    with torch.no_grad():
        return {"outputs": _outputs(op, info, copy)}


def case_of(op: Description, info: OpInfo, sample: SampleInput, widen: bool = False) -> Case:
    """With `widen`, PyTorch works in double precision, and its results are rounded to single."""
    case = {"op": op["qualified_name"], "args": _arguments(op, info, sample)}
    results = _results(op, info, sample, widen)
    if widen:
        narrower = {wide: narrow for narrow, wide in _WIDER.items()}
        results = tree_map_only(Tensor, lambda each: each.to(narrower.get(each.dtype, each.dtype)), results)
    return case | results


def error_case_of(op: Description, info: OpInfo, sample: SampleInput) -> Case:
    args = _arguments(op, info, sample)
    if len(_tensors_in(args)) > len(_tensors_in([sample.input, sample.args, sample.kwargs])):
        raise Unwritable("a number stands for a tensor")
    return {"op": op["qualified_name"], "args": args, "error": True}
