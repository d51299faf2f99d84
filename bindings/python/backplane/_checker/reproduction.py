"""A few lines of Python that show a finding without backplane."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from backplane import _native
from backplane._checker.flat_function import FlatFunction
from backplane._checker.source_text import CallText, callable_text, index_text

#: The same values in another layout. PyTorch has no reversed one.
_VIEWS = {
    "torch": {
        "transposed": "a.permute(list(range(a.ndim))[::-1]).contiguous().permute(list(range(a.ndim))[::-1])",
        "stepped": "torch.stack([a, -a], -1)[..., 0]",
        "broadcast": "a[:1].expand_as(a) if a.ndim else a",
    },
    "numpy": {
        "transposed": "a.copy(order='F')",
        "stepped": "np.stack([a, -a], -1)[..., 0]",
        "reversed": "np.flip(np.flip(a).copy())",
        "broadcast": "np.broadcast_to(a[:1], a.shape) if a.ndim else a",
    },
}
_RANDOM_LIKE = {
    "torch": "torch.rand_like({0}) + 0.5",
    "numpy": "np.random.uniform(0.5, 1.5, np.shape({0}))",
    "jax": "jax.random.uniform(jax.random.key(0), {0}.shape, {0}.dtype) + 0.5",
}


class _Reproduction:
    def __init__(
        self,
        finding: _native.Finding,
        values: Mapping[str, Any],
        function: FlatFunction,
        output_shapes: Sequence[tuple[int, ...]],
        reference: Any,
    ) -> None:
        self._finding, self._values, self._function, self._output_shapes = finding, values, function, output_shapes
        text = self._text = CallText(function, values)
        self._checked = [each.name for each in function.inputs if each.is_checked]
        self._taken = {each.name for each in function.inputs}
        others = {"f": function.f, "vjp": getattr(function.framework, "vjp", None), "reference": reference}
        sources = {role: callable_text(each, role) for role, each in others.items() if each is not None}
        self._callables = {role: name for role, (_, name) in sources.items()}
        self.lines = list(dict.fromkeys([*text.imports(), *(line for line, _ in sources.values())]))
        if reference is not None and text.framework == "jax" and "jax_enable_x64" not in "".join(self.lines):
            self.lines.append('jax.config.update("jax_enable_x64", True)')
        self.lines += text.definitions()

    def _fresh(self, name: str) -> str:
        """A name that no input has."""
        return self._fresh(name + "_") if name in self._taken else name

    def _define(self, name: str, parameters: Sequence[str], *body: str) -> None:
        seed = self._finding.random_seed % 2**32
        seeding = [stream.source.format(seed) for stream in self._function.random_streams if stream.source]
        self.lines += [f"def {name}({', '.join(parameters)}):", *("    " + line for line in [*seeding, *body])]

    def _define_outputs(self, parameters: Sequence[str], role: str = "f") -> str:
        """A function that returns a tuple of the real outputs."""
        name = self._fresh("outputs" if role == "f" else "exact_outputs")
        items = ", ".join(f"result{self._text.access(output)}" for output in self._function.outputs)
        call = self._text.call(self._callables[role], in_float64=role == "reference")
        self._define(name, parameters, f"result = {call}", f"return {items}{',' * (len(self._function.outputs) == 1)}")
        return name

    def show_entry(self, entry: _native.Entry) -> None:
        function, text, xp = self._function, self._text, self._text.alias
        names = [each.name for each in function.inputs]
        shapes = [np.shape(self._values[name]) for name in names]
        upstream = [
            self._fresh("upstream" + "_" * (len(function.outputs) > 1) + each.name * (len(function.outputs) > 1))
            for each in function.outputs
        ]
        name = [*names, *upstream][entry.input]
        shape = [*shapes, *self._output_shapes][entry.input]
        value = exact = self._fresh("value")
        if self._finding.order == 2:
            self._define_gradient(value, name, upstream, entry)
        else:
            output = function.outputs[entry.output]
            element = text.access(output) + index_text(self._output_shapes[entry.output], entry.output_element)
            self._define(value, [name], f"return {text.call(self._callables['f'])}{element}")
            if "reference" in self._callables:
                exact = self._fresh("exact_value")
                self._define(
                    exact, [name], f"return {text.call(self._callables['reference'], in_float64=True)}{element}"
                )

        gradient, step = self._fresh("gradient"), self._fresh("step")
        self._take_gradient(gradient, value, name, entry)
        moved = [
            (entry.input_element, 1.0),
            *[(entry.partner_element, entry.partner_weight)] * bool(entry.partner_weight),
        ]
        terms = " + ".join(f"{gradient}{index_text(shape, i)}" for i, _ in moved)
        self.lines.append(
            f"print(float({terms.replace('+', '-') if entry.partner_weight < 0 else terms}))"
            f"  # {entry.backward:.9g}, by automatic differentiation"
        )
        size = float(f"{entry.step:.2g}")
        at = text.widened(name) if exact != value else name
        self.lines.append(f"{step} = {xp}.zeros_like({at})")
        for i, weight in moved:
            index = index_text(shape, i) or "[...]"
            self.lines.append(
                f"{step} = {step}.at{index}.set({weight * size})"
                if text.framework == "jax"
                else f"{step}{index} = {weight * size}"
            )
        ahead, behind, here = f"{exact}({name} + {step})", f"{exact}({name} - {step})", f"{exact}({name})"
        if self._finding.kind == "subgradient":
            self.lines.append(
                f"print(float({here} - {behind}) / {size}, float({ahead} - {here}) / {size})"
                "  # the slopes on its left and right"
            )
        else:
            self.lines.append(
                f"print(float({ahead} - {behind}) / {2 * size})  # about {entry.numeric:.9g}, by differences"
            )

    def _define_gradient(self, value: str, name: str, upstream: Sequence[str], entry: _native.Entry) -> None:
        """One element of a gradient, as a function of an input or of an upstream gradient."""
        function, text = self._function, self._text
        like = function.arguments.leaves[function.inputs[0].leaf].value
        for each, output, shape, values in zip(upstream, function.outputs, self._output_shapes, self._finding.upstream):
            self.lines.append(f"{each} = {text.array(np.reshape(values, shape), output.dtype, like)}")
        by = self._checked[entry.output]
        outputs = self._define_outputs(self._checked)
        partial, seeds = f"lambda {by}: {outputs}({', '.join(self._checked)})", f"({', '.join(upstream)},)"
        gradient = (
            f"torch.autograd.functional.vjp({partial}, {by}, {seeds}, create_graph=True)[1]"
            if text.framework == "torch"
            else f"jax.vjp({partial}, {by})[1]({seeds})[0]"
        )
        element = index_text(np.shape(self._values[by]), entry.output_element)
        self.lines += [f"def {value}({name}):", f"    return {gradient}{element}"]

    def _take_gradient(self, gradient: str, value: str, name: str, entry: _native.Entry) -> None:
        if self._text.framework == "torch":
            self.lines.append(f"{gradient} = torch.autograd.functional.jacobian({value}, {name})")
        elif self._text.framework == "jax":
            self.lines.append(
                f"{gradient} = jax.{'grad' if self._function.has_reverse_mode else 'jacfwd'}({value})({name})"
            )
        else:
            upstream = self._fresh("upstream")
            self.lines += [
                f"{upstream} = [{', '.join(f'np.zeros({shape})' for shape in self._output_shapes)}]",
                f"{upstream}[{entry.output}].flat[{entry.output_element}] = 1",
                f"{gradient} = {self._vjp_call(upstream)}{self._function.gradient_access[entry.input]}",
            ]

    def _vjp_call(self, upstream: str) -> str:
        items = [f"{upstream}[{i}]" for i in range(len(self._function.outputs))]
        return self._text.call(self._callables["vjp"], first=self._text.nested_like_result(items))

    def show_guard(self) -> None:
        finding, framework = self._finding, self._text.framework
        outputs, listed = self._define_outputs(self._checked), ", ".join(self._checked)
        if finding.kind == "reference":
            self.lines.append(
                f"print({outputs}({listed}), {self._define_outputs(self._checked, 'reference')}({listed}))"
            )
            return
        if finding.kind == "mutation" and framework == "torch":
            # Recorded, a write that autograd sees is an exception, so this comes first.
            self.lines += [
                f"copies = [a.clone() for a in [{listed}]]",
                f"{outputs}(*copies)",
                f"print([{listed}], copies)  # before and after a forward without gradients",
            ]
        self.lines += [
            f"inputs = [{listed}]",
            *self._pullback_lines(outputs),
            f"upstream = tuple({_RANDOM_LIKE[framework].format('a')} for a in record(*inputs)[0])",
        ]
        condition = finding.condition
        if finding.is_forward_mode or finding.subject == "forward mode":
            self.lines += self._forward_mode_lines(outputs)
        elif condition.input_layout or condition.upstream_layout or condition.needed:
            self.lines += self._condition_lines(condition)
        elif finding.kind == "mutation":
            self.lines += [
                "results, pullback = record(*inputs)",
                "print(inputs, results, upstream)  # after the forward",
                "pullback(upstream)",
                "print(inputs, results, upstream)  # after the backward",
            ]
        elif finding.kind == "nonlinear":
            self.lines += [
                "for factor in 1, -1, 64, 2**14, 2**-20:  # the gradients must grow by the same factor",
                "    print(factor, record(*inputs)[1](tuple(factor * a for a in upstream)))",
            ]
        elif finding.kind == "hidden_state":
            self.lines += [
                "pullback = record(*inputs)[1]",
                "print(pullback(upstream))  # all three must be equal",
                "print(pullback(upstream))",
                "record(*[0.9 * a for a in inputs])",
                "print(pullback(upstream))",
            ]
        else:
            self.lines += [
                f"print({outputs}(*inputs))",
                "results, pullback = record(*inputs)",
                "print(results, pullback(upstream))",
            ]
            if framework == "torch" and len(self._function.outputs) > 1:
                self.lines += [
                    "for result, gradient in zip(results, upstream):  # the others get no upstream gradient",
                    "    print(torch.autograd.grad(result, inputs, gradient, retain_graph=True, allow_unused=True))",
                ]
            if framework == "torch" and (finding.order == 2 or finding.kind == "inconsistent"):
                self.lines += [
                    "gradients = torch.autograd.grad(results, inputs, upstream, create_graph=True)",
                    "print(gradients, torch.autograd.grad(sum(a.sum() for a in gradients), inputs))",
                ]

    def _pullback_lines(self, outputs: str) -> list[str]:
        if self._text.framework == "jax":
            return [f"record = lambda *inputs: jax.vjp({outputs}, *inputs)"]
        if self._text.framework == "numpy":
            return [
                f"def record({', '.join(self._checked)}):",
                f"    return {outputs}({', '.join(self._checked)}), lambda upstream: {self._vjp_call('upstream')}",
            ]
        return [
            "def record(*inputs, needed=range(len(inputs))):",
            f"    results = {outputs}(*[a.requires_grad_(i in needed) for i, a in enumerate(inputs)])",
            "    return results, lambda upstream: torch.autograd.grad(",
            "        results, [inputs[i] for i in needed], upstream, retain_graph=True, allow_unused=True)",
        ]

    def _condition_lines(self, condition: _native.Condition) -> list[str]:
        if condition.needed:
            needed = [self._checked.index(self._function.inputs[i].name) for i in condition.needed]
            names = ", ".join(self._checked[i] for i in needed)
            subset = {
                "torch": f"record(*inputs, needed={needed})",
                "jax": f"jax.vjp(lambda {names}: {self._fresh('outputs')}({', '.join(self._checked)}), {names})",
            }
            return [
                "print(record(*inputs)[1](upstream))  # all gradients",
                f"print({subset.get(self._text.framework, 'record(*inputs)')}[1](upstream))  # only those of {names}",
            ]
        view = _VIEWS[self._text.framework].get(condition.input_layout or condition.upstream_layout, "a")
        dense = "a.contiguous()" if self._text.framework == "torch" else "a.copy()"
        varied = "inputs" if condition.input_layout else "upstream"
        detached = ".detach()" * (self._text.framework == "torch")
        return [
            f"views = [{view} for a in [a{detached} for a in {varied}]]",
            f"for {varied} in [{dense} for a in views], views:  # the same values, so the same results",
            "    results, pullback = record(*inputs)",
            "    print(results, pullback(upstream))",
        ]

    def _forward_mode_lines(self, outputs: str) -> list[str]:
        needed = self._finding.condition.needed
        name = self._function.inputs[needed[0]].name if needed else self._checked[0]
        lines = [f"tangent = {_RANDOM_LIKE[self._text.framework].format(name)}"]
        call = f"{outputs}({', '.join(self._checked)})"
        if self._text.framework == "jax":
            lines.append(f"slopes = jax.jvp(lambda {name}: {call}, [{name}], [tangent])[1]")
        else:
            duals = [f"ad.make_dual({each}.detach(), tangent)" if each == name else each for each in self._checked]
            lines += [
                "import torch.autograd.forward_ad as ad",
                "with ad.dual_level():",
                f"    slopes = [ad.unpack_dual(a).tangent for a in {outputs}({', '.join(duals)})]",
            ]
        return [
            *lines,
            "print(float(sum((u * a).sum() for u, a in zip(upstream, slopes) if a is not None)))  # forward",
            f"print(float((record(*inputs)[1](upstream)[{self._checked.index(name)}] * tangent).sum()))  # reverse",
        ]


def reproduction_of(
    finding: _native.Finding,
    values: Mapping[str, Any],
    function: FlatFunction,
    output_shapes: Sequence[tuple[int, ...]],
    reference: Any,
) -> str:
    """`values` has the arguments of the failing call, by name."""
    program = _Reproduction(finding, values, function, output_shapes, reference)
    if finding.entry is not None and output_shapes:
        program.show_entry(finding.entry)
    else:
        program.show_guard()
    return "\n".join(program.lines) + "\n"
