"""Cases for the resampling operators."""

from collections.abc import Iterator
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from cases import Case, Cases
from inputs import Draw, floats

OPERATORS = {
    "interpolate": lambda x, **settings: F.interpolate(x, **settings),
    "grid_sample": lambda x, grid, **settings: F.grid_sample(x, grid, **settings),
    "affine_grid": F.affine_grid,
    "pixel_shuffle": lambda x, upscale_factor: F.pixel_shuffle(x, upscale_factor),
    "pixel_unshuffle": lambda x, downscale_factor: F.pixel_unshuffle(x, downscale_factor),
}


def interpolate(case: Cases, draw: Draw) -> Iterator[Case]:
    def image() -> Tensor:
        return draw(1, 1, 3, 7)

    yield from case("bilinear", x=draw(2, 2, 2, 3), size=[3, 4], mode="bilinear").both()
    for mode in ("nearest", "nearest-exact", "area"):
        yield case(f"{mode}, a line", x=draw(1, 2, 6), size=[14], mode=mode)
        yield case(f"{mode}, an image", x=image(), scale_factor=[1.7, 0.6], mode=mode)
        yield case(f"{mode}, a volume", x=draw(1, 1, 2, 3, 4), size=[3, 2, 3], mode=mode).single()
    settings: dict[str, Any]
    for settings in ({"align_corners": False}, {"align_corners": True}, {"recompute_scale_factor": True}):
        yield case("linear", x=draw(1, 2, 5), scale_factor=[1.5], mode="linear", **settings)
        yield case("trilinear", x=draw(1, 1, 2, 3, 4), scale_factor=[1.6, 0.7, 0.8], mode="trilinear", **settings)
        for mode in ("bilinear", "bicubic"):
            yield case(mode, x=image(), scale_factor=[1.5, 0.45], mode=mode, **settings)
            yield case("antialiased", x=image(), scale_factor=[1.5, 0.45], mode=mode, antialias=True, **settings)
    yield case("lanczos", x=image(), size=[4, 3], mode="lanczos", antialias=True)
    yield case.forward("inter-area, shrinking", x=image(), size=[2, 3], mode="inter-area")
    yield case.forward("inter-area, growing", x=image(), size=[5, 4], mode="inter-area")
    yield case("one output, aligned", x=image(), size=[1, 1], mode="bilinear", align_corners=True)
    yield case("one input", x=draw(1, 2, 1, 1), size=[2, 3], mode="bicubic")
    yield case("the same size", x=image(), size=[3, 7], mode="bicubic")
    yield case("empty batch", x=draw(0, 2, 3), size=[4])
    yield case.refused("no size", x=image())
    yield case.refused("two sizes", x=image(), size=[2, 2], scale_factor=[2.0, 2.0])
    yield case.refused("size 0", x=image(), scale_factor=[0.1, 1.0])
    yield case.refused("mode of another rank", x=image(), size=[2, 2], mode="linear")
    yield case.refused("nearest with corners", x=image(), size=[2, 2], align_corners=False)
    yield case.refused("nearest with antialias", x=image(), size=[2, 2], antialias=True)


def grid_sample(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("default", x=draw(2, 2, 3, 4), grid=draw(2, 2, 2, 2, low=-0.7, high=0.7)).both()
    for mode in ("bilinear", "nearest", "bicubic"):
        for padding in ("zeros", "border", "reflection"):
            for align in (False, True):
                settings = {"mode": mode, "padding_mode": padding, "align_corners": align}
                yield case("an image", x=draw(1, 1, 3, 4), grid=draw(1, 2, 3, 2, low=-1.6, high=1.6), **settings)
                yield case("a volume", x=draw(1, 1, 2, 3, 2), grid=draw(1, 1, 2, 2, 3, low=-1.6, high=1.6), **settings)
    yield case("far away", x=draw(1, 1, 2, 3), grid=draw(1, 2, 3, 2, low=-9, high=9), padding_mode="reflection")
    yield case("one pixel", x=draw(1, 2, 1, 1), grid=draw(1, 1, 3, 2), padding_mode="reflection", align_corners=True)
    yield case("five channels", x=draw(1, 5, 2, 2), grid=draw(1, 1, 3, 2, low=-1, high=1)).single()
    halves = floats([[[[-0.5, 0], [0, 0], [0.5, 0]]]])
    yield case.forward("halves go to the even pixel", x=draw(1, 1, 1, 4), grid=halves, mode="nearest")
    yield case("no points", x=draw(1, 1, 2, 2), grid=draw(1, 0, 2, 2))
    yield case.refused("no pixels", x=draw(1, 1, 0, 2), grid=draw(1, 1, 1, 2))
    yield case.refused("batches differ", x=draw(1, 1, 2, 2), grid=draw(2, 1, 1, 2))
    yield case.refused("three coordinates", x=draw(1, 1, 2, 2), grid=draw(1, 1, 1, 3))
    yield case.refused("unknown padding", x=draw(1, 1, 2, 2), grid=draw(1, 1, 1, 2), padding_mode="wrap")


def affine_grid(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("images", theta=draw(2, 2, 3), size=[2, 1, 2, 3]).both()
    for align in (False, True):
        yield case("a volume", theta=draw(1, 3, 4), size=[1, 5, 2, 3, 2], align_corners=align)
        yield case("one row", theta=draw(1, 2, 3), size=[1, 1, 1, 4], align_corners=align)
    yield case.refused("matrices of another rank", theta=draw(1, 3, 4), size=[1, 1, 2, 2])
    yield case.refused("size 0", theta=draw(1, 2, 3), size=[1, 1, 0, 2])


def pixel_shuffle(case: Cases, draw: Draw) -> Iterator[Case]:
    yield case("a batch", x=draw(2, 8, 1, 3), upscale_factor=2)
    yield case("integers", x=draw.ints(9, 2, 1), upscale_factor=3)
    yield case.refused("too few channels", x=draw(2, 2, 2), upscale_factor=2)


def pixel_unshuffle(case: Cases, draw: Draw) -> Iterator[Case]:
    yield case("a batch", x=draw(2, 2, 2, 6), downscale_factor=2)
    yield case("integers", x=draw.ints(1, 6, 3), downscale_factor=3)
    yield case.refused("odd width", x=draw(1, 2, 3), downscale_factor=2)


def cases() -> Iterator[Case]:
    for make in (interpolate, grid_sample, affine_grid, pixel_shuffle, pixel_unshuffle):
        yield from make(Cases(make.__name__), Draw(make.__name__))
