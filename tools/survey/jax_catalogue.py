"""Functions of jax.numpy, jax.nn and jax.scipy, each with an ordinary example."""

import functools
import pkgutil
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from subject import Catalogue, Subject

VERSION = jax.__version__

Draw = Callable[[np.random.Generator], NDArray[Any]]


def uniform(low: float, high: float, *shape: int) -> Draw:
    return lambda random: random.uniform(low, high, shape or (5,))


def real(*shape: int) -> Draw:
    return uniform(-2, 2, *shape)


def positive_definite(random: np.random.Generator) -> NDArray[Any]:
    factor = random.normal(size=(3, 3))
    product = factor @ factor.T
    return np.asarray((product + product.T) / 2 + np.eye(3))


def increasing(random: np.random.Generator) -> NDArray[Any]:
    return np.cumsum(random.uniform(0.3, 1, 6)) - 2


REAL, POSITIVE, UNIT, ABOVE_ONE = real(), uniform(0.3, 3), uniform(0.1, 0.9), uniform(1.3, 4)
MATRIX, SQUARE = real(4, 3), real(3, 3)

#: For each module: the names of some functions, and the arguments that they share.
_CALLS: dict[str, list[tuple[str, list[Any]]]] = {
    "jax.numpy": [
        ("sin tan tanh arctan arcsinh exp2 expm1 abs sinc cbrt i0 reciprocal", [REAL]),
        ("sort cumprod diff gradient unwrap poly", [REAL]),
        ("log log1p sqrt", [POSITIVE]),
        ("arcsin arccos arctanh", [UNIT]),
        ("arccosh", [ABOVE_ONE]),
        ("hypot arctan2 logaddexp logaddexp2 maximum fmin divide remainder copysign heaviside", [REAL, REAL]),
        ("power float_power", [POSITIVE, REAL]),
        ("prod max std var median ptp nanmean cov corrcoef trapezoid", [MATRIX]),
        ("quantile", [REAL, 0.3]),
        ("clip", [REAL, -0.5, 1.0]),
        ("convolve polyval", [REAL, real(3)]),
        ("cross", [MATRIX, MATRIX]),
        ("matmul kron", [MATRIX, real(3, 2)]),
        ("interp", [REAL, increasing, real(6)]),
    ],
    "jax.numpy.fft": [("rfft", [real(6)])],
    "jax.numpy.linalg": [
        ("det slogdet inv eigvals", [SQUARE]),
        ("norm qr pinv svdvals cond", [MATRIX]),
        ("cholesky eigh eigvalsh", [positive_definite]),
        ("solve", [SQUARE, real(3)]),
        ("lstsq", [MATRIX, real(4)]),
        ("matrix_power", [SQUARE, 3]),
    ],
    "jax.nn": [
        ("relu relu6 elu selu celu gelu silu mish softplus soft_sign sigmoid log_sigmoid", [REAL]),
        ("leaky_relu hard_tanh hard_silu squareplus sparse_plus", [REAL]),
        ("softmax log_softmax logsumexp standardize", [MATRIX]),
        ("glu", [real(3, 4)]),
        ("log1mexp", [POSITIVE]),
        ("dot_product_attention", [real(3, 2, 4), real(5, 2, 4), real(5, 2, 4)]),
    ],
    "jax.scipy.special": [
        ("erf erfc ndtr log_ndtr i0e i1 i1e", [REAL]),
        ("gammaln digamma gamma entr spence exp1", [POSITIVE]),
        ("logit ndtri erfinv", [UNIT]),
        ("xlogy xlog1py rel_entr kl_div betaln gammainc poch", [POSITIVE, POSITIVE]),
        ("polygamma", [1, POSITIVE]),
        ("zeta", [ABOVE_ONE, POSITIVE]),
        ("betainc", [2.5, 1.5, UNIT]),
    ],
    "jax.scipy.linalg": [
        ("expm lu", [SQUARE]),
        ("solve_triangular", [positive_definite, real(3, 2)]),
    ],
    "jax.scipy.stats": [
        ("norm.logpdf norm.logcdf cauchy.cdf logistic.logpdf laplace.cdf", [REAL]),
        ("t.logpdf", [REAL, POSITIVE]),
        ("gamma.logpdf", [POSITIVE, POSITIVE]),
        ("beta.logpdf", [UNIT, POSITIVE, POSITIVE]),
        ("multivariate_normal.logpdf", [real(3), real(3), positive_definite]),
    ],
    "jax.scipy.signal": [("convolve2d", [MATRIX, real(2, 2)])],
}


def _subject_of(name: str, arguments: list[Any], dtype: str) -> Subject:
    jax.config.update("jax_enable_x64", dtype == "float64")
    # What was compiled for earlier functions would fill the memory.
    jax.clear_caches()
    random = np.random.default_rng(1)
    args = [jnp.asarray(each(random), dtype) if callable(each) else each for each in arguments]
    return Subject(pkgutil.resolve_name(name), args)


def catalogue() -> Catalogue:
    return {
        f"{module}.{name}": functools.partial(_subject_of, f"{module}.{name}", arguments)
        for module, calls in _CALLS.items()
        for names, arguments in calls
        for name in names.split()
    }
