"""The complex family, and the other operators on complex tensors."""

from collections.abc import Iterator

import torch

from cases import Case, Cases
from catalogue import Operator
from inputs import INF, NAN, Draw, bools, floats, ints

OPERATORS: dict[str, Operator] = {
    "complex": lambda real, imag: torch.complex(*torch.broadcast_tensors(real, imag)),
    "polar": lambda abs, angle: torch.polar(*torch.broadcast_tensors(abs, angle)),
    "real": lambda x: torch.real(x),
    "imag": lambda x: torch.imag(x),
    "conj": lambda x: torch.conj(x),
    "angle": lambda x: torch.angle(x),
    "view_as_real": lambda x: torch.view_as_real(x),
    "view_as_complex": lambda x: torch.view_as_complex(x),
}

UNARY = """real imag conj angle view_as_real abs neg square sqrt rsqrt reciprocal exp expm1 log log1p log2 log10 sigmoid
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh""".split()


def family_cases() -> Iterator[Case]:
    draw = Draw("complex")
    yield from Cases("complex")("broadcasts", real=draw(2, 3), imag=draw(3)).both()
    yield from Cases("polar")("broadcasts", abs=draw(2, 3, low=0.1), angle=draw(3)).both()
    yield from Cases("view_as_complex")("pairs", x=draw(2, 3, 2)).both()
    yield Cases("view_as_complex")("one pair", x=draw(2))
    yield Cases("view_as_complex").refused("no pairs", x=draw(2, 3))
    for op in UNARY:
        yield from Cases(op)("in all four quadrants", x=draw.complex(2, 5)).both()
    for op in ("real", "conj", "angle"):
        yield Cases(op)("of real numbers", x=draw(5))
    yield Cases("angle").forward("of zeros and NaN", x=floats([0.0, -0.0, NAN, -INF]))
    for op in ("abs", "angle"):
        yield Cases(op)("at the origin", x=torch.tensor([0j, 3 - 4j], dtype=torch.complex128))


def elementwise_cases() -> Iterator[Case]:
    draw = Draw("complex elementwise")
    for op in ("add", "sub", "mul", "div", "pow"):
        yield from Cases(op)("complex, broadcast", a=draw.complex(2, 3), b=draw.complex(3)).both()
        yield Cases(op)("complex with real", a=draw.complex(3), b=draw(2, 1))
    yield Cases("mul")("complex64 with float64", a=draw.complex(3).cfloat(), b=draw(3)).within(1e-6, 1e-7)
    yield Cases("pow")("complex to whole powers", a=draw.complex(5), b=floats([2, -3, 0, 1, 40]))
    for op in ("sqrt", "log"):
        on_cut = torch.complex(floats([-4, -4]), floats([0.0, -0.0]))
        yield Cases(op)("on each side of the branch cut", x=on_cut)
    for op in ("expm1", "log1p"):
        yield Cases(op)("complex, near 0", x=draw.complex(4) * 1e-12).within(1e-13, 0)
    yield Cases("where")("complex", condition=draw.bools(2, 3), a=draw.complex(3), b=draw.complex(2, 1))
    yield Cases("masked_fill")("complex", x=draw.complex(2, 3), mask=bools([True, False, True]), value=1.5)
    yield Cases("cast")("to complex", x=draw(3), dtype="complex128")
    yield Cases("cast")("complex to bool", x=torch.tensor([0j, 1j, 2]), dtype="bool")
    special = torch.complex(floats([1, NAN, 1, INF, 1]), floats([2, 0, NAN, 0, -INF]))
    for op in ("isnan", "isfinite"):
        yield Cases(op)("complex", x=special)
    for op in ("eq", "ne"):
        yield Cases(op)("complex", a=torch.tensor([1 + 2j, 1 - 2j, 3 + 2j]), b=torch.tensor(1 + 2j))
    yield Cases("lt").refused("complex numbers have no order", a=draw.complex(2), b=draw.complex(2))


def shape_and_sum_cases() -> Iterator[Case]:
    draw = Draw("complex shapes")
    x = draw.complex(2, 3)
    for op in ("sum", "mean"):
        yield from Cases(op)("complex", x=x, dim=[0], keepdim=True).both()
    yield Cases("cumsum")("complex", x=x, dim=1)
    yield Cases("reshape")("complex", x=x, shape=[3, 2])
    yield Cases("expand")("complex", x=x, shape=[2, 2, 3])
    yield Cases("flip")("complex", x=x, dims=[1])
    yield Cases("slice")("complex", x=x, dim=1, step=2)
    yield Cases("split")("complex", x=x, sizes=[1, 2], dim=1).without(0)
    yield Cases("cat")("complex with real", tensors=[x, draw(1, 3)])
    yield Cases("pad")("complex", x=x, pad=[1, -1], value=2.5)
    yield Cases("tile")("complex", x=x, reps=[2, 1])
    yield Cases("triu")("complex", x=x)
    yield Cases("diag_embed")("complex", x=x)
    yield Cases("index")("complex", x=x, indices=[ints([1, 1, 0])])
    yield Cases("gather")("complex", x=x, dim=1, index=ints([[2, 2], [0, 1]]))
    yield Cases("index_add")("complex", x=x, dim=0, index=ints([1, 1]), source=draw.complex(2, 3))


def linalg_cases() -> Iterator[Case]:
    draw = Draw("complex linalg")
    matmul = Cases("matmul")
    yield from matmul("complex batches", a=draw.complex(2, 2, 3), b=draw.complex(3, 2)).both()
    yield matmul("a complex vector by a wide matrix", a=draw.complex(2), b=draw.complex(2, 5))
    yield matmul("complex vectors", a=draw.complex(3), b=draw.complex(3))
    yield matmul("complex, inner size 0", a=draw.complex(2, 0), b=draw.complex(0, 3))
    yield Cases("dot")("complex", a=draw.complex(2, 3), b=draw.complex(3))
    yield Cases("outer")("complex", a=draw.complex(2), b=draw.complex(3))
    yield Cases("trace")("complex", a=draw.complex(3, 3))
    yield Cases("einsum")("complex", equation="ij,kj,k->i", operands=[draw.complex(2, 3), draw.complex(2, 3), draw(2)])
    systems = draw.dominant(2, 3, 3) * 1j + draw(2, 3, 3, low=-0.5, high=0.5)
    yield from Cases("solve")("complex batches", a=systems, b=draw.complex(3, 2)).both()
    yield Cases("solve")("a complex vector", a=systems[0], b=draw.complex(3))
    yield from Cases("inv")("complex batches", a=systems).both()
    yield Cases("inv").refused("complex and singular", a=torch.tensor([[1, 1j], [1j, -1]]))


def cases() -> Iterator[Case]:
    yield from family_cases()
    yield from elementwise_cases()
    yield from shape_and_sum_cases()
    yield from linalg_cases()
