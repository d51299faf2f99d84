"""One check: from a function and its examples to what the C++ search takes, and from its result to a report."""

import functools
import json
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from backplane import _native
from backplane._checker import hints, notes
from backplane._checker.arguments import Arguments, identifier_from
from backplane._checker.capabilities import Capabilities
from backplane._checker.failures import DerivativeErrors, summary_of
from backplane._checker.flat_function import FlatFunction
from backplane._checker.framework import Differentiator, framework_for, is_any_array
from backplane._checker.operators import Operators
from backplane._checker.options import Options
from backplane._checker.random_streams import RandomStreams, python_streams
from backplane._checker.report import Finding, Report
from backplane._checker.reproduction import reproduction_of
from backplane._checker.trees import Leaf, flatten
from backplane._errors import Error, ErrorKind

_FINEST_FIRST = ["float64", "float32", "float16", "bfloat16"]


def name_of(f: Any) -> str:
    if isinstance(f, functools.partial):
        return name_of(f.func)
    name = getattr(f, "__name__", None) or getattr(f, "_name", None) or type(f).__name__
    if name == "apply" and isinstance(getattr(f, "__self__", None), type):
        return str(f.__self__.__name__)
    return "function" if name == "<lambda>" else str(name)


class Check:
    """Use it only inside `scope`. `prepare` calls the function at its example, and lets it raise there."""

    def __init__(self, f: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], options: Options) -> None:
        if not callable(f):
            raise TypeError(f"gradcheck: the first argument must be the function, but is {type(f).__name__}")
        self._options = options
        self.native_options = options.native()
        leaves: list[Leaf] = []
        flatten([*args, *kwargs.values()], is_any_array, leaves)
        self._framework = framework_for(f, [leaf.value for leaf in leaves], options.vjp)
        f = self._f = self._framework.callable_for(f)
        self.native_options.name = options.report_name or name_of(f)
        self._arguments = Arguments(self._framework, f, args, kwargs)
        values = [leaf.value for leaf in self._arguments.leaves]
        self._streams = RandomStreams(python_streams(values) + self._framework.random_streams(values))
        self._hints = hints.hints_by_leaf(self._arguments, options.hints)
        hints.add_settings(self._arguments, self._hints)
        self._notes = notes.on_shadowed_parameters(f, self._arguments, options)
        #: These matter only if it passes.
        self._caveats: list[str] = []
        self._errors = DerivativeErrors()
        #: Is told what `prepare` is about to call, such as "backward".
        self.on_phase: Callable[[str], None] = lambda phase: None
        self._checks_jvp = False

    @contextmanager
    def scope(self) -> Iterator[None]:
        # The search goes where a function overflows, and a warning that is made an error would look like a refusal.
        with self._framework.checking(), self._streams.restored(), warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            try:
                yield
            finally:
                self._errors.clear()

    def example(self) -> list[Any]:
        arguments = self._arguments
        values = [arguments.leaves[setting.leaf].value for setting in arguments.settings]
        return [
            *(arguments.example_of(each, self._function.carrier) for each in arguments.inputs),
            *(tuple(value) if isinstance(value, list) else value for value in values),
        ]

    def checked_positions(self) -> list[int]:
        return [i for i, each in enumerate(self._arguments.inputs) if each.is_checked]

    def fixed_inputs(self) -> dict[str, Any]:
        """By name: the arrays that the function gets as they were given, whatever the operator is called with."""
        return {each.name: value for each, value in zip(self._arguments.inputs, self.example()) if not each.is_drawn}

    def prepare(self) -> _native.CallbackOperator | None:
        """The operator to search, with `native_options` complete. None if the function has no floating result."""
        checked = [
            leaf
            for leaf in self._arguments.leaves_to_check()
            if not any(self._hints.get(leaf, {}).get(key) for key in ("constant", "values"))
        ]
        if not checked:
            raise TypeError("gradcheck: no example is a floating array with elements, whose gradient could be checked")
        differentiator = self._run_example(checked)
        if not self._function.outputs:
            return None
        capabilities = Capabilities(differentiator, self.example)
        error = capabilities.reverse_mode_error()
        lacking = capabilities.leaves_without_gradient() if isinstance(error, NotImplementedError) else {}
        were_chosen = any(self._framework.requires_grad(self._arguments.leaves[leaf].value) for leaf in lacking)
        if 0 < len(lacking) < len(checked) and not were_chosen:
            self._notes += [
                f"{self._arguments.label_of(leaf)} has no gradient, and stayed as it was given ({reason})."
                for leaf, reason in sorted(lacking.items())
            ]
            differentiator = self._run_example([leaf for leaf in checked if leaf not in lacking])
            capabilities = Capabilities(differentiator, self.example)
            error = capabilities.reverse_mode_error()
        self._describe_inputs()
        self._caveats = notes.on_given_arguments(self._arguments)
        if error is None:
            self._caveats += notes.on_zero_gradients(self._arguments, capabilities.gradients)
        if differentiator.unchecked_tensors > 0:
            self._caveats.append(
                f"It captures tensors that require gradients ({differentiator.unchecked_tensors}), which were not "
                "checked. To check them, add them to the examples, or give their module as the function."
            )
        return self._make_operators(differentiator, capabilities, error)

    def _run_example(self, checked: Sequence[int]) -> Differentiator:
        arguments = self._arguments
        arguments.choose_inputs(checked, [*self._hints, *hints.leaves_named_by_csr(arguments, self._hints)])
        function = self._function = FlatFunction(self._f, arguments)
        differentiator = self._framework.differentiator(function)
        needs = [each.is_checked for each in arguments.inputs]
        self.on_phase("forward")
        with self._streams.watching():
            function.find_outputs(differentiator.result_at(self.example(), needs))
        if any(each.is_captured for each in arguments.inputs):
            differentiator = self._framework.differentiator(function)
            differentiator.result_at(self.example(), needs)
        function.random_streams = self._streams.used
        self._find_written_arrays()

        formats = [each.dtype for each in arguments.inputs if each.is_floating and each.is_drawn]
        function.carrier = "float64" if "float64" in formats else "float32"
        of_inputs = max(formats, key=_FINEST_FIRST.index)
        self._format = max(
            [of_inputs, self._options.number_format or "float64", *(output.dtype for output in function.outputs)],
            key=_FINEST_FIRST.index,
        )
        if self._format != min(formats, key=_FINEST_FIRST.index):
            function.notes.append(f"It was checked to the precision of {self._format}.")
        self.on_phase("backward")
        if function.outputs:
            differentiator.adapt_to(self.example(), needs)
        return differentiator

    def _find_written_arrays(self) -> None:
        """Such as running statistics, which have no gradient and so are free to change."""
        function, arguments = self._function, self._arguments
        for each in arguments.inputs:
            if each.is_drawn or each.leaf in function.written_leaves:
                continue
            before, after = (
                self._framework.to_numpy(array, "complex128" if each.part else "float64")
                for array in (arguments.leaves[each.leaf].value, function.given_value(each.leaf))
            )
            if self._framework.was_written(function.given_value(each.leaf)) or not np.array_equal(
                before, after, equal_nan=True
            ):
                function.written_leaves.append(each.leaf)
        if function.written_leaves:
            labels = ", ".join(map(arguments.label_of, function.written_leaves))
            function.notes.append(f"It writes to {labels}, so each call got a fresh copy.")
            function.reset_given_arrays()

    def _describe_inputs(self) -> None:
        options, arguments, framework = self.native_options, self._arguments, self._framework
        options.hints = [hints.native_hint(arguments, self._hints, self._options.max_size)]
        options.precision = _native.NumberFormat[self._format]
        options.few_shapes = framework.compiles_each_shape
        options.guards.views = options.guards.views and framework.has_views
        options.guards.repeated_tensor = framework.name == "torch" and arguments.repeats_input()
        options.infer.values = options.infer.sizes = True
        # On another device, a kernel that reads beyond its input does not find the NaN that would give it away.
        options.infer.unequal_sizes = all(
            framework.is_on_cpu(arguments.leaves[each.leaf].value) for each in arguments.inputs
        )
        options.infer.fixed_sizes = arguments.sizes_given_as_numbers() if framework.has_views else []

    def _make_operators(
        self, differentiator: Differentiator, capabilities: Capabilities, reverse_error: Exception | None
    ) -> _native.CallbackOperator:
        operators = Operators(identifier_from([name_of(self._f)], set()), differentiator, self._streams, self._errors)
        if self._options.reference is not None:
            self.on_phase("reference")
            self.native_options.set_reference(operators.reference(self._run_reference()))
        self.on_phase("backward")
        if reverse_error is not None:
            if differentiator.means_no_backward(reverse_error) and not capabilities.why_no_forward_mode(
                has_reverse_mode=False
            ):
                self._function.has_reverse_mode = False
                self._notes.append(
                    f"It has no reverse mode ({summary_of(reverse_error)}), so forward mode was checked in "
                    "its place, and stands for the backward in this report."
                )
            return operators.function(second_order=False)

        second_order = self._options.second_order and self._framework.has_autodiff
        if second_order and (reason := capabilities.why_no_second_order()):
            self._notes.append(f"Second derivatives were not checked: {reason}.")
            second_order = False
        if self._options.forward_mode and self._framework.has_autodiff:
            self.on_phase("forward mode")
            if reason := capabilities.why_no_forward_mode(has_reverse_mode=True):
                self._notes.append(f"Forward mode was not checked: {reason}.")
            else:
                self.native_options.set_jvp(operators.jvp())
                self._checks_jvp = True
        return operators.function(second_order=second_order)

    def _run_reference(self) -> Differentiator:
        with self._framework.in_float64():
            reference = FlatFunction(self._options.reference, self._arguments, is_reference=True)
            reference.written_leaves, reference.random_streams = self._function.written_leaves, self._streams.used
            reference.take_outputs_of(self._function)
            differentiator = self._framework.differentiator(reference)
            got = [output.shape for output in differentiator.evaluate(self.example())]
            differentiator.adapt_to(self.example(), [])
        wanted = [output.shape for output in self._framework.differentiator(self._function).evaluate(self.example())]
        if got != wanted:
            raise ValueError(
                f"gradcheck: the reference's results have the shapes {got}, but the function's have {wanted}"
            )
        self._notes.append("The differences were taken of the reference.")
        return differentiator

    def report(self, result: _native.Result) -> Report:
        by_verdict = notes.on_findings(result.findings, self._framework.name) if result.findings else self._caveats
        result.notes = [*result.notes, *self._function.notes, *self._notes, *by_verdict]
        result.findings = [self._with_reproduction(each) for each in result.findings]
        result.warnings = [self._with_reproduction(each) for each in result.warnings]
        has_reverse_mode = self._function.has_reverse_mode
        return Report(
            result,
            self._describe,
            has_reverse_mode=has_reverse_mode,
            has_forward_mode=self._checks_jvp or not has_reverse_mode,
        )

    def skipped(self) -> Report:
        result = _native.Result()
        result.name, result.verdict = self.native_options.name, _native.Verdict.skipped
        result.notes = ["It returns no floating array."]
        return Report(result, self._describe)

    def _inputs_of(self, finding: _native.Finding) -> dict[str, Any]:
        def value_of(saved: Any) -> Any:
            # Non-finite numbers are saved as strings, which NumPy reads.
            return np.array(saved["data"], saved["dtype"]).reshape(saved["shape"]) if isinstance(saved, dict) else saved

        return {name: value_of(saved) for name, saved in json.loads(finding.saved_case)["args"].items()}

    def _with_reproduction(self, finding: _native.Finding) -> _native.Finding:
        values = self._inputs_of(finding)
        shapes = [tuple(shape) for shape in finding.output_shapes]
        finding.reproduction = reproduction_of(finding, values, self._function, shapes, self._options.reference)
        if self._format != self._function.carrier:
            finding.forget_dtype()
        return finding

    def _describe(self, finding: _native.Finding) -> Finding:
        message = "\n".join(filter(None, [finding.message, finding.explanation, finding.what_to_look_for]))
        return Finding(
            finding.kind,
            finding.subject,
            message,
            finding.pattern or None,
            finding.order,
            self._inputs_of(finding),
            finding.reproduction,
            self._errors.cause_of(finding.message),
        )

    def run(self) -> Report:
        with self.scope():
            operator = self.prepare()
            if operator is None:
                return self.skipped()
            try:
                result = _native.search(operator, self.example(), self.checked_positions(), self.native_options)
            except Error as error:
                if error.kind != ErrorKind.refused_input:
                    raise
                # The search knows a list of hints, of which Python has one.
                raise ValueError(str(error).replace("hints[0].args.", "the hint for ")) from None
            return self.report(result)
