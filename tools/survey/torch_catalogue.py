"""Every differentiable operator of PyTorch's operator database, each with one of the database's samples."""

import functools
import itertools
import operator
from typing import Any

import torch
from subject import Catalogue, Subject
from torch.testing._internal import common_methods_invocations as database
from torch.testing._internal.opinfo.core import OpInfo, SampleInput
from torch.utils._pytree import tree_leaves, tree_map_only

VERSION = torch.__version__

_SAMPLES_COMPARED = 60
#: A larger example only takes longer, since the search varies the sizes itself.
_MAX_ELEMENTS = 300

#: Where the documentation states a domain, and the forward gives finite values beyond it.
_HINTS = {name: {0: {"kind": "spd"}} for name in ["linalg.cholesky_ex", "linalg.matrix_sqrth"]}


def _tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def _function_of(op: OpInfo, sample: SampleInput) -> Any:
    """The database wraps some operators, to keep an input in their domain or to drop what is arbitrary in a result."""

    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return sample.output_process_fn_grad(op.gradcheck_wrapper(op.op, *args, **kwargs))

    unique = object()
    try:
        is_plain = op.gradcheck_wrapper is OpInfo.gradcheck_wrapper and sample.output_process_fn_grad(unique) is unique
    except Exception:
        is_plain = False
    return op.op if is_plain else wrapped


def _unfitness(op: OpInfo, sample: SampleInput) -> tuple[int, ...]:
    """Least for a small, ordinary call with a gradient, as a user would give one."""
    inputs = [each for each in _tensors_in([sample.input, sample.args, sample.kwargs]) if each.requires_grad]
    outputs = _tensors_in(_function_of(op, sample)(sample.input, *sample.args, **sample.kwargs))
    elements = sum(each.numel() for each in inputs)
    return (
        not any(each.requires_grad and each.numel() > 0 for each in outputs),
        not all(each.numel() > 0 for each in inputs),
        not all(each.layout is torch.strided for each in inputs),
        not all(each.to_dense().isfinite().all() for each in [*inputs, *outputs]),
        not any(each.numel() > 2 for each in inputs),
        max(elements, _MAX_ELEMENTS),
        -len(inputs),
        sum(each.numel() == 1 or 1 in each.shape for each in inputs),
    )


def _subject_of(op: OpInfo, dtype: str) -> Subject:
    for count in _SAMPLES_COMPARED, None:
        samples = op.sample_inputs("cpu", getattr(torch, dtype), requires_grad=True)
        sample = min(itertools.islice(samples, count), key=functools.partial(_unfitness, op))
        lacks_gradient = _unfitness(op, sample)[0]
        if not lacks_gradient:
            break
    # The checker varies only dense tensors.
    args = tree_map_only(
        torch.Tensor, lambda each: each if each.layout is torch.strided else each.detach(), [sample.input, *sample.args]
    )
    return Subject(_function_of(op, sample), args, sample.kwargs, _HINTS.get(op.name, {}))


def catalogue() -> Catalogue:
    """An operator's variants follow a colon, as in "torch.div:floor_rounding"."""
    # The database seeds every device before each call of a random operator, which takes a millisecond. The checker
    # pins the seed itself.
    vars(database)["wrapper_set_seed"] = operator.call
    return {
        f"torch.{op.name}{':' * bool(op.variant_test_name)}{op.variant_test_name}": functools.partial(_subject_of, op)
        for op in database.op_db
        if op.supports_autograd and torch.float64 in op.supported_backward_dtypes("cpu")
    }
