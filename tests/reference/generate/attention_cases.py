"""Attention with dropout and with grouped queries."""

from collections.abc import Iterator

from torch import Tensor

from cases import Case, Cases
from inputs import Draw


def cases() -> Iterator[Case]:
    case, draw = Cases("scaled_dot_product_attention"), Draw("attention with dropout and groups")

    def heads(query: int, key: int, value: int, *batch: int) -> dict[str, Tensor]:
        shapes = {"query": (query, 2, 2), "key": (key, 3, 2), "value": (value, 3, 1)}
        return {name: draw(*batch, *shape) for name, shape in shapes.items()}

    yield from case("groups and dropout", **heads(4, 2, 2), dropout_p=0.3, seed=5, enable_gqa=True).both()
    yield case("dropout, causal", **heads(2, 2, 2), is_causal=True, dropout_p=0.5, seed=-1)
    yield case("dropout, additive mask", **heads(2, 1, 1), mask=draw(2, 3), dropout_p=0.25, seed=2)
    yield case("groups in a batch, with a mask", **heads(4, 2, 2, 2), mask=draw(4, 1, 3), enable_gqa=True)
    yield case("keys and values in other groups", **heads(6, 2, 3), is_causal=True, enable_gqa=True)
    yield case("one group", **heads(3, 1, 1), enable_gqa=True)
    yield case.refused("groups without enable_gqa", **heads(4, 2, 2))
    yield case.refused("uneven groups", **heads(3, 2, 2), enable_gqa=True)
    yield case.refused("groups without heads", query=draw(2, 2), key=draw(2, 2), value=draw(2, 2), enable_gqa=True)
    yield case.refused("dropout above 1", **heads(1, 1, 1), dropout_p=1.5, seed=0)
