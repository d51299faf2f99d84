"""Cases for the drop-in plugins/sparse, from the dense form of each matrix."""

from collections.abc import Iterator

import torch
from torch import Tensor

from cases import Case, Cases
from catalogue import Operator
from inputs import Draw, floats, ints

DROP_IN = True


def _dense(values: Tensor, row_pointers: Tensor, columns: Tensor, b: Tensor) -> Tensor:
    if row_pointers[0] != 0 or (columns < 0).any():
        raise IndexError("indices count from 0")
    rows = torch.repeat_interleave(row_pointers.diff())
    return values.new_zeros(len(row_pointers) - 1, len(b)).index_put((rows, columns), values, accumulate=True)


OPERATORS: dict[str, Operator] = {
    "sparse_matmul": lambda b, **matrix: _dense(b=b, **matrix) @ b,
    "sparse_solve": lambda b, **matrix: torch.linalg.solve(_dense(b=b, **matrix), b),
}


def _csr(dense: Tensor) -> dict[str, Tensor]:
    matrix = dense.to_sparse_csr()
    return {"values": matrix.values(), "row_pointers": matrix.crow_indices(), "columns": matrix.col_indices()}


def either(case: Cases, draw: Draw) -> Iterator[Case]:
    scattered = draw(7, 7) * (draw.indices(3, 7, 7) == 0)
    diagonal = torch.eye(7, dtype=torch.float64)
    general = _csr(scattered + 5 * diagonal.roll(2, 0))
    yield from case("a vector", **general, b=draw(7)).both()
    yield from case("a matrix", **general, b=draw(7, 3)).both()
    yield case("positive definite", **_csr(scattered + scattered.T + 9 * diagonal), b=draw(7, 2))
    yield case("symmetric and indefinite", **_csr(floats([[1e-18, 1], [1, 1e-18]])), b=draw(2))
    values = floats([1.5, 2, -0.5, 0, 3])
    unsorted = {"values": values, "row_pointers": ints([0, 3, 5]), "columns": ints([1, 0, 1, 0, 1])}
    yield case("unsorted, repeated and zero entries", **unsorted, b=draw(2))
    yield case("no right-hand side", **general, b=draw(7, 0))
    yield case("no rows", values=draw(0), row_pointers=ints([0]), columns=ints([]), b=draw(0, 2))
    for note, row_pointers in ("start at 1", [1, 3, 5]), ("fall", [0, 6, 5]), ("end early", [0, 3, 4]):
        yield case.refused(f"row pointers {note}", **unsorted | {"row_pointers": ints(row_pointers)}, b=draw(2))
    for column in -1, 2:
        yield case.refused(f"column {column}", **unsorted | {"columns": ints([1, 0, column, 0, 1])}, b=draw(2))


def cases() -> Iterator[Case]:
    matmul, solve = Cases("sparse_matmul"), Cases("sparse_solve")
    draw = Draw("sparse")
    yield from either(matmul, draw)
    yield matmul("empty rows and columns", **_csr(floats([[0, 0, 0, 0], [0, 2, -3, 0], [0, 0, 0, 0]])), b=draw(4, 2))
    yield from either(solve, draw)
    yield solve.refused("singular", **_csr(floats([[1, 2], [2, 4]])), b=draw(2))
    yield solve.refused("not square", **_csr(draw(2, 3)), b=draw(3))
