"""Calls on plain tensors, whose backward uses what the operator itself saved."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from backplane._errors import Error, ErrorKind
from backplane._native import OperatorCall, OperatorTape, Randomness, Step, StepKind
from backplane._operators import calls, shapes
from backplane.torch import _pure, _state, _tensors
from backplane.torch._tensors import from_capsule, to_capsule


class _Record(NamedTuple):
    call: OperatorCall
    tape: OperatorTape
    # Where the tape expects the inputs' elements.
    addresses: list[int]
    # Aliases of the results that the operator saved, whose versions show any write.
    saved_results: list[Tensor]
    # The operator's random seed, if it drew one, and how many inputs it has itself.
    seeds: list[Tensor]
    own_inputs: int


def run(call: OperatorCall, inputs: list[Tensor]) -> Sequence[Tensor]:
    if torch.is_grad_enabled():
        for each in inputs:
            if each.requires_grad:
                return _apply_operator(call, *inputs)
    return [from_capsule(each) for each in call.run_to_capsules([to_capsule(each) for each in inputs], _draw_seed)]


def _draw_seed() -> int:
    return int(_tensors.draw_seed())


def _lend(tensors: Sequence[Tensor]) -> list[Any]:
    """Detached, since a tape that held a tensor could come to be held by that tensor's graph."""
    return [to_capsule(each.detach()) for each in tensors]


def _backward(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
    inputs = ctx.saved_tensors
    record: _Record = ctx.record
    if not _state.keeps_graph():
        ctx.record = None
    for result in record.saved_results:
        if result._version != 0:
            raise Error(f"{record.call.op.name} backward: a result of shape {list(result.shape)} that the forward "
                        "saved has been modified in place since", ErrorKind.stale_saved_tensor)
    given = [i for i, each in enumerate(upstream) if each is not None]
    if not given:
        return (None,) * (1 + len(inputs))
    wanted = [i for i, needs in enumerate(ctx.needs_input_grad[1:]) if needs]
    step = Step(StepKind.pullback, wanted, given)
    arrived = [each for each in upstream if each is not None]
    if not _state.is_plain(arrived) or record.addresses != [each.data_ptr() for each in inputs]:
        gradients = _pull_back_without_tape(record, step, [*inputs, *arrived])
    elif torch.is_grad_enabled():
        gradients = _apply_gradient((record, step), *inputs, *arrived)
    else:
        capsules = record.tape.pull_back(step, [to_capsule(each) for each in arrived], _draw_seed)
        gradients = [from_capsule(each) for each in capsules]
    return None, *calls.spread(gradients, wanted, len(inputs))


def _pull_back_without_tape(record: _Record, step: Step, inputs: list[Tensor]) -> Sequence[Tensor]:
    """The same call as a pure one, in which the seed, if any, is an input after the operator's own."""
    own = record.own_inputs
    call = record.call
    steps = [*call.steps, step]
    while call.steps:
        call = call.without_last_step()
    if shapes.randomness(call, _tensors.types_of(inputs[:own])) == Randomness.hidden:
        call = call.with_randomness(Randomness.hidden)
    elif record.seeds:
        call = call.with_randomness(Randomness.seeded)
    for each in steps:
        call = calls.pullback(call, [i if i < own else i + len(record.seeds) for i in each.inputs], each.results)
    return _pure.run(call, [*inputs[:own], *record.seeds, *inputs[own:]])


def _keep(ctx: Any, record: _Record, inputs: Sequence[Tensor], capsules: list[Any],
          saved: list[int]) -> tuple[Tensor, ...]:
    results = tuple([from_capsule(each) for each in capsules])
    for position in saved:
        record.saved_results.append(results[position].detach())
    ctx.record = record
    ctx.save_for_backward(*inputs)
    ctx.set_materialize_grads(False)
    return results


class Operator(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: OperatorCall, *inputs: Tensor) -> tuple[Tensor, ...]:
        seeds: list[Tensor] = []

        def draw_seed() -> int:
            seeds.append(_tensors.draw_seed())
            return int(seeds[0])

        variables = [i for i, each in enumerate(inputs) if each.requires_grad]
        tape, capsules, saved = call.record(_lend(inputs), variables, draw_seed)
        record = _Record(call, tape, [each.data_ptr() for each in inputs], [], seeds, len(inputs))
        results = _keep(ctx, record, inputs, capsules, saved)
        constants = [each for i, each in enumerate(results) if not call.is_differentiable(i)]
        if constants:
            ctx.mark_non_differentiable(*constants)
        return results

    backward = staticmethod(_backward)


class OperatorGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, source: tuple[_Record, Step], *inputs: Tensor) -> tuple[Tensor, ...]:
        earlier, step = source
        tape, capsules, saved = earlier.tape.record_pull_back(step, _lend(inputs[len(earlier.addresses):]), _draw_seed)
        record = earlier._replace(call=earlier.call.with_step(step), tape=tape,
                                  addresses=[each.data_ptr() for each in inputs],
                                  saved_results=list(earlier.saved_results))
        return _keep(ctx, record, inputs, capsules, saved)

    backward = staticmethod(_backward)


_apply_operator: Callable[..., Sequence[Tensor]] = Operator.apply
_apply_gradient: Callable[..., Sequence[Tensor]] = OperatorGradient.apply
