"""Fourier transforms, the shifts of their spectra, and the short-time transform."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from cases import Case, Cases
from inputs import Draw, floats

KINDS = ("fft", "ifft", "rfft", "irfft")


def _from_x(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, **settings: function(x, **settings)


def _istft(x: Tensor, window: Tensor | None = None, **settings: Any) -> Tensor:
    """The catalogue promotes a real window to the dtype of x."""
    if window is not None and window.is_complex() and not window.imag.any():
        window = window.real
    return torch.istft(x, window=window, **settings)


NAMES = [kind + suffix for kind in KINDS for suffix in ("", "2", "n")] + ["fftshift", "ifftshift"]
OPERATORS = {name: _from_x(getattr(torch.fft, name)) for name in NAMES} | {
    "stft": lambda x, return_complex=True, **settings: torch.stft(x, return_complex=return_complex, **settings),
    "istft": _istft,
}


def _inputs(op: str, draw: Draw) -> Callable[..., Tensor]:
    """Draws what the operator is made for."""
    return draw if op.startswith("rfft") else draw.complex


def along_one_dim(op: str) -> Iterator[Case]:
    case, draw = Cases(op), Draw(op)
    x = _inputs(op, draw)
    yield from case("rows", x=x(2, 6)).both()
    yield case("an odd length", x=x(5), norm="forward")
    yield case("padded columns", x=x(3, 5), n=7, dim=0, norm="ortho")
    yield case("cut", x=x(2, 7), n=4, norm="backward")
    yield case("one point", x=x(2, 3), n=1)
    yield case("no lines", x=x(0, 3))
    yield case.forward("only padding", x=x(2, 0), n=3)
    yield case.forward("integers", x=draw.ints(4))
    if op == "rfft":
        yield case.refused("complex", x=draw.complex(4))
    else:
        yield case("real", x=draw(2, 4))
    yield case.refused("rank 0", x=floats(1.5))
    yield case.refused("no points", x=x(2, 0))
    yield case.refused("a negative n", x=x(4), n=-1)
    yield case.refused("an unknown norm", x=x(4), norm="unitary")


def along_two_dims(op: str) -> Iterator[Case]:
    case, x = Cases(op), _inputs(op, Draw(op))
    yield from case("a batch", x=x(2, 2, 3)).both()
    yield case("sizes and dims", x=x(3, 1, 3), s=[2, 5], dim=[2, 0], norm="ortho")
    yield case.refused("a vector", x=x(4))


def along_dims(op: str) -> Iterator[Case]:
    case, x = Cases(op), _inputs(op, Draw(op))
    yield from case("all dims", x=x(2, 2, 3)).both()
    yield case("the last dims", x=x(2, 3, 2), s=[2, 3], norm="forward")
    yield case("a size left as it is", x=x(3, 3), s=[4, -1], dim=[-1, 0], norm="ortho")
    yield case.refused("a dim twice", x=x(2, 3), dim=[1, -1])
    yield case.refused("more sizes than dims", x=x(3), s=[2, 2])
    yield case.refused("sizes for other dims", x=x(2, 3), s=[2], dim=[0, 1])


def shifts(op: str) -> Iterator[Case]:
    case, draw = Cases(op), Draw(op)
    yield from case("all dims", x=draw(3, 4)).both()
    yield case("one dim", x=draw.complex(2, 5), dim=[-1])
    yield case.forward("integers", x=draw.ints(5))
    yield case.refused("rank 0", x=floats(1.5))


def stft() -> Iterator[Case]:
    case, draw = Cases("stft"), Draw("stft")
    yield from case("a batch", x=draw(2, 7), n_fft=4, hop_length=2, window=draw(4)).both()
    yield case("the defaults", x=draw(9), n_fft=8)
    yield case("an odd frame", x=draw(9), n_fft=5, hop_length=3, normalized=True, return_complex=False)
    yield case("gaps and a rest", x=draw(12), n_fft=3, hop_length=4, center=False)
    yield case("a short window", x=draw(9), n_fft=6, hop_length=3, win_length=3, window=draw(3))
    yield case("a short rectangle", x=draw(9), n_fft=6, hop_length=3, win_length=4, center=False)
    yield case("aligned", x=draw(9), n_fft=6, hop_length=2, win_length=2, center=False, align_to_window=True)
    for mode in ("constant", "replicate", "circular"):
        yield case(mode, x=draw(5), n_fft=4, hop_length=2, pad_mode=mode)
    yield case("both sides", x=draw(6), n_fft=4, hop_length=3, window=draw(4), onesided=False)
    yield case("a complex signal", x=draw.complex(2, 5), n_fft=4, hop_length=3, window=draw(4))
    yield case("a complex window", x=draw(6), n_fft=3, hop_length=2, window=draw.complex(3))
    yield case.refused("complex and onesided", x=draw.complex(6), n_fft=4, onesided=True)
    yield case.refused("integers", x=draw.ints(6), n_fft=4)
    yield case.refused("rank 3", x=draw(1, 1, 6), n_fft=4)
    yield case.refused("too short for a frame", x=draw(3), n_fft=4, center=False)
    yield case.refused("too short to reflect", x=draw(2), n_fft=4)
    yield case.refused("no hop", x=draw(6), n_fft=3)
    yield case.refused("a window of another length", x=draw(6), n_fft=4, window=draw(3))


def istft() -> Iterator[Case]:
    case, draw = Cases("istft"), Draw("istft")

    def framing(n_fft: int, window_length: int) -> dict[str, Any]:
        window = draw(window_length, low=0.5)
        return {"n_fft": n_fft, "hop_length": 2, "win_length": window_length, "window": window}

    yield from case("a batch", x=draw.complex(2, 3, 3), **framing(4, 4)).both()
    yield case("the defaults", x=draw.complex(5, 3), n_fft=8)
    yield case("odd, not centred", x=draw.complex(3, 2), center=False, normalized=True, **framing(5, 5))
    yield case("a short window, cut", x=draw.complex(4, 3), length=3, **framing(6, 4))
    yield case("padded", x=draw.complex(3, 2), length=7, **framing(4, 4))
    yield case("both sides", x=draw.complex(4, 3), **framing(4, 4))
    yield case("complex", x=draw.complex(2, 3, 3), return_complex=True, **framing(3, 3))
    turned = torch.complex(draw(4, low=1), draw(4, low=-0.5, high=0.5))
    yield case("a complex window", x=draw.complex(4, 3), n_fft=4, window=turned, return_complex=True)
    yield case.refused("real", x=draw(3, 3), n_fft=4)
    yield case.refused("other bins", x=draw.complex(5, 3), n_fft=4)
    yield case.refused("complex and onesided", x=draw.complex(3, 3), n_fft=4, return_complex=True)
    yield case.refused("a gap", x=draw.complex(3, 3), n_fft=4, hop_length=4, window=floats([0, 1, 1, 1]))


def cases() -> Iterator[Case]:
    for kind in KINDS:
        yield from along_one_dim(kind)
        yield from along_two_dims(kind + "2")
        yield from along_dims(kind + "n")
    yield from shifts("fftshift")
    yield from shifts("ifftshift")
    yield from stft()
    yield from istft()
