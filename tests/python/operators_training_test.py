"""The drop-in of each language trains a small model, whose parameters get their gradients only through it."""

import jax
import numpy as np
import pytest
import torch
from operators_support import plugins, values  # noqa: F401

import backplane
import backplane.jax
import backplane.torch


def perceptron(operator):
    """C++: a hidden layer of swish learns a sine."""
    swish = operator("swish")
    x = np.linspace(-2, 2, 32)[:, None]
    parameters = [values(1, 16), values(16, seed=1), 0.1 * values(16, 1, seed=2)]

    def loss(parameters, x, y):
        w, b, v = parameters
        return ((swish(x @ w + b, beta=1.5) @ v - y)**2).mean()

    return loss, parameters, [x, np.sin(x)], 0.05


def attention_scores(operator):
    """C: a query and a key learn scores that depend on the distance between positions."""
    rotary = operator("rotary")
    distance = np.arange(6.0)[:, None] - np.arange(6.0)

    def loss(parameters, ones, scores):
        query, key = (rotary(ones * each, base=4) for each in parameters)
        return ((query @ key.T - scores)**2).mean()

    scores = np.cos(distance) + np.sin(distance / 2)
    return loss, [0.5 * values(4), 0.5 * values(4, seed=1)], [np.ones((6, 1)), scores], 0.3


def heat_loss(operator):
    """Fortran: the rate at which each cell of a rod loses heat is recovered from steady temperatures."""
    solve = operator("tridiagonal_solve")
    coupling, sources = -0.25 * np.ones(7), values(5, 8)
    observed = backplane.call("tridiagonal_solve", coupling, np.linspace(1, 1.6, 8), coupling, sources)

    def loss(parameters, coupling, sources, observed):
        return ((solve(coupling, parameters[0], coupling, sources) - observed)**2).mean()

    return loss, [np.full(8, 1.2)], [coupling, sources, observed], 1.5


def aligned_projection(operator):
    """Rust: a projection learns to match a series that runs at another pace."""
    soft_dtw = operator("soft_dtw")
    slow, fast = np.linspace(0, 3, 12), np.linspace(0, 3, 8)

    def loss(parameters, features, target):
        series = features @ parameters[0]
        return soft_dtw(series, target) - (soft_dtw(series, series) + soft_dtw(target, target)) / 2

    return loss, [np.zeros((2, 1))], [np.stack([np.sin(slow), np.cos(slow)], 1), 3 * np.cos(fast)[:, None]], 0.02


STEPS = 150
models = pytest.mark.parametrize("model", [perceptron, attention_scores, heat_loss, aligned_projection])


@models
@pytest.mark.parametrize("is_compiled", [False, True])
def test_in_pytorch(model, is_compiled):
    loss, start, data, rate = model(backplane.torch.operator)
    if is_compiled:
        loss = torch.compile(loss, fullgraph=True, backend="aot_eager")
    parameters = [torch.nn.Parameter(torch.tensor(each)) for each in start]
    data = [torch.tensor(each) for each in data]
    optimizer = torch.optim.SGD(parameters, rate)
    before = loss(parameters, *data).item()
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss(parameters, *data).backward()
        optimizer.step()
    assert abs(loss(parameters, *data).item()) < before / 20


@models
def test_in_jax(model):
    loss, parameters, data, rate = model(backplane.jax.operator)

    @jax.jit
    def step(parameters):
        return jax.tree.map(lambda value, slope: value - rate * slope, parameters, jax.grad(loss)(parameters, *data))

    before = loss(parameters, *data)
    for _ in range(STEPS):
        parameters = step(parameters)
    assert abs(loss(parameters, *data)) < before / 20
