"""The operators that PyTorch names, spells or defines otherwise. docs/operators.md states each difference."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from signatures import Call, Unwritable

#: The database's names, where they are not ours under torch, torch.nn.functional, torch.linalg or torch.fft.
NAMES = {"log_sigmoid": "nn.functional.logsigmoid", "batch_norm": "nn.functional.batch_norm", "polar": "polar"}
NAMES |= {"gammainc": "igamma", "gammaincc": "igammac"}

#: What `return_indices=True` calls. Each is compared on all the samples of its plain pooling.
_WITH_INDICES = [f"max_pool{rank}d_with_indices" for rank in (1, 2, 3)]
NAMES |= {name: "nn.functional." + name.removesuffix("_with_indices") for name in _WITH_INDICES}

#: Variants that are other functions, or that repeat the samples with another dtype for the result.
OTHER_VARIANTS = {"with_dtype", "grad_oriented", "singular", "trunc_rounding", "floor_rounding"}

_conventions = runpy.run_path(str(Path(__file__).resolve().parents[2] / "tests/reference/generate/conventions.py"))

#: PyTorch's operators as functions of our arguments, with what it leaves open settled: signs, and the order of ties.
DEFINITIONS: dict[str, Callable[..., Any]] = {
    **{name: _conventions[name] for name in ("batch_norm", "ctc_loss", "eig", "eigh", "qr", "svd", "topk")},
    **{name: lambda x, name=name, **settings: getattr(torch.nn.functional, name)(x, **settings)
       for name in _WITH_INDICES},
    "argsort": lambda x, dim=-1, descending=False: torch.argsort(x, dim=dim, descending=descending, stable=True),
    "eigvals": lambda a: _conventions["eig"](a)[0],
    "eigvalsh": lambda a: torch.linalg.eigvalsh(_conventions["symmetrised"](a)),
    "scaled_dot_product_attention": _conventions["attention"],
    # The slope of PyTorch's own is 1 / 6 rounded to float32.
    "hardsigmoid": lambda x: torch.nn.functional.relu6(x + 3) / 6,
    "searchsorted": lambda x, **others: torch.searchsorted(input=x, **others).long(),
    "sort": lambda x, dim=-1, descending=False: torch.sort(x, dim=dim, descending=descending, stable=True),
}


def _without(*names: str) -> Callable[[Call], None]:
    """For parameters that choose a method, and not a result."""

    def respell(call: Call) -> None:
        for name in names:
            call.given.pop(name, None)

    return respell


def _with_correction(call: Call) -> None:
    unbiased = call.given.pop("unbiased", True)
    call.defaults.pop("unbiased", None)
    call.defaults["correction"] = None
    if call.given.get("correction") is None:
        call.given["correction"] = int(unbiased) if isinstance(unbiased, bool) else unbiased


def _in_training(call: Call) -> None:
    if not call.given.get("training"):
        raise Unwritable("the running statistics belong to the layer")
    _without("training", "momentum", "running_mean", "running_var")(call)


def _reduced(call: Call) -> None:
    if call.given.pop("full_matrices", True):
        raise Unwritable("no parameter full_matrices")


def _with_vector_or_matrices(call: Call) -> None:
    a, b = list(call.given.values())[:2]
    if b.ndim > 1 and b.shape == a.shape[:-1]:
        raise Unwritable("b is a batch of vectors")


def _with_two_lists(call: Call) -> None:
    dims = call.given.get("dims")
    if isinstance(dims, list | tuple):
        call.defaults["dims_b"] = None
        call.given["dims"], call.given["dims_b"] = dims


def _with_sizes(call: Call) -> None:
    x, size, *_ = call.given.values()
    if isinstance(size, int) and size > 0:
        name = list(call.given)[1]
        call.given[name] = [part.shape[call.given.get("dim", 0)] for part in x.split(size, call.given.get("dim", 0))]


def _with_every_output_size(call: Call) -> None:
    x, sizes = call.given.values()
    if isinstance(sizes, list | tuple) and None in sizes:
        call.given["output_size"] = [own if size is None else size for size, own in zip(sizes, x.shape[-2:])]


def _over_last_dim(call: Call) -> None:
    if tuple(call.given["normalized_shape"]) == tuple(call.given["input"].shape[-1:]):
        del call.given["normalized_shape"], call.defaults["normalized_shape"]


def _with_machine_epsilon(call: Call) -> None:
    _over_last_dim(call)
    if call.given.get("eps") is None:
        call.given["eps"] = torch.finfo(call.given["input"].dtype).eps


def _with_seed(call: Call) -> None:
    """The definition then gives PyTorch the mask of that seed."""
    call.defaults["seed"] = None
    call.given["seed"] = 1


def _with_number_as_value(call: Call) -> None:
    if not isinstance(call.given.get("src", torch.empty(0)), torch.Tensor):
        raise Unwritable("a number belongs to the signature with value")


#: Each changes a call of PyTorch's into one of the same meaning that our signature can state.
RESPELLINGS: dict[str, Callable[[Call], None]] = {
    **dict.fromkeys(_WITH_INDICES, _without("return_indices")),
    "adaptive_avg_pool2d": _with_every_output_size,
    "argsort": _without("stable"),
    "batch_norm": _in_training,
    "eigh": _without("UPLO"),
    "eigvalsh": _without("UPLO"),
    "layer_norm": _over_last_dim,
    "lstsq": _without("driver"),
    "rms_norm": _with_machine_epsilon,
    "scaled_dot_product_attention": _with_seed,
    "scatter": _with_number_as_value,
    "solve": _with_vector_or_matrices,
    "sort": _without("stable"),
    "split": _with_sizes,
    "std": _with_correction,
    "svd": _reduced,
    "tensordot": _with_two_lists,
    "var": _with_correction,
}
