"""Convolutions and poolings of every rank. The plain cases of conv2d, max_pool2d and avg_pool2d are in nn_cases.py."""

from collections.abc import Callable, Iterator
from typing import Any

import torch.nn.functional as F

from cases import Case, Cases
from inputs import INF, NAN, Draw, floats

RANKS = (1, 2, 3)


def _taking_x(name: str) -> Callable[..., Any]:
    return lambda x, **settings: getattr(F, name)(x, **settings)


def _first(rank: int, *numbers: int) -> list[int]:
    return list(numbers[:rank])


def convolution(case: Cases, draw: Draw, rank: int) -> Iterator[Case]:
    size, kernel, ones = _first(rank, 4, 2, 3), _first(rank, 3, 2, 2), [1] * rank
    if rank != 2:
        yield from case("plain", x=draw(2, 2, *size), weight=draw(2, 2, *kernel), bias=draw(2)).both()
        options = {"stride": _first(rank, 2, 1, 3), "padding": _first(rank, 2, 0, 1), "groups": 2}
        yield case("all options", x=draw(2, *size), weight=draw(4, 1, *kernel), bias=draw(4),
                   dilation=_first(rank, 2, 1, 2), **options)
        yield case("integers", x=draw.ints(1, 2, *size), weight=draw.ints(2, 2, *kernel), padding=[1])
        yield case("empty batch", x=draw(0, 1, *size), weight=draw(2, 1, *kernel), bias=draw(2))
        yield case.refused("kernel too large", x=draw(1, 1, *ones), weight=draw(1, 1, *kernel))
        yield case.refused("channels differ", x=draw(1, 2, *ones), weight=draw(1, 3, *ones))
    yield case("same, with more at the end", x=draw(1, 1, *size), weight=draw(2, 1, *_first(rank, 4, 2, 1)),
               bias=draw(2), padding="same")
    yield case("same, dilated beyond x", x=draw(1, *size), weight=draw(1, 1, *kernel), padding="same", dilation=[3])
    yield case("valid", x=draw(1, 1, *size), weight=draw(1, 1, *kernel), padding="valid", stride=[2])
    yield case.refused("same with a stride", x=draw(1, 1, *size), weight=draw(1, 1, *ones), padding="same", stride=[2])
    yield case.refused("unknown padding", x=draw(1, 1, *ones), weight=draw(1, 1, *ones), padding="full")


def transposed(case: Cases, draw: Draw, rank: int) -> Iterator[Case]:
    size, kernel, ones = _first(rank, 3, 2, 1), _first(rank, 2, 1, 2), [1] * rank
    yield from case("plain", x=draw(2, 2, *size), weight=draw(2, 2, *kernel), bias=draw(2), stride=[2]).both()
    yield case("all options", x=draw(2, *size), weight=draw(2, 2, *_first(rank, 3, 2, 2)), bias=draw(4), groups=2,
               stride=_first(rank, 3, 1, 2), padding=_first(rank, 2, 1, 0), output_padding=_first(rank, 2, 0, 1),
               dilation=_first(rank, 1, 2, 1))
    yield case("output_padding beyond the stride", x=draw(1, 1, *size), weight=draw(1, 1, *kernel), bias=draw(1),
               output_padding=_first(rank, 2, 1, 0), dilation=_first(rank, 3, 2, 1))
    yield case("kernel of one", x=draw(1, 3, *size), weight=draw(3, 2, *ones), bias=draw(2))
    yield case("integers", x=draw.ints(1, 2, *size), weight=draw.ints(2, 1, *kernel), bias=draw.ints(2), stride=[2],
               groups=2)
    yield case("empty batch", x=draw(0, 1, *size), weight=draw(1, 2, *kernel), bias=draw(2))
    yield case.refused("channels differ", x=draw(1, 2, *ones), weight=draw(3, 2, *ones))
    yield case.refused("output_padding too large", x=draw(1, 1, *ones), weight=draw(1, 1, *ones), output_padding=[1])
    yield case.refused("padding leaves nothing", x=draw(1, 1, *ones), weight=draw(1, 1, *ones), padding=[1])


def pool(case: Cases, draw: Draw, rank: int) -> Iterator[Case]:
    size, kernel, image = _first(rank, 6, 3, 2), _first(rank, 3, 2, 2), draw.distinct
    padded = {"kernel_size": kernel, "stride": [2], "padding": _first(rank, 1, 1, 0), "ceil_mode": True}
    yield from case("ceil_mode with padding", x=image(1, 2, *size), **padded).both()
    if case.op != "avg_pool3d":  # PyTorch refuses this there alone
        yield case("ceil_mode, a window larger than x", x=image(2, *_first(rank, 2, 3, 3)), kernel_size=[3],
                   stride=[2], ceil_mode=True)
    yield case("overlapping", x=image(2, 1, *size), kernel_size=kernel, stride=[1])
    yield case("empty batch", x=image(0, 1, *size), kernel_size=kernel)
    yield case.refused("padding over half the kernel", x=image(1, 1, *size), kernel_size=[2], padding=[2])
    if case.op.startswith("max"):
        yield case("dilation", x=-image(1, *size).abs(), dilation=_first(rank, 2, 2, 1), **padded)
        if case.op in ("max_pool1d", "max_pool3d"):
            yield case("return_indices", x=image(1, *size), return_indices=True, **padded)
        special = floats([1, NAN, NAN, 2, -INF, -INF, INF, 1, 3, 3]).reshape(*[1] * rank, 10)
        yield case.forward("special values and ties", x=special, kernel_size=[*[1] * (rank - 1), 2])
        if rank > 1:
            yield case("integers", x=draw.ints(1, *size), **padded)
        return
    yield case("padding does not count", x=image(1, *size), count_include_pad=False, **padded)
    yield case("integers", x=draw.ints(1, *size, low=-40, high=40), **padded)
    if rank > 1:
        yield case("divisor", x=image(1, *size), divisor_override=-3, **padded)
        yield case.refused("divisor 0", x=image(1, *size), kernel_size=kernel, divisor_override=0)


def adaptive(case: Cases, draw: Draw, rank: int) -> Iterator[Case]:
    size = _first(rank, 5, 3)
    yield from case("windows overlap", x=draw(2, 1, *size), output_size=_first(rank, 3, 2)).both()
    yield case("more outputs than inputs", x=draw(1, *size), output_size=_first(rank, 7, 4))
    yield case("global", x=draw(2, 2, *size), output_size=[1] * rank)
    yield case("empty batch", x=draw(0, 2, *size), output_size=[2] * rank)
    yield case.forward("no outputs", x=draw(1, 2, *size), output_size=_first(rank, 0, 2))
    yield case.refused("negative size", x=draw(1, 1, *size), output_size=_first(rank, -1, 2))


MAKERS: dict[str, tuple[Callable[[Cases, Draw, int], Iterator[Case]], int]] = {
    pattern.format(rank): (make, rank)
    for pattern, make, ranks in (
        ("conv{}d", convolution, RANKS),
        ("conv_transpose{}d", transposed, RANKS),
        ("max_pool{}d", pool, RANKS),
        ("max_pool{}d_with_indices", pool, RANKS),
        ("avg_pool{}d", pool, RANKS),
        ("adaptive_avg_pool{}d", adaptive, (1, 2)),
    )
    for rank in ranks
}
OPERATORS = {name: _taking_x(name) for name in MAKERS}


def cases() -> Iterator[Case]:
    for op, (make, rank) in MAKERS.items():
        yield from make(Cases(op), Draw(op), rank)
