"""Functions of JAX. They run under jit if they can, which is a hundred times faster than tracing each call."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np

from backplane._checker.failures import error_of
from backplane._checker.flat_function import FlatFunction
from backplane._checker.framework import Differentiator, Framework, Pullback, Values

#: Every program here is compiled for few calls on small arrays, so compiling costs more than running. A lower level of
#: optimisation would be quicker still, but changes the values: tanh then never reaches 1.
_QUICK_COMPILATION = {"xla_cpu_use_fusion_emitters": False}
#: JAX 0.8 moved it out of jax.experimental.
_enable_x64 = getattr(jax if hasattr(jax, "enable_x64") else jax.experimental, "enable_x64")

Arrays = list[Any]
#: The settings, and the positions of the inputs that are differentiated.
Static = tuple[tuple[Any, ...], tuple[int, ...]]


class JaxDifferentiator(Differentiator):
    def __init__(self, function: FlatFunction) -> None:
        super().__init__(function)
        examples = [function.arguments.leaves[each.leaf].value for each in function.inputs]
        self._dtypes = [
            jnp.dtype(function.dtype_for(i)) if each.is_drawn else None for i, each in enumerate(function.inputs)
        ]
        devices = [device for each in examples if isinstance(each, jax.Array) for device in each.devices()]
        self._device = devices[0] if devices and devices[0] != jax.devices()[0] else None
        self._compiled: dict[str, Callable[..., Any]] = {}
        self._compiles = False

    def _run(self, program: Callable[..., Any], static: Any, *arrays: Any) -> Any:
        if not self._compiles:
            return program(static, *jax.device_put(arrays, self._device))
        if program.__name__ not in self._compiled:
            self._compiled[program.__name__] = jax.jit(program, static_argnums=0, compiler_options=_QUICK_COMPILATION)
        return self._compiled[program.__name__](
            static, *(jax.device_put(arrays, self._device) if self._device else arrays)
        )

    def _load(self, args: Sequence[Any]) -> Arrays:
        # Copies, since JAX may keep the memory that it is given.
        return [
            None if dtype is None else np.array(array, dtype, order="C") for array, dtype in zip(args, self._dtypes)
        ]

    def _store(self, arrays: Sequence[Any]) -> list[Values]:
        return [np.asarray(array, self.function.carrier) for array in arrays]

    def _static(self, args: Sequence[Any], wanted: Sequence[int]) -> Static:
        return tuple(args[len(self._dtypes):]), tuple(wanted)

    def _of_wanted(self, static: Static, arrays: Arrays) -> tuple[Callable[..., Arrays], Arrays]:
        settings, wanted = static

        def function(*varied: Any) -> Arrays:
            chosen = dict(zip(wanted, varied))
            return self.function([*(chosen.get(i, array) for i, array in enumerate(arrays)), *settings])

        return function, [arrays[i] for i in wanted]

    # The programs that are compiled. Each is one for all calls with the same shapes.

    def _value(self, static: Static, arrays: Arrays) -> Arrays:
        return self.function([*arrays, *static[0]])

    def _vjp(self, static: Static, arrays: Arrays) -> Any:
        function, varied = self._of_wanted(static, arrays)
        return jax.vjp(function, *varied)

    def _pull_back(self, static: None, vjp: Any, upstream: Arrays) -> Any:
        return vjp(upstream)

    def _second_vjp(self, static: Static, arrays: Arrays, upstream: Arrays, weights: Arrays) -> Any:
        checked = tuple(i for i, each in enumerate(self.function.inputs) if each.is_checked)

        def gradient(varied: Arrays, seeds: Arrays) -> Arrays:
            chosen = dict(zip(checked, varied))
            return list(self._vjp(static, [chosen.get(i, array) for i, array in enumerate(arrays)])[1](seeds))

        gradients, vjp = jax.vjp(gradient, [arrays[i] for i in checked], upstream)
        varied, seeds = vjp(weights)
        return gradients, [dict(zip(checked, varied)).get(i) for i in range(len(arrays))] + seeds

    def _jvp(self, static: Static, arrays: Arrays, tangents: Arrays) -> Any:
        function, varied = self._of_wanted(static, arrays)
        return jax.jvp(function, varied, tangents)[1]

    def result_at(self, args: Sequence[Any], needs: Sequence[bool]) -> Any:
        return self.function.result_at([*jax.device_put(self._load(args), self._device), *args[len(self._dtypes):]])

    def adapt_to(self, args: Sequence[Any], needs: Sequence[bool]) -> None:
        def differentiate() -> None:
            outputs, pullback = self.record(args, needs)
            pullback([np.ones_like(output) for output in outputs])

        # Compiling would freeze the numbers that it draws from Python's or NumPy's streams.
        self._compiles = not self.function.random_streams
        self._compiles = self._compiles and error_of(lambda: self.evaluate(args)) is None
        if self._compiles and any(needs) and error_of(differentiate) is not None:
            self._compiles = False
            self._compiles = error_of(differentiate) is not None

    def evaluate(self, args: Sequence[Any]) -> list[Values]:
        return self._store(self._run(self._value, self._static(args, ()), self._load(args)))

    def record(self, args: Sequence[Any], needs: Sequence[bool]) -> tuple[list[Values], Pullback]:
        wanted = [i for i, need in enumerate(needs) if need]
        try:
            outputs, vjp = self._run(self._vjp, self._static(args, wanted), self._load(args))
        except Exception as error:
            # JAX looks for its rules in the forward, but their faults are the backward's.
            failure = error

            def fail(upstream: Sequence[Values | None]) -> list[Values | None]:
                raise failure

            return self.evaluate(args), fail
        values = self._store(outputs)

        def pullback(upstream: Sequence[Values | None]) -> list[Values | None]:
            seeds = _like(upstream, outputs)
            gradients = self._run(self._pull_back, None, vjp, seeds) if self._compiles else vjp(jax.device_put(seeds))
            found = dict(zip(wanted, self._store(gradients)))
            return [found.get(i) for i in range(len(needs))]

        return values, pullback

    def record_gradient(
        self, args: Sequence[Any], upstream: Sequence[Values], wanted: Sequence[int]
    ) -> tuple[list[Values], Pullback]:
        static, arrays = self._static(args, wanted), self._load(args)
        seeds = [np.array(given, jnp.dtype(output.dtype)) for given, output in zip(upstream, self.function.outputs)]

        def run(weights: Sequence[Values | None]) -> Any:
            return self._run(self._second_vjp, static, arrays, seeds, _like(weights, [arrays[i] for i in wanted]))

        def pullback(weights: Sequence[Values | None]) -> list[Values | None]:
            return [None if each is None else np.asarray(each, self.function.carrier) for each in run(weights)[1]]

        return self._store(run([None] * len(wanted))[0]), pullback

    def jvp(self, args: Sequence[Any], tangents: Sequence[Values | None]) -> list[Values]:
        wanted = [i for i, tangent in enumerate(tangents) if tangent is not None]
        arrays = self._load(args)
        directions = _like([tangents[i] for i in wanted], [arrays[i] for i in wanted])
        return self._store(self._run(self._jvp, self._static(args, wanted), arrays, directions))

    def means_no_backward(self, error: Exception) -> bool:
        # A while loop has only forward mode, and says so with a ValueError.
        return isinstance(error, (NotImplementedError, ValueError))


def _like(arrays: Sequence[Values | None], models: Sequence[Any]) -> Arrays:
    return [
        np.zeros(model.shape, model.dtype) if array is None else np.array(array, model.dtype, order="C")
        for array, model in zip(arrays, models)
    ]


class Jax(Framework):
    name = "jax"
    has_views = False
    compiles_each_shape = True
    differentiates_numbers = True

    def is_array(self, value: Any) -> bool:
        return isinstance(value, (jax.Array, np.ndarray))

    def differentiator(self, function: FlatFunction) -> Differentiator:
        return JaxDifferentiator(function)

    def dtype_of(self, array: Any) -> str:
        return str(jax.dtypes.canonicalize_dtype(array.dtype, allow_extended_dtype=True))

    def is_trainable(self, array: Any) -> bool:
        return True

    def parameters_of(self, f: Any) -> dict[str, Any]:
        """A model of Equinox, say, is a pytree."""
        pairs = [pair for pair in jax.tree_util.tree_leaves_with_path(f) if isinstance(pair[1], jax.Array)]
        return {jax.tree_util.keystr(path, simple=True, separator="."): array for path, array in pairs}

    def call_with_parameters(self, f: Any, parameters: dict[str, Any], args: Any, kwargs: Any) -> Any:
        arrays = iter(parameters.values())
        return jax.tree.map(lambda leaf: next(arrays) if isinstance(leaf, jax.Array) else leaf, f)(*args, **kwargs)

    def as_array(self, value: Any) -> Any:
        return jnp.asarray(value)

    def complex(self, real: Any, imaginary: Any) -> Any:
        return jax.lax.complex(real, imaginary)

    def private_copy(self, array: Any, dtype: str | None = None) -> Any:
        return array if dtype is None else array.astype(dtype)

    @contextmanager
    def in_float64(self) -> Iterator[None]:
        with _enable_x64(True):
            yield
