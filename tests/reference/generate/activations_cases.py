"""Cases for the activations that nn_cases.py lacks, and for the operators that scale vectors to a norm of 1."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F

from cases import Case, Cases
from elementwise_cases import FAR, SPECIAL, Domain, unary
from inputs import INF, NAN, Draw, floats
from nn_cases import FINITE

OPERATORS = {
    "mish": lambda x: F.mish(x),
    "hardswish": lambda x: F.hardswish(x),
    # The slope of PyTorch's own is 1 / 6 rounded to float32.
    "hardsigmoid": lambda x: F.relu6(x + 3) / 6,
    "prelu": lambda x, weight: F.prelu(x, weight),
    "glu": lambda x, dim=-1: F.glu(x, dim),
    "normalize": lambda x, p=2, dim=(1,), eps=1e-12: F.normalize(x, p, dim, eps),
    "cosine_similarity": lambda a, b, dim=1, eps=1e-8: F.cosine_similarity(a, b, dim, eps),
}

ACTIVATIONS = {
    "mish": Domain(-6, 6, smooth=FAR, small=(-70, -40, -20, 1e-20), special=(*FINITE, INF)),
    "hardswish": Domain(-5, 5, smooth=(*FAR, -3, 3), special=(*FINITE, INF)),
    "hardsigmoid": Domain(-5, 5, smooth=(*FAR, -3, 3)),
}


def prelu(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("a slope for each channel", x=draw(2, 3, 3), weight=draw(3)).both()
    yield case("a matrix", x=draw(2, 17), weight=draw(17))
    yield case("one slope", x=draw(2, 3), weight=draw(1))
    yield case("a vector has one channel", x=draw(5), weight=draw())
    yield case("rank 0", x=floats(-2), weight=draw(1))
    yield case("at the kink", x=floats([0, 1, -1]), weight=floats([0.25]))
    yield case("size 0", x=draw(0, 2), weight=draw(2))
    yield case.forward("special values", x=floats(SPECIAL), weight=floats([0.25]))
    yield case.refused("channels differ", x=draw(2, 3), weight=draw(2))
    yield case.refused("a vector has no channels", x=draw(3), weight=draw(3))
    yield case.refused("weight is a matrix", x=draw(2, 3), weight=draw(1, 3))


def glu(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("last dim", x=draw(2, 6)).both()
    yield case("middle dim", x=draw(2, 4, 3), dim=1)
    yield case("halves of 17", x=draw(34), dim=0)
    yield case("gates far out", x=floats([1, 2, 3, -1000, 0, 1000]))
    yield case("size 0", x=draw(0, 2))
    yield case.refused("odd size", x=draw(2, 3))
    yield case.refused("rank 0", x=draw())
    yield case.refused("dim out of range", x=draw(2, 2), dim=2)


def normalize(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("rows", x=draw(2, 5)).both()
    for p in 1, 3, INF:
        yield case("another p", x=draw.distinct(3, 2), p=p, dim=[0])
    yield case("two dims", x=draw(2, 2, 3), dim=[0, -1])
    yield case("a norm below eps", x=floats([[0, 0], [0.1, -0.2], [3, 4]]), eps=0.5)
    yield case("rank 0", x=draw(), dim=[0])
    yield case("size 0", x=draw(0, 3))
    yield case.forward("special values", x=floats([[0, 0], [INF, 1], [NAN, 1]]))
    yield case.refused("a vector has no dim 1", x=draw(3))


def cosine_similarity(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("rows", a=draw(2, 5), b=draw(2, 5)).both()
    yield case("every pair", a=draw(2, 1, 3), b=draw(4, 3), dim=-1)
    yield case("broadcast along dim", a=draw(2, 3), b=draw(2, 1))
    yield case("dim counts in the common shape", a=draw(3), b=draw(2, 3), dim=0)
    yield case("rank 0", a=draw(), b=draw(), dim=0)
    yield case("size 0", a=draw(2, 0), b=draw(2, 0))
    yield case("a zero vector", a=torch.zeros(1, 2, dtype=torch.float64), b=draw(1, 2), eps=0.01)
    # PyTorch differentiates such a norm as if it were not clamped.
    yield case("a norm below eps", a=floats([[0.1, 0.2]]), b=floats([[3, -1]]), eps=0.5).only("b")
    yield case.refused("shape mismatch", a=draw(2, 3), b=draw(2, 4))
    yield case.refused("dim out of range", a=draw(3), b=draw(3))
    yield case.refused("negative eps", a=draw(1, 2), b=draw(1, 2), eps=-1)


def cases() -> Iterator[Case]:
    for op, domain in ACTIVATIONS.items():
        yield from unary(op, domain)
    for make in prelu, glu, normalize, cosine_similarity:
        yield from make(Cases(make.__name__), Draw(make.__name__))
