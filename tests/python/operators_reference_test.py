"""Every standard operator gives its reference results through the bridges."""

import itertools
import json

import jax
import numpy as np
import pytest
import torch

import backplane
import backplane.jax
import backplane.torch


def to_array(tensor):
    if tensor["dtype"].startswith("complex"):
        return np.array([complex(*map(float, z)) for z in tensor["data"]], tensor["dtype"]).reshape(tensor["shape"])
    numbers = [float(each) if isinstance(each, str) else each for each in tensor["data"]]
    return np.array(numbers, tensor["dtype"]).reshape(tensor["shape"])


def is_tensor(value):
    return isinstance(value, dict)


class Case:
    def __init__(self, line):
        self.line = line
        self.name = line["op"]
        takes_string = {each.name: each.type == "str" or each.or_string
                        for each in backplane.Operator(self.name).parameters}
        given = {name: float(value) if isinstance(value, str) and not takes_string[name] else value
                 for name, value in line["args"].items()}
        self.tensors = {name: jax.tree.map(to_array, value, is_leaf=is_tensor) for name, value in given.items()
                        if any(map(is_tensor, jax.tree.leaves(value, is_leaf=is_tensor)))}
        self.settings = {name: value for name, value in given.items() if name not in self.tensors}
        self.outputs = [to_array(each) for each in line["outputs"]]
        self.upstream = {i: to_array(each) for i, each in enumerate(line.get("grad_outputs", [])) if each}
        self.gradients = {name: value for name, value in line.get("grads", {}).items() if name in self.tensors}

    def results(self, function, tensors):
        results = function(**tensors, **self.settings)
        return list(results) if isinstance(results, (tuple, list)) else [results]

    def check(self, got, want):
        wide = all(each.real.dtype != np.float32 for each in jax.tree.leaves((self.tensors, self.outputs)))
        np.testing.assert_allclose(np.asarray(got), want, rtol=self.line.get("rtol", 1e-9 if wide else 1e-4),
                                   atol=self.line.get("atol", 1e-11 if wide else 1e-5), strict=True,
                                   err_msg=f"{self.name}: {self.line.get('note')}")

    def check_all(self, outputs, gradients):
        for got, want in zip(outputs, self.outputs, strict=True):
            self.check(got, want)
        for name, expected in self.gradients.items():
            wanted = expected if isinstance(expected, list) else [expected]
            for got, want in zip(gradients[name] if isinstance(expected, list) else [gradients[name]], wanted):
                if want:
                    self.check(got, to_array(want))


@pytest.fixture(scope="module")
def cases(source_dir):
    lines = [json.loads(line) for file in sorted((source_dir / "tests" / "reference").glob("*.jsonl"))
             for line in file.read_text().splitlines()]
    found = [Case(line) for line in lines if "outputs" in line]
    assert {case.name for case in found} == {op.qualified_name for op in backplane.operators()
                                             if op.qualified_name.startswith("backplane::")}
    return found


def test_in_pytorch(cases):
    for case in cases:
        tensors = jax.tree.map(lambda array: torch.tensor(array, requires_grad=array.dtype.kind in "fc"), case.tensors)
        results = case.results(backplane.torch.operator(case.name), tensors)
        if case.gradients:
            upstream = [torch.tensor(each) for each in case.upstream.values()]
            torch.autograd.backward([results[i] for i in case.upstream], upstream)
        case.check_all([each.detach() for each in results], jax.tree.map(lambda tensor: tensor.grad, tensors))


def has_shapes_from_values(case):
    if case.name in ("backplane::index", "backplane::subscript"):
        return any(each.dtype == bool for each in case.tensors.get("indices", []))
    if case.name == "backplane::one_hot":
        return "num_classes" not in case.settings
    return case.name in ("backplane::nonzero", "backplane::repeat_interleave")


def test_rules_and_trial_runs_give_the_real_shapes(cases):
    unknown = set()
    for case in cases:
        tensors = jax.tree.map(lambda array: torch.tensor(array).to("meta"), case.tensors)
        if has_shapes_from_values(case):
            continue
        try:
            results = case.results(backplane.torch.operator(case.name), tensors)
        except backplane.Error as error:
            unknown.add(str(error))
            continue
        assert [(each.shape, str(each.dtype)) for each in results] == [
            (each.shape, f"torch.{each.dtype}") for each in case.outputs], case.line
    assert not unknown


def test_one_case_of_each_operator_under_jit(cases):
    chosen = {}
    for case in itertools.filterfalse(has_shapes_from_values, cases):
        if case.name not in chosen or (case.gradients and not chosen[case.name].gradients):
            chosen[case.name] = case

    def run(case, tensors):
        results, pull_back = jax.vjp(lambda tensors: case.results(backplane.jax.operator(case.name), tensors), tensors)
        zeros = [np.zeros(each.shape, jax.typeof(each).to_tangent_aval().dtype) for each in results]
        upstream = [case.upstream[i].conj() if i in case.upstream else zero for i, zero in enumerate(zeros)]
        return results, pull_back(upstream)[0]

    with jax.enable_x64(True):
        answers = jax.jit(lambda inputs: list(map(run, chosen.values(), inputs)))([c.tensors for c in chosen.values()])
    for case, (outputs, gradients) in zip(chosen.values(), answers):
        # JAX's complex gradients are the conjugates of PyTorch's and ours.
        case.check_all(outputs, jax.tree.map(lambda each: np.conj(each) if np.iscomplexobj(each) else each, gradients))
