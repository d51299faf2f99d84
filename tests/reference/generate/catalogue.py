"""The table that maps every standard operator to PyTorch, under the catalogue's names and defaults."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import conventions as own

Operator = Callable[..., Any]

DTYPES = {"bool": torch.bool, "int64": torch.int64, "float32": torch.float32, "float64": torch.float64}
DTYPES |= {"complex64": torch.complex64, "complex128": torch.complex128}

UNARY = """neg abs sign square sqrt rsqrt reciprocal exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh
    tanh asinh acosh atanh sigmoid erf erfc lgamma floor ceil round logical_not isnan isfinite ones_like zeros_like
    relu""".split()
BINARY = """add sub mul div pow maximum minimum atan2 hypot logaddexp xlogy eq ne lt le gt ge logical_and logical_or
    matmul outer""".split()


def _unary(function: Operator) -> Operator:
    return lambda x: function(x)


def _binary(function: Operator) -> Operator:
    return lambda a, b: function(a, b)


def _reduction(function: Operator) -> Operator:
    return lambda x, dim=None, keepdim=False: function(x, own.dims_or_all(x, dim), keepdim)


def _loss(function: Operator) -> Operator:
    return lambda x, target, reduction="mean": function(x, target, reduction=reduction)


OPERATORS: dict[str, Operator] = {
    **{name: _unary(getattr(torch, name)) for name in UNARY},
    **{name: _binary(getattr(torch, name)) for name in BINARY},
    # elementwise
    "digamma": lambda x: own.polygamma(x, 0),
    "polygamma": own.polygamma,
    "clamp": lambda x, min=None, max=None: torch.clamp(x, min, max),
    "where": lambda condition, a, b: torch.where(condition, a, b),
    "masked_fill": lambda x, mask, value: x.masked_fill(mask, value),
    "cast": lambda x, dtype: x.to(DTYPES[dtype]),
    # reduce
    **{name: _reduction(getattr(torch, name)) for name in ("sum", "mean", "amax", "amin", "logsumexp", "any", "all")},
    "prod": _reduction(own.prod),
    "var": lambda x, dim=None, correction=0, keepdim=False: torch.var(x, dim, correction=correction, keepdim=keepdim),
    "std": lambda x, dim=None, correction=0, keepdim=False: torch.std(x, dim, correction=correction, keepdim=keepdim),
    "vector_norm": lambda x, ord=2, dim=None, keepdim=False: torch.linalg.vector_norm(x, ord, dim, keepdim),
    "argmax": lambda x, dim=None, keepdim=False: torch.argmax(x, dim, keepdim),
    "argmin": lambda x, dim=None, keepdim=False: torch.argmin(x, dim, keepdim),
    "cumsum": lambda x, dim: torch.cumsum(x, dim),
    "cumprod": lambda x, dim: torch.cumprod(x, dim),
    "sort": lambda x, dim=-1, descending=False: torch.sort(x, dim=dim, descending=descending, stable=True),
    "topk": own.topk,
    # shape
    "reshape": lambda x, shape: x.reshape(shape),
    "expand": lambda x, shape: x.expand(shape),
    "permute": lambda x, dims: x.permute(dims),
    "flip": lambda x, dims: x.flip(dims),
    "transpose": lambda x, dim0=-2, dim1=-1: x.transpose(dim0, dim1),
    "squeeze": lambda x, dim: x.squeeze(dim),
    "unsqueeze": lambda x, dim: x.unsqueeze(dim),
    "slice": own.python_slice,
    "select": lambda x, dim, index: x.select(dim, index),
    "split": lambda x, sizes, dim=0: x.split_with_sizes(sizes, dim),
    "cat": lambda tensors, dim=0: torch.cat(tensors, dim),
    "stack": lambda tensors, dim=0: torch.stack(tensors, dim),
    "pad": own.pad,
    "roll": lambda x, shifts, dims: x.roll(shifts, dims),
    "tile": lambda x, reps: x.tile(reps),
    "tril": lambda x, diagonal=0: x.tril(diagonal),
    "triu": lambda x, diagonal=0: x.triu(diagonal),
    "diagonal": lambda x, offset=0, dim1=-2, dim2=-1: x.diagonal(offset, dim1, dim2),
    "diag_embed": lambda x, offset=0, dim1=-2, dim2=-1: x.diag_embed(offset, dim1, dim2),
    "index": lambda x, indices: x[tuple(indices)],
    "subscript": own.subscript,
    "set_subscript": own.set_subscript,
    "index_select": lambda x, dim, index: x.index_select(dim, index),
    "gather": lambda x, dim, index: x.gather(dim, index),
    "scatter_add": own.scatter_add,
    "index_add": lambda x, dim, index, source: x.index_add(dim, index, source),
    # linalg
    "dot": own.numpy_dot,
    "einsum": lambda equation, operands: torch.einsum(equation, *operands),
    "trace": lambda a: a.diagonal(0, -2, -1).sum(-1),
    "inv": lambda a: torch.linalg.inv(a),
    "det": lambda a: own.Determinant.apply(a),
    "pinv": lambda a: torch.linalg.pinv(a),
    "matrix_exp": own.matrix_exp,
    "svdvals": lambda a: torch.linalg.svdvals(a),
    "eigvalsh": lambda a: torch.linalg.eigvalsh(own.symmetrised(a)),
    "slogdet": lambda a: torch.linalg.slogdet(a),
    "solve": own.solve,
    "lstsq": lambda a, b: torch.linalg.pinv(a) @ b,
    "solve_triangular": lambda a, b, upper=False: torch.linalg.solve_triangular(a, b, upper=upper),
    "cholesky": lambda a: torch.linalg.cholesky(own.symmetrised(a)),
    "eigh": own.eigh,
    "qr": own.qr,
    "svd": own.svd,
    # nn
    "silu": _unary(F.silu),
    "softplus": lambda x: torch.logaddexp(x, torch.zeros_like(x)),
    "log_sigmoid": _unary(F.logsigmoid),
    "leaky_relu": lambda x, negative_slope=0.01: F.leaky_relu(x, negative_slope),
    "elu": lambda x, alpha=1: F.elu(x, alpha),
    "gelu": lambda x, approximate="none": F.gelu(x, approximate=approximate),
    "softmax": lambda x, dim=-1: torch.softmax(x, dim),
    "log_softmax": lambda x, dim=-1: torch.log_softmax(x, dim),
    "linear": lambda x, weight, bias=None: F.linear(x, weight, bias),
    "embedding": lambda index, weight: F.embedding(index, weight),
    "layer_norm": lambda x, weight=None, bias=None, eps=1e-5, normalized_shape=None: F.layer_norm(
        x, normalized_shape or x.shape[-1:], weight, bias, eps
    ),
    "rms_norm": lambda x, weight=None, eps=1e-6, normalized_shape=None: F.rms_norm(
        x, normalized_shape or x.shape[-1:], weight, eps
    ),
    "batch_norm": own.batch_norm,
    "dropout": own.dropout,
    "conv2d": lambda x, weight, bias=None, stride=(1, 1), padding=(0, 0), dilation=(1, 1), groups=1: F.conv2d(
        x, weight, bias, stride, padding, dilation, groups
    ),
    "max_pool2d": lambda x, kernel_size, stride=None, padding=(0, 0): F.max_pool2d(x, kernel_size, stride, padding),
    "avg_pool2d": lambda x, kernel_size, stride=None, padding=(0, 0): F.avg_pool2d(x, kernel_size, stride, padding),
    "scaled_dot_product_attention": own.attention,
    "cross_entropy": lambda x, target, reduction="mean", ignore_index=-100, label_smoothing=0: F.cross_entropy(
        x, target, reduction=reduction, ignore_index=ignore_index, label_smoothing=label_smoothing
    ),
    "binary_cross_entropy": _loss(F.binary_cross_entropy),
    "binary_cross_entropy_with_logits": _loss(F.binary_cross_entropy_with_logits),
    "mse_loss": _loss(F.mse_loss),
    "huber_loss": lambda x, target, reduction="mean", delta=1: F.huber_loss(
        x, target, reduction=reduction, delta=delta
    ),
}

# Outputs that are floating but carry no gradient.
CONSTANT_OUTPUTS = {"slogdet": (0,), "batch_norm": (1, 2), "ones_like": (0,), "zeros_like": (0,)}

# Their target may be int64, and is then not promoted.
CLASS_LOSSES = ("cross_entropy", "nll_loss")


def tensors_in(value: Any) -> list[Tensor]:
    """The tensors of a Tensor or Tensor[] argument; none for any other argument."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, Tensor)]


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    """An argument with `function` applied to each of its tensors."""
    if isinstance(value, list):
        return [map_tensors(function, item) for item in value]
    return function(value) if isinstance(value, Tensor) else value


def _promoted(op: str, args: dict[str, Any]) -> dict[str, Any]:
    """Promotes by dtype alone. PyTorch lets rank-0 tensors count for less, and does not promote in linalg and nn."""
    selectors = {"condition", "mask", "index", "indices", "repeats", "sorter", "row_pointers", "columns"}
    selectors |= {"target"} if op in CLASS_LOSSES else set()
    dtypes = [t.dtype for name, value in args.items() if name not in selectors for t in tensors_in(value)]
    common = reduce(torch.promote_types, dtypes, torch.bool)
    return {
        name: value if name in selectors else map_tensors(lambda t: t.to(common), value) for name, value in args.items()
    }


def apply(op: str, args: dict[str, Any]) -> list[Tensor]:
    """The outputs of a catalogue operator."""
    result = OPERATORS[op](**_promoted(op, args))
    return [result] if isinstance(result, Tensor) else list(result)
