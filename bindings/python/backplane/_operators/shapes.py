"""The types of a call's results, from those of its inputs."""

from collections.abc import Callable, Sequence

from backplane._errors import Error
from backplane._native import OperatorCall, Randomness, Step, StepKind
from backplane._operators import trials
from backplane._operators.outlines import ArrayType, Outline

Types = Sequence[ArrayType]


def outline(call: OperatorCall, inputs: Types) -> Outline:
    """Of a call without steps, by its operator's rule or else by a trial run."""
    if call.randomness == Randomness.seeded:
        inputs = inputs[:-1]
    by_rule = call.types_by_rule([(each.shape, each.dtype) for each in inputs])
    if by_rule is None:
        return trials.outline_by_trial(call.with_randomness(Randomness.none), tuple(inputs))
    return Outline(tuple(ArrayType(tuple(shape), dtype) for shape, dtype in by_rule),
                   Randomness.seeded if call.is_random_by_rule else Randomness.none)


def randomness(call: OperatorCall, inputs: Types) -> Randomness:
    """An operator that refuses every trial may still take real values, and then shows whether it draws numbers."""
    try:
        return outline(call, inputs).randomness
    except Error:
        return Randomness.none


def operator_results(call: OperatorCall, inputs: Types) -> Types:
    return outline(call, inputs).results


def result_types(call: OperatorCall, inputs: Types,
                 of_operator: Callable[[OperatorCall, Types], Types] = operator_results) -> Types:
    """Of any call. Only `of_operator` looks at sizes, so those may be symbols if it takes them."""
    if not call.steps:
        return of_operator(call, inputs)
    step, inner = call.steps[-1], call.without_last_step()
    if step.kind == StepKind.pullback:
        return [inputs[position] for position in step.inputs]
    if step.kind == StepKind.pushforward:
        primals = result_types(inner, inputs[:len(inputs) - len(step.inputs)], of_operator)
        return [primals[position] for position in step.results]
    size = inputs[step.inputs[0]].shape[0]
    return [ArrayType((size, *each.shape), each.dtype)
            for each in result_types(inner, _one_item(step, inputs), of_operator)]


def has_empty_batch(call: OperatorCall, inputs: Types) -> bool:
    """The operator then never runs, and every result is zero or empty."""
    for step in reversed(call.steps):
        if step.kind == StepKind.batch:
            if inputs[step.inputs[0]].shape[0] == 0:
                return True
            inputs = _one_item(step, inputs)
    return False


def _one_item(batch: Step, inputs: Types) -> Types:
    return [ArrayType(each.shape[1:], each.dtype) if position in batch.inputs else each
            for position, each in enumerate(inputs)]
