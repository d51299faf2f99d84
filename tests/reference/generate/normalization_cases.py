"""Cases for group_norm, and for the norms over several dims."""

from collections.abc import Iterator

import torch.nn.functional as F

from cases import Case, Cases
from inputs import NAN, Draw, floats

OPERATORS = {"group_norm": lambda x, num_groups, **others: F.group_norm(x, num_groups, **others)}


def group_norm(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("images", x=draw(2, 4, 2, 3), num_groups=2, weight=draw(4), bias=draw(4)).both()
    yield case("features", x=draw(2, 6), num_groups=2, weight=draw(6), eps=0.1)
    yield case("one group", x=draw(2, 3, 2), num_groups=1)
    yield case("a group for each channel", x=draw(1, 2, 17), num_groups=2, weight=draw(2), bias=draw(2)).single()
    yield case("empty batch", x=draw(0, 2, 3), num_groups=2, weight=draw(2), bias=draw(2))
    yield case.forward("NaN stays in its group", x=floats([[1, NAN, 3, 5]]), num_groups=2, weight=draw(4))
    yield case.refused("groups do not divide", x=draw(2, 3, 2), num_groups=2)
    yield case.refused("a weight for each group", x=draw(2, 4, 2), num_groups=2, weight=draw(2))
    yield case.refused("rank 1", x=draw(4), num_groups=2)


def several_dims(case: Cases, draw: Draw) -> Iterator[Case]:
    bias = {"bias": draw(2, 3)} if case.op == "layer_norm" else {}
    yield from case("two dims", x=draw(2, 2, 3), weight=draw(2, 3), normalized_shape=[2, 3], **bias).both()
    yield case("all dims", x=draw(2, 1, 3), normalized_shape=[2, 1, 3])
    yield case.refused("other dims", x=draw(2, 2, 3), normalized_shape=[3, 2])
    yield case.refused("a flat weight", x=draw(2, 2, 3), weight=draw(6), normalized_shape=[2, 3])


def cases() -> Iterator[Case]:
    yield from group_norm(Cases("group_norm"), Draw("group_norm"))
    for op in ("layer_norm", "rms_norm"):
        yield from several_dims(Cases(op), Draw(f"{op} over several dims"))
