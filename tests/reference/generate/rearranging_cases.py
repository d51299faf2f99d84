"""Cases for the operators that regroup and repeat elements, and for those that find positions."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from cases import Case, Cases
from catalogue import Operator
from inputs import BIG, INF, NAN, Draw, bools, floats, ints
from shape_cases import every_dtype


def _searchsorted(sorted_sequence: Tensor, x: Tensor, out_int32: bool = False, **options: Any) -> Tensor:
    """There is no int32 here."""
    return torch.searchsorted(sorted_sequence, x, **options)


OPERATORS: dict[str, Operator] = {
    "flatten": lambda x, start_dim=0, end_dim=-1: x.flatten(start_dim, end_dim),
    "chunk": lambda x, chunks, dim=0: x.chunk(chunks, dim),
    "unbind": lambda x, dim=0: x.unbind(dim),
    "movedim": lambda x, source, destination: x.movedim(source, destination),
    "repeat_interleave": lambda x, repeats, **options: x.repeat_interleave(repeats, **options),
    "diff": lambda x, **options: torch.diff(x, **options),
    "nonzero": lambda x, as_tuple=False: torch.nonzero(x, as_tuple=as_tuple),
    "searchsorted": _searchsorted,
    "argsort": lambda x, dim=-1, descending=False, stable=False: x.argsort(dim=dim, descending=descending, stable=True),
    "one_hot": lambda x, num_classes=-1: F.one_hot(x, num_classes),
}


def flatten(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from every_dtype(case, draw)
    yield case("all but the batch", x=draw(2, 3, 2), start_dim=1)
    yield case("middle dims", x=draw(2, 1, 3, 2), start_dim=-3, end_dim=2)
    yield case("one dim", x=draw(2, 3), start_dim=1, end_dim=1)
    yield case("rank 0", x=draw())
    yield case("size 0", x=draw(0, 2, 3), start_dim=1)
    yield case.refused("dims out of order", x=draw(2, 3), start_dim=1, end_dim=0)


def chunk(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from every_dtype(case, draw, chunks=2, dim=1)
    yield case("fewer than asked for", x=draw(6, 2), chunks=4)
    yield case("more chunks than entries", x=draw(2, 2), chunks=2**62, dim=-1)
    yield case("one part is unused", x=draw(7), chunks=3).without(1)
    yield case("size 0", x=draw(0, 2), chunks=3)
    yield case.refused("no chunks", x=draw(4), chunks=0)
    yield case.refused("rank 0", x=draw(), chunks=1)


def unbind(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from every_dtype(case, draw)
    yield case("a middle dim", x=draw(2, 3, 1), dim=-2)
    yield case("to rank 0, one unused", x=draw(3)).without(0)
    yield case("empty parts", x=draw(2, 0))
    yield case.refused("rank 0", x=draw())


def movedim(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from every_dtype(case, draw, source=[0], destination=[1])
    yield case("channels last", x=draw(2, 3, 1, 4), source=[1], destination=[-1])
    yield case("two dims", x=draw(2, 3, 1, 4), source=[-1, 0], destination=[1, 2])
    yield case("none", x=draw(2, 3), source=[], destination=[])
    yield case("rank 0", x=draw(), source=[0], destination=[-1])
    yield case.refused("lists of two lengths", x=draw(2, 3), source=[0, 1], destination=[0])
    yield case.refused("one destination twice", x=draw(2, 3), source=[0, 1], destination=[1, -1])


def repeat_interleave(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from every_dtype(case, draw, repeats=ints([2, 0, 3]), dim=1)
    yield case("one count", x=draw(2, 3, 2), repeats=ints(2), dim=-2)
    yield case("one count, as a vector", x=draw(2, 1), repeats=ints([3]), dim=1, output_size=3)
    yield case("every element", x=draw(2, 2), repeats=ints([1, 2, 0, 1]), output_size=4)
    yield case("rank 0", x=draw(), repeats=ints(3))
    yield case("no copies", x=draw(2, 3), repeats=ints(0), dim=0)
    yield case.refused("a negative count", x=draw(2), repeats=ints([1, -1]))
    yield case.refused("too few counts", x=draw(3), repeats=ints([1, 2]))
    yield case.refused("a wrong output_size", x=draw(2), repeats=ints([1, 2]), output_size=4)


def diff(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from every_dtype(case, draw)
    yield case("complex", x=draw.complex(4), prepend=draw(1))
    yield case("third differences", x=draw(6, 2), n=3, dim=0)
    yield case("both ends", x=draw(2, 3), n=2, prepend=draw(2, 1), append=draw(2, 2))
    yield case("an end of another dtype", x=draw.ints(3), append=draw(1))
    yield case("n of 0 leaves out the ends", x=draw(3), n=0, prepend=draw(1)).only("x")
    yield case("nothing is left", x=draw(2, 3), n=5)
    yield case("size 0", x=draw(0, 4), n=2)
    yield case.refused("an end of another shape", x=draw(2, 3), prepend=draw(1, 1))
    yield case.refused("a negative n", x=draw(3), n=-1)
    yield case.refused("rank 0", x=draw())


def nonzero(case: Cases, draw: Draw) -> Iterator[Case]:
    for as_tuple in (False, True):
        yield case("three dims", x=draw.bools(2, 3, 4), as_tuple=as_tuple)
        yield from case("special values", x=floats([NAN, 0, -0.0, -INF, 1e-30]), as_tuple=as_tuple).both()
        yield case("complex", x=torch.complex(floats([0, 0, 1]), floats([2, 0, 0])), as_tuple=as_tuple)
        yield case("only zeros", x=ints([[0, 0]]), as_tuple=as_tuple)
        yield case("rank 0", x=ints(3), as_tuple=as_tuple)
        yield case("rank 0, zero", x=ints(0), as_tuple=as_tuple)
        yield case("size 0", x=draw(2, 0), as_tuple=as_tuple)


def searchsorted(case: Cases, draw: Draw) -> Iterator[Case]:
    steps, values = floats([-1, 0.5, 0.5, 0.5, 2, 3]), floats([[0.5, -4, 3], [INF, 1, NAN]])
    yield from case("left", sorted_sequence=steps, x=values).both()
    yield case("right", sorted_sequence=steps, x=values, right=True)
    yield case("by side", sorted_sequence=steps, x=values, out_int32=True, side="right")
    yield case("a sequence for each row", sorted_sequence=draw(2, 2, 5).sort().values, x=draw(2, 2, 3))
    mixed = draw(2, 6)
    yield case("with a sorter", sorted_sequence=mixed, x=draw(2, 4), sorter=mixed.argsort())
    yield case("int64", sorted_sequence=ints([BIG - 1, BIG, BIG + 1]), x=ints(BIG))
    yield case("an empty sequence", sorted_sequence=draw(0), x=draw(2))
    yield case.refused("other leading dims", sorted_sequence=draw(2, 1), x=draw(3, 1))
    yield case.refused("right and left", sorted_sequence=steps, x=values, right=True, side="left")
    yield case.refused("a sorter out of range", sorted_sequence=draw(2), x=draw(1), sorter=ints([0, 2]))


def argsort(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from every_dtype(case, draw)
    yield case("ties, descending", x=draw.ints(6, 2, low=0, high=3), dim=0, descending=True, stable=True)
    yield case("rank 0", x=draw())
    yield case("size 0", x=draw(2, 0))
    yield case.refused("no such dim", x=bools([True]), dim=1)


def one_hot(case: Cases, draw: Draw) -> Iterator[Case]:
    yield case("matrix", x=draw.indices(4, 2, 3), num_classes=5)
    yield case("classes from the largest", x=ints([2, 0, 2]))
    yield case("rank 0", x=ints(1), num_classes=3)
    yield case("size 0", x=draw.ints(0), num_classes=3)
    yield case.refused("size 0 and no classes", x=draw.ints(0))
    yield case.refused("a class too large", x=ints([3]), num_classes=3)
    yield case.refused("a negative class", x=ints([1, -1]))
    yield case.refused("floating", x=draw(2), num_classes=3)


def cases() -> Iterator[Case]:
    for make in (flatten, chunk, unbind, movedim, repeat_interleave, diff, nonzero, searchsorted, argsort, one_hot):
        yield from make(Cases(make.__name__), Draw(make.__name__))
