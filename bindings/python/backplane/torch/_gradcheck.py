"""backplane's checker behind the calls of torch.autograd, so that a test suite can switch with one import."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd.gradcheck import GradcheckError

from backplane._checker import api
from backplane._checker.report import Report

#: PyTorch's default. It is there for a fixed step, so only a looser one says something about the function.
_USUAL_RTOL = 1e-3


def _check(func: Callable[..., Any], inputs: Any, rtol: float, fast_mode: bool, **options: Any) -> Report:
    examples = tuple(inputs) if isinstance(inputs, (tuple, list)) else (inputs,)
    if not any(isinstance(each, torch.Tensor) and each.requires_grad for each in examples):
        raise ValueError("gradcheck: at least one input must be a tensor that requires gradients")
    if _USUAL_RTOL < rtol < 1:
        options["accept"] = {
            "tolerance": {"rtol": rtol, "reason": "the call gives this rtol"},
            **options.get("accept", {}),
        }
    return api.gradcheck(func, *examples, **{"effort": "quick" if fast_mode else "normal", **options})


def _conclude(report: Report, lacks: str | None, raise_exception: bool) -> bool:
    __tracebackhide__ = True
    # PyTorch passes a function without floating results too.
    if report.verdict == "skipped" or (report.passed and lacks is None):
        return True
    if raise_exception:
        text = f"It has no {lacks} that could be checked.\n{report}" if report.passed else str(report)
        raise GradcheckError(text) from next((each.exception for each in report.findings if each.exception), None)
    return False


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = _USUAL_RTOL,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
    **options: Any,
) -> bool:
    """As `torch.autograd.gradcheck`: True, or else GradcheckError with the report. It checks first derivatives.

    It chooses its own steps and measures its own error, so it has no use for `eps`, `atol` and `nondet_tol`. Further
    options are those of `backplane.gradcheck`.
    """
    __tracebackhide__ = True
    report = _check(func, inputs, rtol, fast_mode, second_order=False, forward_mode=check_forward_ad, **options)
    lacks = None
    if check_forward_ad and not report.has_forward_mode:
        lacks = "forward mode"
    elif check_backward_ad and not report.has_reverse_mode:
        lacks = "reverse mode"
    if not _conclude(report, lacks, raise_exception):
        return False
    # Only PyTorch's own check knows how to test the backward under vmap.
    return not (check_batched_grad or check_batched_forward_grad) or torch.autograd.gradcheck(
        func,
        inputs,
        eps=eps,
        atol=atol,
        rtol=rtol,
        raise_exception=raise_exception,
        nondet_tol=nondet_tol,
        check_batched_grad=check_batched_grad,
        check_batched_forward_grad=check_batched_forward_grad,
        check_forward_ad=check_forward_ad,
        check_backward_ad=check_backward_ad,
        fast_mode=True,
        masked=masked,
    )


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = _USUAL_RTOL,
    gen_non_contig_grad_outputs: bool = False,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    fast_mode: bool = False,
    masked: bool = False,
    **options: Any,
) -> bool:
    """As `torch.autograd.gradgradcheck`. It checks first derivatives too, and draws its own upstream gradients."""
    __tracebackhide__ = True
    report = _check(func, inputs, rtol, fast_mode, second_order=check_rev_over_rev, forward_mode=False, **options)
    if not _conclude(
        report, "second derivatives" if check_rev_over_rev and report.order < 2 else None, raise_exception
    ):
        return False
    # Only PyTorch's own check knows how to test these two.
    return not (check_batched_grad or check_fwd_over_rev) or torch.autograd.gradgradcheck(
        func,
        inputs,
        grad_outputs,
        eps=eps,
        atol=atol,
        rtol=rtol,
        raise_exception=raise_exception,
        nondet_tol=nondet_tol,
        check_batched_grad=check_batched_grad,
        check_fwd_over_rev=check_fwd_over_rev,
        check_rev_over_rev=check_rev_over_rev,
        fast_mode=True,
        masked=masked,
    )
