"""What the checker needs of PyTorch, JAX and NumPy. Nothing here imports a framework that the caller has not."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from backplane._checker.random_streams import Stream

if TYPE_CHECKING:
    from backplane._checker.flat_function import FlatFunction

Values = NDArray[Any]
#: From an upstream gradient for each output to a gradient for each input. None stands for zeros.
Pullback = Callable[[Sequence[Values | None]], list[Values | None]]

#: The real format of each floating dtype.
FORMATS = {
    "float64": "float64",
    "float32": "float32",
    "float16": "float16",
    "bfloat16": "bfloat16",
    "complex128": "float64",
    "complex64": "float32",
}


class Missing(NotImplementedError):
    """A kind of derivative that the function does not have."""


class Differentiator(ABC):
    """Runs a flat function on NumPy arrays. `args` has an array for each of its inputs, and then its settings."""

    def __init__(self, function: "FlatFunction") -> None:
        self.function = function
        #: The latest `jvp` got no tangent for any output, which a framework may do in place of an error.
        self.lacked_tangents = False
        #: How many tensors that need gradients it reached at the example, beside its inputs.
        self.unchecked_tensors = 0

    @abstractmethod
    def result_at(self, args: Sequence[Any], needs: Sequence[bool]) -> Any:
        """The first call, at the example: the result as the function returns it."""

    @abstractmethod
    def evaluate(self, args: Sequence[Any]) -> list[Values]: ...

    @abstractmethod
    def record(self, args: Sequence[Any], needs: Sequence[bool]) -> tuple[list[Values], Pullback]:
        """`needs` says which inputs need gradients."""

    def record_gradient(
        self, args: Sequence[Any], upstream: Sequence[Values], wanted: Sequence[int]
    ) -> tuple[list[Values], Pullback]:
        """The gradients of the `wanted` inputs, as a function of all inputs and then of the upstream gradients."""
        raise Missing("it has no differentiable backward")

    def jvp(self, args: Sequence[Any], tangents: Sequence[Values | None]) -> list[Values]:
        raise Missing("it has no rule for that")

    def adapt_to(self, args: Sequence[Any], needs: Sequence[bool]) -> None:
        """Tries at the example how the function can be run."""

    def require_differentiable_backward(self, args: Sequence[Any], needs: Sequence[bool]) -> None:
        """Raises Missing if the framework would silently take a part of the backward for a constant."""

    def is_fault_of_jvp(self, error: Exception) -> bool:
        """Whether an exception of forward mode comes from the function's own rule, and not from the lack of one."""
        return False

    def means_no_backward(self, error: Exception) -> bool:
        """Whether an exception of reverse mode says that there is no rule, and not that the rule has a fault."""
        return isinstance(error, NotImplementedError)


class Framework(ABC):
    name: str
    #: Whether a function sees the memory and the strides of its arguments.
    has_views = True
    compiles_each_shape = False
    #: Whether there can be second derivatives and forward mode, so that their absence is worth a note.
    has_autodiff = True
    differentiates_numbers = False

    @abstractmethod
    def is_array(self, value: Any) -> bool: ...

    @abstractmethod
    def differentiator(self, function: "FlatFunction") -> Differentiator: ...

    def callable_for(self, f: Any) -> Any:
        """What is meant by `f`, such as the model whose method it is."""
        return f

    def dim_order_of(self, array: Any) -> tuple[int, ...]:
        """Its dims from the slowest in memory to the fastest, if it is dense and they are not in the usual order."""
        return ()

    def was_written(self, array: Any) -> bool:
        """Whether a `private_copy` has been written to, even with the values that it had."""
        return False

    def is_trainable(self, array: Any) -> bool:
        """For an array of a model."""
        return self.requires_grad(array)

    def dtype_of(self, array: Any) -> str:
        return str(array.dtype)

    def requires_grad(self, array: Any) -> bool:
        return False

    def is_on_cpu(self, array: Any) -> bool:
        return True

    def to_numpy(self, array: Any, dtype: Any) -> Values:
        return np.asarray(array, dtype)

    def as_array(self, value: Any) -> Any:
        """A number or a foreign array that the function has returned, as an array without a gradient."""
        return np.asarray(value)

    def complex(self, real: Any, imaginary: Any) -> Any:
        return real + 1j * imaginary

    def private_copy(self, array: Any, dtype: str | None = None) -> Any:
        """One that the function may write to."""
        return np.array(array, dtype)

    def random_streams(self, arguments: Sequence[Any]) -> list[Stream]:
        return []

    def parameters_of(self, f: Any) -> dict[str, Any]:
        """The arrays that belong to a model, by name."""
        return {}

    def call_with_parameters(self, f: Any, parameters: dict[str, Any], args: Any, kwargs: Any) -> Any:
        return f(*args, **kwargs)

    def signature_source(self, f: Any) -> tuple[Any, int]:
        """The callable that names the parameters of `f`, and how many of its first ones `f` lacks."""
        return f, 0

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Surrounds the whole check."""
        yield

    @contextmanager
    def in_float64(self) -> Iterator[None]:
        """Surrounds each call of a reference."""
        yield


def is_any_array(value: Any) -> bool:
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    return (
        isinstance(value, np.ndarray)
        or (torch is not None and isinstance(value, torch.Tensor))
        or (jax is not None and isinstance(value, jax.Array))
    )


def framework_for(f: Any, values: Sequence[Any], vjp: Callable[..., Any] | None) -> Framework:
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    in_torch = torch is not None and (
        isinstance(getattr(f, "__self__", f), torch.nn.Module) or any(torch.is_tensor(each) for each in values)
    )
    in_jax = jax is not None and any(isinstance(each, jax.Array) for each in values)
    if in_torch and in_jax:
        raise TypeError("gradcheck: the examples mix PyTorch's and JAX's arrays")
    if (in_torch or in_jax) and vjp is not None:
        raise TypeError("gradcheck: `vjp` is for NumPy arrays; with these examples the framework gives the gradients")
    if in_torch:
        from backplane._checker.in_torch import Torch

        return Torch()
    if in_jax:
        from backplane._checker.in_jax import Jax

        return Jax()
    if not any(isinstance(each, np.ndarray) for each in values):
        raise TypeError("gradcheck: no example is an array of PyTorch, JAX or NumPy")
    if vjp is None:
        raise TypeError(
            "gradcheck: with NumPy arrays it needs `vjp`, a function of (upstream, *inputs) that returns the "
            "gradients. For a function of PyTorch or JAX, give examples of that framework"
        )
    from backplane._checker.in_numpy import NumPy

    return NumPy(vjp)
