"""The answers to what the supervisor asks."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from backplane import _native
from backplane._checker.check import Check
from backplane._checker.framework import is_any_array
from backplane._checker.report import Report
from backplane._checker.trees import Leaf, flatten
from backplane._worker import plain_examples
from backplane._worker.callables import function_of, is_module_class, parameters_of
from backplane._worker.targets import BadTarget, Entry, entries_for, import_source, is_glob, split, undeclared_rules
from backplane._worker.tracebacks import printable, traceback_text

_MAX_ARGUMENT_SHOWN = 600


def _has_examples(entry: Entry) -> bool:
    declaration = entry.declaration
    leaves: list[Leaf] = []
    flatten(dict(declaration.kwargs), is_any_array, leaves)
    return bool(declaration.args or declaration.make) or any(is_any_array(leaf.value) for leaf in leaves)


def _validate(entry: Entry, source: str) -> None:
    """As far as that is possible without running the user's code."""
    declaration = entry.declaration
    if not _has_examples(entry) and not plain_examples.frameworks_for(entry):
        raise BadTarget(
            f"{source}:{entry.key} uses neither PyTorch nor JAX, so it needs a `vjp` that gives its gradients. "
            + plain_examples.line_to_add(entry)
        )
    if declaration.args and not is_module_class(entry.thing):
        try:
            Check(function_of(entry.thing), declaration.args, declaration.kwargs, declaration.options)
        except (TypeError, ValueError) as error:
            raise BadTarget(f"{source}:{entry.key}: {str(error).removeprefix('gradcheck: ')}") from None


def _send_listing(worker: _native.Worker, module: ModuleType, source: str, patterns: Sequence[str]) -> None:
    functions, notes = [], []
    for pattern in patterns:
        entries = entries_for(module, source, pattern)
        left_out = undeclared_rules(module, pattern) if is_glob(pattern) else []
        advice = f"{source}:{pattern} leaves out {', '.join(left_out)}, with no declared examples"
        if not entries:
            raise BadTarget(
                f"{advice if left_out else f'no declared function matches {source}:{pattern}'}. Name a function, as in "
                f"{source}:{left_out[0] if left_out else 'FUNCTION'}, or add this line above it, with its arguments:\n"
                "    @backplane.examples(x, ...)"
            )
        notes += [advice] * bool(left_out)
        for entry in entries:
            _validate(entry, source)
            file = printable(getattr(module, "__file__", None) or source)
            functions.append(_native.ListedFunction(entry.name, f"{source}:{entry.key}", file))
    worker.send_listing(functions, notes)


class _Checker:
    """For one function."""

    def __init__(self, worker: _native.Worker, entry: Entry) -> None:
        self._worker, self._assignment, self._entry = worker, worker.assignment, entry
        self._notes: list[str] = []
        self._latest: _native.Result | None = None

    def _describe(self, args: Sequence[Any], kwargs: Mapping[str, Any], *notes: str) -> None:
        names = [each.name for each in parameters_of(self._entry.thing) or () if each.kind is not each.VAR_POSITIONAL]
        named = {**{names[i] if i < len(names) else f"x{i}": each for i, each in enumerate(args)}, **kwargs}
        lines = [f"{name} = {' '.join(repr(value).split())}" for name, value in named.items()]
        shown = [line if len(line) <= _MAX_ARGUMENT_SHOWN else line[:_MAX_ARGUMENT_SHOWN] + "..." for line in lines]
        self._worker.describe_example(printable("\n".join([*notes, *shown])))

    def _begin_trial(self, example: plain_examples.PlainExample, phase: str) -> None:
        self._describe(example.args, example.kwargs, example.note)
        self._worker.begin_first_calls(phase)

    def _make_check(self) -> Check:
        entry, assignment = self._entry, self._assignment
        declaration = entry.declaration
        f, args, kwargs = function_of(entry.thing), declaration.args, declaration.kwargs
        hints = declaration.options.hints
        if declaration.make is not None:
            made = declaration.make()
            args = made if type(made) is tuple else (made,)
        elif not _has_examples(entry):
            plain = plain_examples.find_plain_example(entry, f, self._begin_trial)
            args, kwargs, hints = tuple(plain.args), {**plain.kwargs, **kwargs}, hints or plain.hints
            self._notes.append(plain.note)
        self._describe(args, kwargs, *self._notes)
        options = dataclasses.replace(
            declaration.options,
            hints=hints,
            seed=assignment.seed,
            effort=assignment.effort.name,
            budget=assignment.budget or declaration.options.budget,
        )
        check = Check(f, args, kwargs, options)
        check.on_phase = self._worker.begin_first_calls
        return check

    def _send(self, report: Report) -> None:
        result = self._latest = report._result
        # The line of a skipped function shows only its first note.
        result.notes = [*result.notes, *self._notes] if report.verdict == "skipped" else [*self._notes, *result.notes]
        self._worker.send(result)

    def _run_cases(self, check: Check, operator: _native.CallbackOperator) -> None:
        for index, line in enumerate(self._assignment.cases):
            case = json.loads(line)
            for name, value in check.fixed_inputs().items():
                given = case["args"].get(name)
                if isinstance(given, dict) and not np.array_equal(
                    np.ravel(np.array(given.get("data", []), value.dtype)), value.ravel(), equal_nan=True
                ):
                    raise BadTarget(
                        f"a case of {self._entry.name} has other values for {name} than its example. That argument "
                        "stays as it was declared, unless it has a hint"
                    )
            result = self._worker.run_case(
                index, operator, check.example(), check.checked_positions(), check.native_options
            )
            if case.keys() & {"outputs", "grads", "error"}:
                self._worker.send(result)
            else:
                self._send(check.report(result))

    def _run(self) -> None:
        check, task = self._make_check(), self._assignment.task
        with check.scope():
            operator = check.prepare()
            if operator is None:
                for _ in range(len(self._assignment.cases) or 1):
                    self._send(check.skipped())
            elif task == _native.Task.run_cases:
                self._run_cases(check, operator)
            elif task == _native.Task.report_crash:
                self._send(check.report(self._worker.previous_crash(operator)))
            else:

                def send(result: _native.Result) -> None:
                    self._send(check.report(result))

                send(
                    self._worker.search(
                        operator, check.example(), check.checked_positions(), check.native_options, send
                    )
                )

    def run(self) -> None:
        """One function that cannot be checked must not cost the results of the others."""
        try:
            self._run()
        except BadTarget:
            raise
        except Exception as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        is_advice = isinstance(error, plain_examples.NoPlainExample)
        reason = printable(str(error)) if is_advice else f"It could not be checked:\n{traceback_text(error)}"
        if self._assignment.task == _native.Task.run_cases:
            raise BadTarget(f"{self._entry.name}: {reason}")
        if self._assignment.task == _native.Task.search:
            result = self._latest or _native.Result()
            result.notes = [*(result.notes or self._notes), reason]
            self._worker.send(result)


def do_assignment(worker: _native.Worker) -> None:
    """All of its targets are in one module."""
    sources, patterns = zip(*map(split, worker.assignment.targets))
    worker.begin_loading()
    module = import_source(sources[0])
    if worker.assignment.task == _native.Task.list:
        _send_listing(worker, module, sources[0], patterns)
    else:
        _Checker(worker, entries_for(module, sources[0], patterns[0])[0]).run()
