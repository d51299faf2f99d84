"""Cases for the special functions at ordinary points. Their tails are in tests/ops/special/."""

from collections.abc import Callable, Iterator
from typing import Any

import mpmath
import torch
from torch import Tensor

from cases import Case, Cases
from catalogue import Operator
from inputs import INF, NAN, Draw, floats, ints


def from_mpmath(function: Callable[..., Any]) -> Operator:
    """For what PyTorch lacks, or does not differentiate by every argument."""

    def evaluate(tensors: tuple[Tensor, ...], by: int | None = None) -> Tensor:
        orders = [int(i == by) for i in range(len(tensors))]
        with mpmath.workdps(30):
            values = [float(mpmath.diff(function, at, orders)) for at in zip(*(t.flatten().tolist() for t in tensors))]
        return torch.tensor(values, dtype=tensors[0].dtype).reshape(tensors[0].shape)

    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *tensors: Tensor) -> Tensor:
            ctx.save_for_backward(*tensors)
            return evaluate(tensors)

        @staticmethod
        def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
            return tuple(grad * evaluate(ctx.saved_tensors, by) for by in range(len(ctx.saved_tensors)))

    return lambda **args: Function.apply(*torch.broadcast_tensors(*args.values()))


DOMAINS = dict.fromkeys(("ndtr", "log_ndtr", "erfcx", "sinc", "i0e", "i1e"), (-4, 4))
DOMAINS |= {"ndtri": (0, 1), "logit": (0, 1), "erfinv": (-1, 1)}
PARAMETERS = {"gammainc": "ax", "gammaincc": "ax", "lbeta": "ab", "betainc": "abx"}

OPERATORS: dict[str, Operator] = {
    **{name: lambda x, name=name, **settings: getattr(torch.special, name)(x, **settings) for name in DOMAINS},
    "xlog1py": lambda a, b: torch.special.xlog1py(a, b),
    "gammainc": from_mpmath(lambda a, x: mpmath.gammainc(a, 0, x, regularized=True)),
    "gammaincc": from_mpmath(lambda a, x: mpmath.gammainc(a, x, regularized=True)),
    "betainc": from_mpmath(lambda a, b, x: mpmath.betainc(a, b, 0, x, regularized=True)),
    "lbeta": from_mpmath(lambda a, b: mpmath.log(mpmath.beta(a, b))),
}


def unary(case: Cases, draw: Draw) -> Iterator[Case]:
    low, high = DOMAINS[case.op]
    yield from case("matrix", x=draw(2, 4, low=low, high=high)).both()
    yield from case.forward("special values", x=floats([NAN, 0, 1, -1, 0.5, 2, -2])).both()
    yield case("size 0", x=draw(0, 2))
    yield case("int64", x=ints([0, 1]))
    if case.op != "sinc" and case.op != "i1e":
        yield from case.forward("infinities", x=floats([INF, -INF])).both()
    if case.op in ("sinc", "i0e", "i1e"):
        yield case("at 0", x=floats(0))
    if case.op == "logit":
        yield from case("clamped", x=floats([-1, 0, 0.1, 0.3, 0.72, 0.9, 1, 2]), eps=0.25).both()
        yield case.forward("bounds that cross", x=floats([0.1, 0.5, 0.9]), eps=0.75)
        yield case.forward("a negative eps", x=floats([-0.5, 0, 0.3]), eps=-1.0)


def xlog1py(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("broadcast", a=draw(3, 1), b=draw(4, low=-1, high=3)).both()
    yield case("a of 0", a=floats(0), b=floats([-2, -1.5, 0, 2]))
    yield from case.forward("special values", a=floats([[0], [2], [NAN]]), b=floats([-2, -1, 0, INF, NAN])).both()


def with_parameters(case: Cases, draw: Draw) -> Iterator[Case]:
    def drawn(*shapes: tuple[int, ...]) -> dict[str, Tensor]:
        highs = {name: 1 if (case.op, name) == ("betainc", "x") else 6 for name in PARAMETERS[case.op]}
        return {name: draw(*shape, low=0, high=high) for (name, high), shape in zip(highs.items(), shapes)}

    yield from case("matrices", **drawn((2, 3), (2, 3), (2, 3))).both()
    yield case("broadcast", **drawn((2, 1), (3,), ()))
    yield case("size 0", **drawn((0,), (2, 1), ()))
    yield case.refused("shapes differ", **drawn((2,), (3,), ()))


def cases() -> Iterator[Case]:
    makers = dict.fromkeys(DOMAINS, unary) | {"xlog1py": xlog1py} | dict.fromkeys(PARAMETERS, with_parameters)
    for op, make in makers.items():
        yield from make(Cases(op), Draw(op))
