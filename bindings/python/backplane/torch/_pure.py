"""Calls as pure functions, for transforms and the compiler.

One operator of torch.library, `backplane::_run`, runs any call. Each of its rules runs it again, for that call with one
more step. It keeps nothing between a forward and its backward but the inputs.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from backplane._errors import Error
from backplane._native import OperatorCall, Randomness, StepKind, require_dtype
from backplane._operators import calls, shapes
from backplane._operators.outlines import ArrayType
from backplane.torch import _internals, _symbolic, _tensors
from backplane.torch._library import BEFORE_TRANSFORMS, library

# What a compiled program relies on: for each result its dtype, its rank and its sizes, of which -1 stands for any.
Promise = Sequence[Any] | None
_DTYPES = ("bool", "int64", "float32", "float64", "complex64", "complex128")


def run_operator(call: OperatorCall, inputs: list[Any]) -> Sequence[Tensor]:
    _tensors.require_dense_on_cpu(call.op, inputs, takes_meta=True)
    types = _symbolic.with_examples(_tensors.types_of(inputs))
    for each in types:
        require_dtype(call.op, each.dtype)
    randomness = shapes.randomness(call, types)
    if randomness == Randomness.seeded:
        inputs = [*inputs, _tensors.draw_seed()]
    return run(call.with_randomness(randomness), inputs)


def run(call: OperatorCall, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    mapped = [i for i, each in enumerate(inputs) if _internals.is_batched_gradient(each)]
    if not mapped:
        return _apply(str(call), inputs)
    opened = [_internals.open_batched_gradient(each) if i in mapped else each for i, each in enumerate(inputs)]
    return [_internals.close_batched_gradient(each) for each in _apply(str(calls.batch(call, mapped)), opened)]


def _apply(text: str, inputs: Sequence[Tensor], promise: Promise = None) -> list[Tensor]:
    return list(Operator.apply(text, promise, *inputs))


def _is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


class Operator(torch.autograd.Function):
    @staticmethod
    def forward(text: str, promise: Promise, *inputs: Tensor) -> tuple[Tensor, ...]:
        if promise is None and _internals.is_faking():
            promise = _promise(text, inputs)
        with _internals.below_autograd():
            return tuple(torch.ops.backplane._run.default(text, inputs, promise))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        ctx.call = calls.parse(inputs[0])
        ctx.moves = [_is_inexact(each) and ctx.call.is_differentiable(i) for i, each in enumerate(output)]
        ctx.mark_non_differentiable(*(each for each, moves in zip(output, ctx.moves) if not moves))
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*inputs[2:])
        ctx.save_for_forward(*inputs[2:])

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        inputs = ctx.saved_tensors
        wanted = [i for i, needs in enumerate(ctx.needs_input_grad[2:]) if needs]
        given = {i: each for i, each in enumerate(upstream) if each is not None and ctx.moves[i]}
        gradients = run(calls.pullback(ctx.call, wanted, list(given)), [*inputs, *given.values()]) if given else []
        return None, None, *calls.spread(gradients, wanted, len(inputs))

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        given = {i: each for i, each in enumerate(tangents[2:]) if each is not None and _is_inexact(each)}
        moved = [i for i, moves in enumerate(ctx.moves) if moves]
        inputs = [*ctx.saved_tensors, *given.values()]
        pushed = run(calls.pushforward(ctx.call, list(given), moved), inputs) if moved else []
        return tuple(calls.spread(pushed, moved, len(ctx.moves)))

    @staticmethod
    def vmap(info: Any, dims: tuple[Any, ...], text: str, promise: Promise, *inputs: Tensor) -> tuple[Any, Any]:
        moved = [each if dim is None else each.movedim(dim, 0) for each, dim in zip(inputs, dims[2:])]
        batched = calls.batch(calls.parse(text), [i for i, dim in enumerate(dims[2:]) if dim is not None])
        results = tuple(run(batched, moved))
        return results, (0,) * len(results)


def _types(text: str, inputs: Sequence[Tensor]) -> shapes.Types:
    return shapes.result_types(calls.parse(text), _tensors.types_of(inputs), _symbolic.operator_results)


def _promise(text: str, inputs: Sequence[Tensor]) -> Promise:
    if any(step.kind == StepKind.pullback for step in calls.parse(text).steps):
        return None  # gradients have the types of their inputs
    return [number for each in _types(text, inputs) for number in (
        _DTYPES.index(each.dtype), len(each.shape), *(-1 if size is None else size for size in each.shape))]


def _require_promise_kept(call: OperatorCall, results: Sequence[Tensor], promise: Sequence[int]) -> None:
    numbers = iter(promise)
    promised = [ArrayType(tuple(None if (size := next(numbers)) < 0 else size for _ in range(next(numbers))),
                          _DTYPES[dtype]) for dtype in numbers]
    returned = _tensors.types_of(results)
    if len(returned) != len(promised) or not all(
            got.dtype == want.dtype and len(got.shape) == len(want.shape)
            and all(size in (None, actual) for actual, size in zip(got.shape, want.shape))
            for got, want in zip(returned, promised)):
        raise Error(f"{call.op.name}: returned {', '.join(map(str, returned))} where the compiled program expects "
                    f"{', '.join(map(str, promised))}. If that depends on values, call it outside torch.compile; if on "
                    "sizes, compile with dynamic=False")


def _run_on_cpu(text: str, inputs: list[Tensor], promise: Promise) -> list[Tensor]:
    call = calls.parse(text)
    _tensors.require_dense_on_cpu(call.op, inputs, takes_meta=False)
    if any(each.numel() == 0 for each in inputs) and shapes.has_empty_batch(call, _tensors.types_of(inputs)):
        return [each.zero_() for each in _run_without_values(text, inputs, promise)]

    def refuse_to_draw() -> int:
        raise Error(f"{call.op.name}: drew random numbers, which neither its shape rule nor a trial run had shown")

    capsules = call.run_to_capsules([_internals.to_capsule(each) for each in inputs], refuse_to_draw)
    results = [_internals.from_capsule(each) for each in capsules]
    if promise is not None:
        _require_promise_kept(call, results, promise)
    return results


def _run_without_values(text: str, inputs: list[Tensor], promise: Promise) -> list[Tensor]:
    def size_for(size: Any) -> Any:
        return torch.library.get_ctx().new_dynamic_size() if size is None else size

    device = inputs[0].device if inputs else "cpu"
    return [torch.empty([size_for(size) for size in each.shape], dtype=getattr(torch, each.dtype), device=device)
            for each in _types(text, inputs)]


def _run_with_autograd(text: str, inputs: list[Tensor], promise: Promise) -> list[Tensor]:
    """For the calls that a compiled or an exported program makes."""
    if _internals.is_forward_mode() or (torch.is_grad_enabled() and any(each.requires_grad for each in inputs)):
        return _apply(text, inputs, promise)
    with _internals.below_autograd():
        return list(torch.ops.backplane._run.default(text, inputs, promise))


library.define("_run(str call, Tensor[] inputs, SymInt[]? promise) -> Tensor[]", tags=(torch.Tag.pt2_compliant_tag,))
library.impl("_run", _run_on_cpu, "CompositeExplicitAutograd")
library.impl("_run", _run_with_autograd, "Autograd")
library.impl("_run", _apply, BEFORE_TRANSFORMS)
torch.library.register_fake("backplane::_run", _run_without_values, lib=library)
