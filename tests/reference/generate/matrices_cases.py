"""Cases for general eigenproblems, functions of a matrix, tensor products and distances."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

import conventions as own
from cases import Case, Cases
from inputs import BIG, INF, NAN, Draw, floats, ints
from linalg_cases import SINGULAR, of_matrix, products

INDEFINITE = floats([[1, 2], [2, 1]])
JORDAN = floats([[2, 1], [0, 2]])


def _of_eigenvalues(a: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    w, v = own.eigh(a)
    if not function(w).isfinite().all():
        raise ValueError("outside the domain")
    return (v * function(w).unsqueeze(-2)) @ v.mT


def _tensordot(a: Tensor, b: Tensor, dims: Sequence[int] = (2,), dims_b: Sequence[int] | None = None) -> Tensor:
    return torch.tensordot(a, b, dims[0] if dims_b is None else (dims, dims_b))


def _cdist(a: Tensor, b: Tensor, p: float = 2, compute_mode: str = "donot_use_mm_for_euclid_dist") -> Tensor:
    # For p = inf, PyTorch's cdist gives the whole gradient to each coordinate that ties.
    if p == INF:
        return (a.unsqueeze(-2) - b.unsqueeze(-3)).abs().amax(-1)
    return torch.cdist(a, b, p, compute_mode)


OPERATORS = {
    "cdist": _cdist,
    "cholesky_solve": lambda b, upper=False, **factor: torch.cholesky_solve(b, factor["l"], upper),
    "cross": lambda a, b, dim=-1: torch.linalg.cross(a, b, dim=dim),
    "eig": own.eig,
    "eigvals": lambda a: own.eig(a)[0],
    "kron": lambda a, b: torch.kron(a, b),
    "matrix_logh": lambda a: _of_eigenvalues(a, torch.log),
    "matrix_power": lambda a, n: torch.linalg.matrix_power(a, n),
    "matrix_powerh": lambda a, p: _of_eigenvalues(a, lambda w: w**p),
    "matrix_sqrth": lambda a: _of_eigenvalues(a, torch.sqrt),
    "tensordot": _tensordot,
}


def eigvals(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from of_matrix(case, draw, square=True)
    yield from case("complex", a=draw.complex(2, 3, 3)).both()
    yield case("a conjugate pair", a=floats([[1, -3], [2, 0.5]]))
    yield case("triangular, out of order", a=floats([[3, 1, 2], [0, -1, 1], [0, 0, 2]]))
    yield case.refused("NaN", a=floats([[1, NAN], [0, 2]]))
    if case.op == "eigvals":
        yield case.forward("defective", a=JORDAN)


def eig(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from eigvals(case, draw)
    yield case("through w alone", a=draw(4, 4)).without(1)
    yield case("through v alone", a=draw(4, 4)).without(0)


def matrix_sqrth(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from of_matrix(case, draw.dominant, square=True)
    yield case.forward("singular", a=floats([[4, 0], [0, 0]]))
    yield case.refused("indefinite", a=INDEFINITE)


def matrix_logh(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from of_matrix(case, draw.dominant, square=True)
    yield case.refused("singular", a=floats([[4, 0], [0, 0]]))
    yield case.refused("indefinite", a=INDEFINITE)


def matrix_powerh(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("inverse root", a=draw.dominant(3, 3), p=-0.5).both()
    yield case("batch", a=draw.dominant(2, 4, 4), p=2.3)
    yield case("whole, of an indefinite matrix", a=INDEFINITE, p=-3.0)
    yield case("0 by 0", a=draw(0, 0), p=0.3)
    yield case.refused("indefinite", a=INDEFINITE, p=1.5)
    yield case.refused("not square", a=draw(2, 3), p=2.0)


def matrix_power(case: Cases, draw: Draw) -> Iterator[Case]:
    for n in 5, 0, 1, 2, -1, -6:
        yield case(f"power {n}", a=draw.matrix(2, 3, 3), n=n)
    yield case("float32", a=draw(3, 3), n=3).single()
    yield case("complex", a=draw.complex(2, 2), n=-2)
    yield case("integers stay exact", a=ints([[1, 1], [1, 0]]), n=90)
    yield case("0 by 0", a=draw(0, 0), n=-2)
    yield case.forward("power 0 of NaN", a=floats([[NAN]]), n=0)
    yield case.refused("singular", a=SINGULAR, n=-2)
    yield case.refused("negative power of integers", a=ints([[1]]), n=-1)
    yield case.refused("not square", a=draw(2, 3), n=1)


def cholesky_solve(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("lower", b=draw(3, 2), l=draw.dominant(3, 3)).both()
    yield case("upper", b=draw(4, 1), l=draw.dominant(4, 4), upper=True)
    yield case("broadcast batches", b=draw(3, 2, 2), l=draw.dominant(2, 1, 2, 2))
    yield case("NaN in the other triangle", b=draw(2, 2), l=floats([[2, NAN], [1, 4]]))
    yield case("0 by 0", b=draw(0, 2), l=draw(0, 0))
    yield case.refused("b is a vector", b=draw(2), l=draw.dominant(2, 2))
    yield case.refused("rows differ", b=draw(3, 1), l=draw.dominant(2, 2))


def kron(case: Cases, draw: Draw) -> Iterator[Case]:
    shapes = {
        "matrices": ((2, 3), (3, 2)),
        "ranks differ": ((2,), (2, 1, 3)),
        "rank 0": ((), (2, 2)),
        "both rank 0": ((), ()),
        "size 0": ((2, 0), (1, 3)),
    }
    yield from products(case, draw, shapes)
    yield case("complex", a=draw.complex(2, 2), b=draw.complex(1, 2)).single()
    yield case("integers", a=ints([BIG, 2]), b=ints([1, -1]))


def cross(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("batch", a=draw(2, 3), b=draw(2, 3)).both()
    yield case("first dim, broadcast", a=draw(3, 1, 2), b=draw(3, 3, 1), dim=0)
    yield case("complex", a=draw.complex(3), b=draw.complex(3))
    yield case("integers", a=ints([BIG, 0, 2]), b=ints([0, 1, 3]))
    yield case("empty batch", a=draw(0, 3), b=draw(1, 3))
    yield case.refused("length 2", a=draw(2), b=draw(2))
    yield case.refused("length 1 does not broadcast", a=draw(3), b=draw(1))
    yield case.refused("ranks differ", a=draw(2, 3), b=draw(3))


def tensordot(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("two dims", a=draw(2, 3, 2), b=draw(3, 2, 4)).both()
    yield case("no dims", a=draw(2), b=draw(3, 1), dims=[0])
    yield case("listed dims", a=draw(3, 2, 4), b=draw(4, 3, 2), dims=[0, -1], dims_b=[1, 0])
    yield case("one listed dim", a=draw(2, 3), b=draw(2, 3), dims=[1], dims_b=[1])
    yield case("size 1 broadcasts", a=draw(2, 1, 3), b=draw(2, 1))
    yield case("complex", a=draw.complex(2, 2), b=draw.complex(2), dims=[1])
    yield case("size 0", a=draw(2, 0), b=draw(0, 3), dims=[1])
    yield case.refused("sizes differ", a=draw(2, 3), b=draw(3, 2))
    yield case.refused("too many dims", a=draw(2), b=draw(2))
    yield case.refused("a dim twice", a=draw(2, 2), b=draw(2, 2), dims=[0, 0], dims_b=[0, 1])


def cdist(case: Cases, draw: Draw) -> Iterator[Case]:
    yield from case("Euclidean", a=draw(3, 2), b=draw(4, 2)).both()
    yield case("broadcast batches", a=draw(2, 1, 2, 3), b=draw(3, 1, 3))
    yield case("past a tile", a=draw(9, 7), b=draw(17, 7)).single()
    for p in 0.0, 0.5, 1.0, 2.0, 3.0, INF:
        points = draw.distinct(5, 3)
        yield from case(f"p = {p}, one pair coincides", a=points[:3], b=points[2:], p=p).both()
    yield case("a tie for the largest", a=floats([[1, -1, 0.5]]), b=floats([[0, 0, 0]]), p=INF)
    yield case("no points", a=draw(0, 2), b=draw(3, 2))
    yield case("no coordinates", a=draw(2, 0), b=draw(3, 0))
    yield case.forward("special values", a=floats([[INF, 0], [NAN, 1], [1, 2]]), b=floats([[0, 1], [INF, 3]]))
    yield case.refused("negative p", a=draw(2, 2), b=draw(2, 2), p=-1.0)
    yield case.refused("columns differ", a=draw(2, 2), b=draw(2, 3))
    yield case.refused("unknown mode", a=draw(2, 2), b=draw(2, 2), compute_mode="fast")


MAKERS = (
    *(eig, eigvals, matrix_sqrth, matrix_logh, matrix_powerh, matrix_power),
    *(cholesky_solve, kron, cross, tensordot, cdist),
)


def cases() -> Iterator[Case]:
    for make in MAKERS:
        yield from make(Cases(make.__name__), Draw(make.__name__))
