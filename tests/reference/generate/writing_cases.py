"""Cases for the operators that write into a copy of a tensor."""

from collections.abc import Iterator

import torch
from torch import Tensor

from cases import Case, Cases
from catalogue import Operator
from inputs import BIG, INF, NAN, Draw, bools, floats, ints


def _overwritten(x: Tensor, values: Tensor, write: Operator) -> Tensor:
    """write(x, values) decides where each element comes from. PyTorch would give an overwritten value a gradient."""
    sources = torch.arange(x.numel() + values.numel())
    written = write(sources[: x.numel()].reshape(x.shape), sources[x.numel():].reshape(values.shape))
    return torch.cat([x.flatten(), values.flatten()])[written]


def _index_put(x: Tensor, indices: list[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    if accumulate:
        return x.index_put(tuple(indices), values, accumulate=True)
    return _overwritten(x, values, lambda whole, part: whole.index_put(tuple(indices), part))


def _used(src: Tensor, index: Tensor) -> Tensor:
    """PyTorch takes a src larger than the index, but cannot differentiate it."""
    return src.expand(index.shape) if src.ndim == 0 else src[tuple(slice(size) for size in index.shape)]


def _scatter_reduce(x: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool = True) -> Tensor:
    if reduce in ("amax", "amin") and not include_self and x.is_floating_point():
        # PyTorch would count an element of x that is left out as a tie.
        x, include_self = x.scatter(dim, index, -INF if reduce == "amax" else INF), True
    return x.scatter_reduce(dim, index, _used(src, index), reduce, include_self=include_self)


def _scatter(x: Tensor, dim: int, index: Tensor, src: Tensor | None = None, reduce: str | None = None,
             value: float = 0) -> Tensor:
    if src is None:
        src = torch.tensor(value, dtype=x.dtype)
    if x.is_complex() and reduce is not None:
        # scatter_reduce takes no complex numbers, so each slice of the index has a turn of its own.
        for positions, part in zip(index.split(1, dim), src.split(1, dim), strict=True):
            there = x.gather(dim, positions)
            x = x.scatter(dim, positions, there + part if reduce == "add" else there * part)
        return x
    if reduce is not None:
        return _scatter_reduce(x, dim, index, src, {"add": "sum", "multiply": "prod"}[reduce])
    return _overwritten(x, src, lambda whole, part: whole.scatter(dim, index, _used(part, index)))


OPERATORS: dict[str, Operator] = {
    "index_put": _index_put,
    "scatter": _scatter,
    "scatter_reduce": _scatter_reduce,
    "slice_scatter": lambda x, src, **options: x.slice_scatter(src, **options),
    "select_scatter": lambda x, src, dim, index: x.select_scatter(src, dim, index),
}


def index_put(case: Cases, draw: Draw) -> Iterator[Case]:
    for accumulate in (False, True):
        mode = {"accumulate": accumulate}
        yield from case("rows", x=draw(4, 2), indices=[ints([3, -3])], values=draw(2, 2), **mode).both()
        yield case("repeats", x=draw(3, 2), indices=[ints([2, 0, -1]), ints([1])], values=draw(3), **mode)
        yield case("values broadcast", x=draw(3, 2), indices=[ints([[0], [2]])], values=draw(2), **mode)
        yield case("a mask", x=draw(2, 2), indices=[bools([[1, 0], [1, 1]])], values=draw(3), **mode)
        yield case("one number", x=draw(3, 2), indices=[bools([1, 0, 1])], values=draw(), **mode)
        yield case("int64", x=ints([1, 2]), indices=[ints([1, 1])], values=ints([BIG, 2]), **mode)
        yield case("bool", x=bools([1, 0]), indices=[ints([0, 1])], values=bools([0, 1]), **mode)
        yield case("complex", x=draw.complex(3), indices=[ints([2, 0, 2])], values=draw.complex(3), **mode)
        yield case("no positions", x=draw(2), indices=[draw.ints(0)], values=draw(0), **mode)
        yield case.refused("out of range", x=draw(2), indices=[ints([2])], values=draw(1), **mode)
        yield case.refused("too many values", x=draw(3), indices=[ints([0, 1])], values=draw(3), **mode)


def scatter(case: Cases, draw: Draw) -> Iterator[Case]:
    repeats = ints([[2, 0, 2], [1, 1, 1]])
    for reduce in (None, "add", "multiply"):
        yield from case("repeats", x=draw(2, 4), dim=1, index=repeats, src=draw(2, 3), reduce=reduce).both()
        yield case("a larger x and src", x=draw(3, 4), dim=-2, index=repeats, src=draw(3, 5), reduce=reduce)
        yield case("one number", x=draw(2, 3), dim=1, index=repeats, src=draw(), reduce=reduce)
        yield case("a value", x=draw(2, 3), dim=1, index=repeats, reduce=reduce, value=1.5)
        yield case("complex", x=draw.complex(2, 4), dim=1, index=repeats, src=draw.complex(2, 3), reduce=reduce)
        yield case("rank 0", x=draw(), dim=0, index=ints(0), src=draw(), reduce=reduce)
        yield case("int64", x=ints([1, BIG]), dim=0, index=ints([0, 0]), src=ints([3, BIG]), reduce=reduce)
        yield case("bool", x=bools([1, 0, 1]), dim=0, index=ints([0, 1]), src=bools([0, 1]), reduce=reduce)
    for value in (BIG, 2.5):
        yield case("a value takes the dtype of x", x=ints([1, 2]), dim=0, index=ints([1]), value=value)
    yield case("an empty index", x=draw(2), dim=0, index=draw.ints(0), src=draw(3))
    yield case.refused("a negative index", x=draw(2), dim=0, index=ints([-1]), src=draw(1))
    yield case.refused("src is too small", x=draw(3), dim=0, index=ints([0, 1]), src=draw(1))
    yield case.refused("no such reduction", x=draw(2), dim=0, index=ints([0]), src=draw(1), reduce="amax")


def scatter_reduce(case: Cases, draw: Draw) -> Iterator[Case]:
    index, groups = ints([[2, 0, 2, 2], [1, 1, 0, 1]]), ints([0, 0, 1, 1, 1, 3])
    for reduce in ("prod", "sum", "mean", "amax", "amin"):
        for include_self in (True, False):
            mode = {"reduce": reduce, "include_self": include_self}
            x, src = draw.distinct(2, 2, 4)
            yield from case("repeats", x=x, dim=1, index=index, src=src, **mode).both()
            yield case("a larger x and src", x=draw(3, 5), dim=0, index=index, src=draw(3, 4), **mode)
            ties = floats([2, 0, 0, 3, 0, 0])
            yield case("ties and zeros", x=floats([2, 3, 0, 0]), dim=0, index=groups, src=ties, **mode)
            yield case("int64", x=draw.ints(4), dim=0, index=groups, src=draw.ints(6, low=-9), **mode)
            special = floats([1, NAN, INF, 2, 3, 4])
            yield case.forward("special values", x=floats([1, 2, NAN, NAN]), dim=0, index=groups, src=special, **mode)
            if reduce != "mean":
                yield case("bool", x=draw.bools(4), dim=0, index=groups, src=draw.bools(6), **mode)
        yield case("rank 0", x=draw(), dim=0, index=ints(0), src=draw(), reduce=reduce)
    yield case.refused("out of range", x=draw(2), dim=0, index=ints([2]), src=draw(1), reduce="amax")
    yield case.refused("no such reduction", x=draw(2), dim=0, index=ints([0]), src=draw(1), reduce="median")


def slice_scatter(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("every second column", x=draw(2, 5), src=draw(2, 2), dim=1, start=1, step=2).both()
    yield case("bounds from the end, and beyond it", x=draw(4, 2), src=draw(3, 2), start=-3, end=100)
    yield case.forward("complex", x=draw.complex(3), src=draw.complex(2), start=1)
    yield case("the whole", x=draw(3), src=draw(3))
    yield case("nothing", x=draw(3), src=draw(0), start=2, end=1)
    yield case("int64", x=ints([1, 2, 3]), src=ints([BIG]), end=1)
    yield case.refused("src does not broadcast", x=draw(4), src=draw(1), end=2)
    yield case.refused("step 0", x=draw(1), src=draw(1), step=0)


def select_scatter(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("a middle dim", x=draw(2, 3, 2), src=draw(2, 2), dim=1, index=1).both()
    yield case("from the end", x=draw(3), src=draw(), dim=-1, index=-1)
    yield case("bool", x=draw.bools(2, 3), src=draw.bools(3), dim=0, index=0)
    yield case.refused("src does not broadcast", x=draw(2, 3), src=draw(1), dim=0, index=0)
    yield case.refused("out of range", x=draw(2), src=draw(), dim=0, index=2)


def cases() -> Iterator[Case]:
    for make in (index_put, scatter, scatter_reduce, slice_scatter, select_scatter):
        yield from make(Cases(make.__name__), Draw(make.__name__))
