"""Calls on plain tensors, whose backward uses what the operator itself saved.

Every line here adds to the cost of a small call: see tools/bench/python_operators.py.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from backplane._errors import Error, ErrorKind
from backplane._native import OperatorCall, OperatorTape, Randomness, Step, StepKind
from backplane._operators import calls, shapes
from backplane.torch import _internals, _pure, _tensors
from backplane.torch._internals import from_capsule, to_capsule

# A tape, and aliases of the results that it saved, whose versions show any write.
_Record = tuple[OperatorTape, list[Tensor]]


def run(call: OperatorCall, inputs: list[Tensor]) -> Sequence[Tensor]:
    if torch.is_grad_enabled():
        for each in inputs:
            if each.requires_grad:
                return _apply_operator(call, *inputs)
    return list(map(from_capsule, call.run_to_capsules(list(map(to_capsule, inputs)), _draw_seed)))


def _draw_seed() -> int:
    return int(_tensors.draw_seed())


def _keep(ctx: Any, inputs: Sequence[Tensor], recorded: tuple[OperatorTape, list[Any], list[int], list[int]],
          saved_results: list[Tensor]) -> tuple[Tensor, ...]:
    tape, capsules, saved, constant = recorded
    results = tuple(map(from_capsule, capsules))
    for position in saved:
        saved_results.append(results[position].detach())
    if constant:
        ctx.mark_non_differentiable(*(results[position] for position in constant))
    ctx.record = tape, saved_results
    ctx.save_for_backward(*inputs)
    ctx.set_materialize_grads(False)
    return results


def _backward(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
    inputs = ctx.saved_tensors
    record: _Record = ctx.record
    tape, saved_results = record
    if not _internals.keeps_graph():
        ctx.record = None
    for result in saved_results:
        if result._version != 0:
            raise Error(f"{tape.call.op.name} backward: a result of shape {list(result.shape)} that the forward saved "
                        "has been modified in place since", ErrorKind.stale_saved_tensor)
    given = {i: each for i, each in enumerate(upstream) if each is not None}
    if not given:
        return (None,) * (1 + len(inputs))
    wanted = [i for i, needs in enumerate(ctx.needs_input_grad[1:]) if needs]
    step = Step(StepKind.pullback, wanted, list(given))
    arrived = list(given.values())
    # Sharded training frees a parameter's memory after the forward, and restores it elsewhere.
    if not _internals.is_plain(arrived) or not tape.has_inputs_at(list(map(Tensor.data_ptr, inputs))):
        gradients = _pull_back_without_tape(tape, step, [*inputs, *arrived])
    elif torch.is_grad_enabled():
        gradients = _apply_gradient((record, step), *inputs, *arrived)
    else:
        gradients = list(map(from_capsule, tape.pull_back(step, list(map(to_capsule, arrived)), _draw_seed)))
    return None, *calls.spread(gradients, wanted, len(inputs))


def _pull_back_without_tape(tape: OperatorTape, step: Step, inputs: list[Tensor]) -> Sequence[Tensor]:
    """The same call as a pure one, in which the seed, if any, is an input after the operator's own."""
    call = tape.call
    steps = [*call.steps, step]
    own = len(inputs) - sum(len(each.results) for each in steps)
    seeds = [] if tape.seed is None else [torch.tensor(tape.seed, device="cpu")]
    while call.steps:
        call = call.without_last_step()
    if shapes.randomness(call, _tensors.types_of(inputs[:own])) == Randomness.hidden:
        call = call.with_randomness(Randomness.hidden)
    elif seeds:
        call = call.with_randomness(Randomness.seeded)
    for each in steps:
        call = calls.pullback(call, [i if i < own else i + len(seeds) for i in each.inputs], each.results)
    return _pure.run(call, [*inputs[:own], *seeds, *inputs[own:]])


class Operator(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: OperatorCall, *inputs: Tensor) -> tuple[Tensor, ...]:
        recorded = call.record(list(map(to_capsule, inputs)), ctx.needs_input_grad[1:], _draw_seed)
        return _keep(ctx, inputs, recorded, [])

    backward = staticmethod(_backward)


class OperatorGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, source: tuple[_Record, Step], *inputs: Tensor) -> tuple[Tensor, ...]:
        (tape, saved_results), step = source
        upstream = list(map(to_capsule, inputs[len(inputs) - len(step.results):]))
        return _keep(ctx, inputs, tape.record_pull_back(step, upstream, _draw_seed), list(saved_results))

    backward = staticmethod(_backward)


_apply_operator = _internals.plain_apply(Operator)
_apply_gradient = _internals.plain_apply(OperatorGradient)
