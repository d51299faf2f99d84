"""Cases for the losses that nn_cases.py lacks, and for the weights and soft targets of those that it has."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F

from cases import Case, Cases
from elementwise_cases import SPECIAL
from inputs import INF, NAN, Draw, floats, ints
from nn_cases import loss

OPERATORS = {
    name: lambda x, target, name=name, **settings: getattr(F, name)(x, target, **settings)
    for name in """l1_loss smooth_l1_loss kl_div nll_loss cross_entropy binary_cross_entropy
        binary_cross_entropy_with_logits""".split()
}

REDUCTIONS = ("mean", "sum", "none")
UNIT = {"low": 0.03, "high": 0.97}
POSITIVE = {"low": 0.2, "high": 3}


def _distance(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from loss(case, draw)
    yield case("broadcast", x=draw(2, 3), target=draw(3))
    yield case("no difference", x=floats([1, 2]), target=floats([1, 0]))
    yield case.forward("special values", x=floats(SPECIAL), target=draw(len(SPECIAL)), reduction="none")


def l1_loss(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from _distance(case, draw)
    for reduction in REDUCTIONS:
        yield case("weighted", x=draw(2, 3), target=draw(2, 3), reduction=reduction, weight=draw(2, 3, **POSITIVE))
    yield case.refused("weight of another shape", x=draw(2, 3), target=draw(2, 3), weight=draw(3))


def smooth_l1_loss(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from _distance(case, draw)
    for beta in 0.5, 3, 0:
        yield case("another beta", x=draw(9), target=draw(9), beta=beta, reduction="none")
    yield case("at the joins", x=floats([2, -2, 0]), target=floats([0, 0, 0]), beta=2)
    yield case.refused("negative beta", x=draw(2), target=draw(2), beta=-1)


def kl_div(case: Cases, draw: Draw) -> Iterator[Case]:
    for reduction in "batchmean", *REDUCTIONS:
        yield case(reduction, x=draw(2, 3), target=draw(2, 3, **UNIT), reduction=reduction)
        yield case(f"{reduction} of logarithms", x=draw(2, 3), target=draw(2, 3), reduction=reduction, log_target=True)
    yield case("length 17", x=draw(17), target=draw(17, **UNIT)).single()
    yield case("the batch is that of x", x=draw(3), target=draw(2, 3, **UNIT), reduction="batchmean")
    yield case("both broadcast", x=draw(3), target=draw(2, 1, **UNIT), reduction="sum")
    yield case("rank 0", x=draw(), target=draw(**UNIT), reduction="batchmean")
    yield case("size 0", x=draw(0, 2), target=draw(0, 2), reduction="sum")
    yield case("a target of 0", x=draw(3), target=floats([0, 1, 0]), reduction="none").only("x")
    special = {"x": floats([1, 1, -INF, NAN]), "target": floats([-1, NAN, 0.5, 0])}
    yield case.forward("special values", **special, reduction="none")
    yield case.refused("shape mismatch", x=draw(3), target=draw(2, **UNIT))
    yield case.refused("unknown reduction", x=draw(2), target=draw(2, **UNIT), reduction="average")


def _weighted_classes(case: Cases, draw: Draw, **settings: float) -> Iterator[Case]:
    """PyTorch has no gradient by these weights."""
    for reduction in REDUCTIONS:
        inputs = {"x": draw(4, 3), "target": ints([2, -100, 0, 2]), "weight": draw(3, **POSITIVE)}
        yield case("weighted", **inputs, reduction=reduction, **settings).only("x")
    image = {"x": draw(2, 3, 2, 2), "target": draw.indices(3, 2, 2, 2), "weight": draw(3, **POSITIVE)}
    yield from case("weighted pixels", **image, ignore_index=1, **settings).only("x").both()
    yield case("weighted, unbatched", x=draw(3), target=ints(1), weight=draw(3), reduction="sum", **settings).only("x")


def nll_loss(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from _weighted_classes(case, draw)
    for reduction in REDUCTIONS:
        yield case(reduction, x=draw(3, 4), target=ints([3, -100, 0]), reduction=reduction)
    yield case("unbatched", x=draw(3), target=ints(2))
    yield case("-inf off the target and in an ignored row", x=floats([[-1, -INF], [-INF, -1]]), target=ints([0, -100]))
    yield case("empty batch, sum", x=draw(0, 3), target=ints([]), reduction="sum")
    yield case("all ignored is NaN", x=draw(2, 3), target=ints([-100, -100]))
    yield case("all ignored is NaN, weighted", x=draw(1, 2), target=ints([-100]), weight=draw(2)).only("x")
    for target in 3, -1:
        yield case.refused("class out of range", x=draw(1, 3), target=ints([target]))
    yield case.refused("batches differ", x=draw(2, 3), target=ints([0, 1, 2]))
    yield case.refused("too few weights", x=draw(1, 3), target=ints([0]), weight=draw(2))


def cross_entropy(case: Cases, draw: Draw) -> Iterator[Case]:
    for smoothing in 0.2, 0, 1:
        yield from _weighted_classes(case, draw, label_smoothing=smoothing)
    for reduction in REDUCTIONS:
        yield case("soft", x=draw(2, 3), target=draw(2, 3, **UNIT), reduction=reduction)
    pixels = {"x": draw(2, 3, 2), "target": draw(2, 3, 2, **UNIT), "weight": draw(3, **POSITIVE)}
    yield from case("soft, weighted and smoothed pixels", **pixels, label_smoothing=0.2).both()
    yield case("soft, unbatched", x=draw(4), target=floats([0, 0.25, 0.75, 0]))
    yield case("soft, empty batch", x=draw(0, 3), target=draw(0, 3), reduction="sum")
    yield case("soft, mixed dtypes", x=draw(2, 3), target=torch.tensor([[0, 0.5, 0.5], [1, 0, 0]]))
    yield case.refused("soft, of the shape of classes", x=draw(2, 3), target=floats([0, 1]))
    yield case.refused("soft, ignoring a class", x=draw(2, 3), target=draw(2, 3, **UNIT), ignore_index=1)
    yield case.refused("too few weights", x=draw(1, 3), target=ints([0]), weight=draw(2))


def binary_cross_entropy(case: Cases, draw: Draw) -> Iterator[Case]:
    for reduction, shape in zip(REDUCTIONS, [(3,), (2, 1), (2, 3)]):
        inputs = {"x": draw(2, 3, **UNIT), "target": draw(2, 3, **UNIT), "weight": draw(*shape)}
        yield case("weighted", **inputs, reduction=reduction).only("x", "target")
    yield case.refused("weight is larger", x=draw(3, **UNIT), target=draw(3, **UNIT), weight=draw(2, 3))


def binary_cross_entropy_with_logits(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from binary_cross_entropy(case, draw)
    for reduction in REDUCTIONS:
        inputs = {"x": draw(2, 3), "target": draw(2, 3, **UNIT), "pos_weight": draw(3, **POSITIVE)}
        yield case("pos_weight", **inputs, reduction=reduction).only("x", "target")
    yield from case("both weights", **inputs, weight=draw(2, 1)).only("x", "target").both()
    far = {"x": floats([-1000, -1000, 0, 1000, 1000]), "target": floats([0, 1, 0.25, 0, 1]), "pos_weight": floats(3)}
    yield case("pos_weight, zero and large", **far, reduction="none").only("x", "target")
    yield case.refused("pos_weight is larger", x=draw(3), target=draw(3, **UNIT), pos_weight=draw(2, 3))


def cases() -> Iterator[Case]:
    binary = binary_cross_entropy, binary_cross_entropy_with_logits
    for make in l1_loss, smooth_l1_loss, kl_div, nll_loss, cross_entropy, *binary:
        yield from make(Cases(make.__name__), Draw(make.__name__))
