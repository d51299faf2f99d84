"""The recurrent layers, and ctc_loss."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import conventions
from cases import Case, Cases
from inputs import Draw, ints


def _layer(
    kind: Any,
    x: Tensor,
    h0: Tensor | None = None,
    c0: Tensor | None = None,
    lengths: Tensor | None = None,
    reverse: bool = False,
    **weights: Tensor,
) -> list[Tensor]:
    """One direction of PyTorch's bidirectional module. What is left out is zeros."""
    is_lstm = kind is nn.LSTM
    hidden, outputs = len(weights["weight_ih"]) // (4 if is_lstm else 3), weights["weight_hh"].shape[1]
    projection = {"proj_size": outputs} if "weight_hr" in weights else {}
    module = kind(weights["weight_ih"].shape[1], hidden, bidirectional=True, dtype=x.dtype, **projection)
    parameters = {name: weights.get(name.split("_l0")[0], 0 * own) for name, own in module.named_parameters()}

    def twice(state: Tensor | None, width: int) -> Tensor:
        return x.new_zeros(2, x.shape[1], width) if state is None else torch.stack([state, state])

    first = (twice(h0, outputs), twice(c0, hidden)) if is_lstm else twice(h0, outputs)
    sequences = x if lengths is None else pack_padded_sequence(x, lengths.long(), enforce_sorted=False)
    y, last = torch.func.functional_call(module, parameters, (sequences, first))
    if lengths is not None:
        y = pad_packed_sequence(y, total_length=len(x))[0]
    return [y.chunk(2, -1)[int(reverse)], *(part[int(reverse)] for part in (last if is_lstm else [last]))]


OPERATORS = {
    "lstm_layer": partial(_layer, nn.LSTM),
    "gru_layer": partial(_layer, nn.GRU),
    "ctc_loss": conventions.ctc_loss,
}


def recurrent(op: str, gates: int) -> Iterator[Case]:
    case, draw = Cases(op), Draw(op)

    def bare(steps: int, batch: int, hidden: int = 2, outputs: int = 2) -> dict[str, Tensor]:
        small = partial(draw, gates * hidden, low=-1, high=1)
        return {"x": draw(steps, batch, 2), "weight_ih": small(2), "weight_hh": small(outputs)}

    def whole(steps: int, batch: int, hidden: int = 2) -> dict[str, Tensor]:
        biases = {"bias_ih": draw(gates * hidden), "bias_hh": draw(gates * hidden)}
        state = {"h0": draw(batch, 2)} | ({"c0": draw(batch, hidden)} if gates == 4 else {})
        return bare(steps, batch, hidden) | biases | state

    yield from case("biases and a state", **whole(3, 2)).both()
    yield case("only weights", **bare(4, 1, 3, 3))
    yield case("one step, one bias", **bare(1, 2), bias_hh=draw(gates * 2))
    yield case("reverse", **whole(3, 1), reverse=True)
    yield case("lengths", **whole(4, 3), lengths=ints([1, 3, 2]))
    yield case("lengths, reverse", **whole(3, 3), lengths=ints([2, 3, 2]), reverse=True).single()
    yield case("only the last h is used", **bare(3, 2)).without(*((0, 2) if gates == 4 else (0,)))
    yield case("empty batch", **whole(2, 0))
    if gates == 4:
        yield from case("projected", **whole(3, 2, 3), weight_hr=draw(2, 3), lengths=ints([2, 3])).both()
    yield case.refused("no steps", **bare(0, 2))
    yield case.refused("a length of 0", **bare(2, 2), lengths=ints([2, 0]))
    yield case.refused("a state for another batch", **bare(2, 2), h0=draw(3, 2))
    yield case.refused("other inputs", **bare(2, 2) | {"x": draw(2, 2, 3)})


def ctc() -> Iterator[Case]:
    case, draw = Cases("ctc_loss"), Draw("ctc_loss")

    def inputs(targets: Any, steps: Any, labels: Any, *shape: int) -> dict[str, Tensor]:
        lengths = {"input_lengths": ints(steps), "target_lengths": ints(labels)}
        return {"log_probs": draw(*shape, low=-3, high=0), "targets": ints(targets)} | lengths

    padded = [[1, 1, 2], [2, 1, -1]]
    yield from case("padded, with a repeat", **inputs(padded, [5, 4], [3, 2], 5, 2, 3)).both()
    yield case("concatenated", **inputs([0, 1, 1, 0], [3, 4, 2], [2, 1, 1], 4, 3, 3), blank=2, reduction="none")
    yield case("17 states", **inputs([[1, 2, 1, 2, 2, 1, 2, 1]], [11], [8], 11, 1, 3), reduction="sum")
    yield case("no labels, and no steps either", **inputs(padded, [3, 0], [0, 0], 3, 2, 3))
    yield case("unbatched", **inputs([2, 1], 3, 2, 4, 3), reduction="none")
    yield case("unbatched mean", **inputs([2, 1], 4, 2, 4, 3)).single()
    yield case("too few steps, zeroed", **inputs(padded, [3, 3], [3, 2], 3, 2, 3), zero_infinity=True)
    yield case.forward("too few steps", **inputs(padded, [3, 0], [3, 1], 3, 2, 3), reduction="none")
    yield case.refused("too many steps", **inputs(padded, [5, 4], [3, 2], 4, 2, 3))
    yield case.refused("too many labels", **inputs(padded, [4, 4], [4, 2], 4, 2, 3))
    yield case.refused("labels left over", **inputs([1, 2, 1], [4, 4], [1, 1], 4, 2, 3))
    yield case.refused("one length too few", **inputs(padded, [4], [1, 1], 4, 2, 3))
    yield case.refused("blank is no class", **inputs([1], [2], [1], 2, 1, 3), blank=3)
    yield case.refused("empty", **inputs([1], [0], [1], 0, 1, 3))


def cases() -> Iterator[Case]:
    yield from recurrent("lstm_layer", 4)
    yield from recurrent("gru_layer", 3)
    yield from ctc()
