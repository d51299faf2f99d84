"""Cases for whole division, and for the other elementwise operators that are linear in each input between jumps."""

from collections.abc import Iterator

import torch

from cases import Case, Cases
from catalogue import Operator
from inputs import BIG, INF, NAN, Draw, bools, floats, ints

OPERATORS: dict[str, Operator] = {
    "fmod": lambda a, b: torch.fmod(a, b),
    "remainder": lambda a, b: torch.remainder(a, b),
    # Unlike floor_divide itself, this has a gradient of zeros.
    "floor_divide": lambda a, b: torch.div(a, b, rounding_mode="floor"),
    "trunc": lambda x: torch.trunc(x),
    "isinf": lambda x: torch.isinf(x),
    "nan_to_num": lambda x, **replacements: torch.nan_to_num(x, **replacements),
    "lerp": lambda x, end, weight: torch.lerp(x, end, weight),
    "copysign": lambda a, b: torch.copysign(a, b),
}

SPECIAL = floats([NAN, INF, -INF, 0, -0.0, 2.5, -2.5])


def division(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("every sign", a=floats([[5.3], [-5.3], [0.4]]), b=floats([1.5, -1.5, 7])).both()
    yield case("a number", a=draw(2, 3, low=-9, high=9), b=floats(0.75))
    yield case.forward("whole multiples", a=floats([[6], [-6], [0]]), b=floats([2, -3]))
    yield case.forward("a ratio that rounds to a whole one", a=floats([[1], [-1]]), b=floats([0.1, -0.1]))
    yield case.forward("large quotients", a=floats([1e22, -3e40, 2.0**60]), b=floats([7, 0.3, -3]))
    yield from case.forward("special values", a=SPECIAL[:, None], b=SPECIAL).both()
    yield case("int64", a=ints([[7], [-7], [6], [BIG], [-BIG]]), b=ints([2, -3, -1, BIG]))
    yield case("an integer by a float", a=ints([7, -7]), b=floats(2.5))
    yield case("size 0", a=draw(0, 2), b=draw(2))
    yield case.refused("an integer by zero", a=ints([1, 2]), b=ints([1, 0]))
    yield case.refused("bool", a=bools([1]), b=bools([1]))


def trunc(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("matrix", x=draw(2, 4, low=-4, high=4)).both()
    yield from case.forward("special values", x=torch.cat([SPECIAL, floats([3, -0.5, 1e30])])).both()
    yield case("int64", x=ints([BIG, -3]))
    yield case.refused("bool", x=bools([1]))


def isinf(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("special values", x=SPECIAL).both()
    yield case("complex", x=torch.complex(floats([1, NAN, INF, 0]), floats([-INF, 0, NAN, 2])))
    yield case("the largest", x=floats(torch.finfo(torch.float64).max))
    yield case("int64", x=draw.ints(2, 2))


def nan_to_num(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("finite", x=draw(2, 3)).both()
    yield case("defaults", x=SPECIAL)
    yield case("one given", x=floats([NAN, -INF, 1]), nan=None, neginf=-7.0).single()
    yield from case("all given", x=SPECIAL, nan=1.5, posinf=-2.0, neginf=3.0).both()
    yield case.forward("not replaced again", x=SPECIAL, nan=NAN, posinf=INF, neginf=0.0)
    yield case("int64", x=ints([BIG, 0]), nan=1.0)
    yield case("bool", x=bools([1, 0]))


def lerp(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("matrices", x=draw(2, 3), end=draw(2, 3), weight=draw(2, 3)).both()
    yield case("all broadcast", x=draw(3), end=draw(2, 1), weight=draw(2, 1, 1))
    yield case("one weight", x=draw(4), end=draw(4), weight=floats(0.25))
    yield case.forward("exact ends", x=floats([1e20, 1]), end=floats([1, 1e20]), weight=floats([1, 0]))
    yield case("size 0", x=draw(0), end=draw(), weight=draw(2, 1))
    yield case.refused("shapes differ", x=draw(2), end=draw(2), weight=draw(3))


def copysign(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("broadcast", a=draw(3, 1), b=draw(4)).both()
    yield case("zeros", a=floats([[0], [1.5], [-2]]), b=floats([0, -0.0]))
    yield case.forward("special values", a=SPECIAL[:, None], b=SPECIAL[1:])
    yield case("integers", a=ints([3, -4]), b=ints([-1, 0]))


def cases() -> Iterator[Case]:
    makers = {make.__name__: make for make in (trunc, isinf, nan_to_num, lerp, copysign)}
    for op, make in (dict.fromkeys(("fmod", "remainder", "floor_divide"), division) | makers).items():
        yield from make(Cases(op), Draw(op))
