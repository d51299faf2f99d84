"""Cases for sliding windows, and for the borders that repeat elements."""

from collections.abc import Iterator

from cases import Case, Cases
from catalogue import Operator
from inputs import Draw
from shape_cases import every_dtype

OPERATORS: dict[str, Operator] = {"unfold": lambda x, dimension, size, step: x.unfold(dimension, size, step)}


def unfold(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from every_dtype(case, draw, dimension=1, size=2, step=1)
    yield case("overlap of several windows", x=draw(2, 11), dimension=-1, size=5, step=2)
    yield case("a middle dim", x=draw(2, 5, 3), dimension=1, size=3, step=1)
    yield case("complex", x=draw.complex(5), dimension=0, size=3, step=1)
    yield case("windows that touch", x=draw(6), dimension=0, size=2, step=2)
    yield case("gaps, and a rest", x=draw(8, 2), dimension=0, size=2, step=5)
    yield case("one window", x=draw(4), dimension=0, size=4, step=2**62)
    yield case("empty windows", x=draw(4), dimension=0, size=0, step=2)
    yield case("rank 0", x=draw(), dimension=0, size=1, step=1)
    yield case("size 0", x=draw(0, 3), dimension=1, size=2, step=1)
    yield case.refused("the window is too long", x=draw(3), dimension=0, size=4, step=1)
    yield case.refused("step 0", x=draw(3), dimension=0, size=2, step=0)
    yield case.refused("no such dim", x=draw(3), dimension=1, size=1, step=1)


def pad(case: Cases, draw: Draw) -> Iterator[Case]:
    for mode in ("reflect", "replicate", "circular"):
        yield from case(f"{mode}, one dim", x=draw(1, 2, 4), pad=[2, 3], mode=mode).both()
        yield case(f"{mode}, two dims", x=draw(2, 3, 3), pad=[1, 2, 2, 0], mode=mode)
        yield case(f"{mode}, three dims", x=draw(1, 2, 2, 3), pad=[1, 0, 0, 1, 1, 1], mode=mode)
        yield case(f"{mode}, cropped", x=draw(1, 4, 5), pad=[-2, 2, 1, -1], mode=mode)
        yield case(f"{mode}, complex", x=draw.complex(1, 1, 3), pad=[2, 1], mode=mode)
        yield case(f"{mode}, int64", x=draw.ints(1, 1, 3), pad=[2, 1], mode=mode)
        yield case(f"{mode}, no batch items", x=draw(0, 2, 3), pad=[1, 1], mode=mode)
        yield case.refused(f"{mode} with a value", x=draw(1, 1, 3), pad=[1, 1], value=1.0, mode=mode)
        yield case.refused(f"{mode} of nothing", x=draw(1, 1, 0), pad=[1, 1], mode=mode)
    yield case("reflects what is cropped", x=draw(1, 4), pad=[-3, 3], mode="reflect")
    yield case("only the border is left", x=draw(1, 3), pad=[-3, 5], mode="replicate")
    yield case("a whole period", x=draw(1, 1, 3), pad=[3, 3], mode="circular")
    yield case.refused("reflects too far", x=draw(1, 3), pad=[3, 0], mode="reflect")
    yield case.refused("wraps twice", x=draw(1, 1, 3), pad=[0, 4], mode="circular")
    yield case.refused("no such mode", x=draw(1, 3), pad=[1, 1], mode="edge")


def cases() -> Iterator[Case]:
    for make in (unfold, pad):
        yield from make(Cases(make.__name__), Draw(make.__name__))
