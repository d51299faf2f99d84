"""What a report says of the things that a user may take for checked, and that were not."""

import dataclasses
import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from backplane import _native
from backplane._checker.arguments import Arguments
from backplane._checker.framework import Values
from backplane._checker.options import Options


def on_shadowed_parameters(f: Any, arguments: Arguments, options: Options) -> list[str]:
    try:
        parameters = inspect.signature(arguments.framework.signature_source(f)[0]).parameters.keys()
    except (TypeError, ValueError):
        return []
    unset = parameters - {leaf.path[0] for leaf in arguments.leaves}
    return [
        f"{field.name} was taken as an option of the check. To give it to the function, put it in `kwargs`."
        for field in dataclasses.fields(options)
        if field.name in unset and getattr(options, field.name) != getattr(Options(), field.name)
    ]


def on_given_arguments(arguments: Arguments) -> list[str]:
    own = [each for each in arguments.inputs if each.leaf < arguments.first_parameter]
    indices = [each.name for each in own if each.dtype.startswith("int") and not each.is_drawn]
    notes = [f"{', '.join(indices)} stayed as given; a hint would try others, with repeats."] if indices else []
    if arguments.framework.differentiates_numbers:
        numbers = [i for i, leaf in enumerate(arguments.leaves) if isinstance(leaf.value, (float, np.floating))]
        notes += [
            f"The gradient of {arguments.label_of(i)} was not checked, since it is a number and no array."
            for i in numbers
            if i < arguments.first_parameter
        ]
    return notes


def on_zero_gradients(arguments: Arguments, gradients: Sequence[Values | None]) -> list[str]:
    names = [
        each.name
        for each, gradient in zip(arguments.inputs, gradients)
        if each.is_checked and (gradient is None or not gradient.any())
    ]
    return [f"At the example, the gradient of {', '.join(names)} is 0."] if names else []


def on_findings(findings: Sequence[_native.Finding], framework: str) -> list[str]:
    if not findings or any(finding.order == 1 for finding in findings):
        return []
    marking = ", or mark the backward with once_differentiable" if framework == "torch" else ""
    return [f"No first derivative is wrong. If second ones are not needed, pass second_order=False{marking}."]
