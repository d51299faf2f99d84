"""Cases for medians, quantiles, running extremes and running sums of exponentials."""

from collections.abc import Iterator

import torch

from cases import Case, Cases
from catalogue import Operator
from inputs import BIG, INF, NAN, Draw, bools, floats, ints

OPERATORS: dict[str, Operator] = {
    "median": lambda x, dim=None, keepdim=False: torch.median(x) if dim is None else torch.median(x, dim, keepdim),
    "quantile": lambda x, q, **settings: torch.quantile(x, q, **settings),
    "cummax": lambda x, dim: torch.cummax(x, dim),
    "cummin": lambda x, dim: torch.cummin(x, dim),
    "logcumsumexp": lambda x, dim: torch.logcumsumexp(x, dim),
}

TIES = floats([[1, 3, 3, 1, 3], [2, 2, 2, 2, 2], [3, 0, 0, 0, 1]])
SPECIAL = floats([[1, NAN, 2, NAN], [INF, 1, 2, INF], [-INF, 1, INF, 0], [-INF, -INF, -INF, 3]])


def median(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("all of an even count", x=draw.distinct(2, 3)).both()
    yield case("length 67", x=draw.distinct(2, 67), dim=-1).single()
    yield case("middle dim", x=draw.distinct(2, 4, 2), dim=1, keepdim=True)
    yield case("ties along a dim", x=TIES, dim=1)
    yield case("ties share over all dims", x=TIES)
    yield case.forward("special values", x=SPECIAL, dim=1)
    yield case.forward("NaN over all dims", x=SPECIAL)
    yield case("int64", x=ints([[BIG, BIG - 1, BIG + 1], [-3, -4, 7]]), dim=1)
    yield case("rank 0", x=draw())
    yield case("rank 0 takes dim 0", x=draw(), dim=0)
    yield case("size 0, not reduced", x=draw(0, 3), dim=1)
    yield case.forward("no elements", x=draw(0, 3))
    yield case.refused("size 0, reduced", x=draw(2, 0), dim=1)
    yield case.refused("dim out of range", x=draw(2, 3), dim=2)


def quantile(case: Cases, draw: Draw) -> Iterator[Case]:
    shares = floats([0.83, 0.11, 0.52])
    yield from case("all dims", x=draw.distinct(2, 4), q=floats(0.3)).both()
    yield case("length 67", x=draw.distinct(67), q=shares, keepdim=True)
    yield case("middle dim", x=draw.distinct(2, 5, 2), q=shares, dim=-2, keepdim=True)
    for method in ("linear", "lower", "higher", "midpoint", "nearest"):
        yield case(method, x=draw.distinct(2, 6), q=shares, dim=1, interpolation=method)
        eighths = floats([0, 0.125, 0.375, 0.5, 1])
        yield case(f"{method}, on and between ranks", x=draw.distinct(5), q=eighths, interpolation=method).only("x")
    yield case.forward("NaN", x=floats([[1, NAN, 2], [1, 3, 2]]), q=shares, dim=1)
    yield case("rank 0", x=draw(), q=shares)
    yield case.refused("size 0, reduced", x=draw(2, 0), q=shares, dim=1)
    for share in (-0.1, 1.1, NAN):
        yield case.refused(f"q is {share}", x=draw(3), q=floats(share))
    yield case.refused("q is a matrix", x=draw(3), q=shares[None])
    yield case.refused("unknown interpolation", x=draw(3), q=shares, interpolation="cubic")
    yield case.refused("dim out of range", x=draw(2, 3), q=shares, dim=2)


def scan(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("length 17", x=draw.distinct(17), dim=0).both()
    yield case("middle dim", x=draw.distinct(2, 3, 2), dim=-2)
    yield case("ties", x=TIES, dim=1)
    yield case("ties in columns", x=TIES.T, dim=0)
    yield case("size 1", x=draw(1, 3), dim=0)
    yield case("rank 0", x=draw(), dim=0)
    yield case("size 0", x=draw(2, 0), dim=1)
    yield case.forward("special values", x=SPECIAL, dim=1)
    yield case.forward("special values in columns", x=SPECIAL.T, dim=0)
    yield case.refused("dim out of range", x=draw(2, 3), dim=-3)
    if case.op == "logcumsumexp":
        yield from case("exp overflows", x=floats([[-1001, -1000, 999, 1000], [1000, 0, 999, -1000]]), dim=1).both()
        yield case("some -inf", x=floats([1, -INF, 2, -INF]), dim=0)
        yield case.refused("int64", x=ints([1, 2]), dim=0)
    else:
        yield case("int64", x=ints([[BIG - 1, BIG, BIG - 2], [1, 1, 3]]), dim=1)
        yield case("bool", x=bools([[0, 1, 0, 1], [1, 0, 1, 0]]), dim=1)


def cases() -> Iterator[Case]:
    makers = {"median": median, "quantile": quantile, **dict.fromkeys(("cummax", "cummin", "logcumsumexp"), scan)}
    for op, make in makers.items():
        yield from make(Cases(op), Draw(op))
