"""Functions and modules of PyTorch."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from backplane._checker.flat_function import FlatFunction, flatten_result
from backplane._checker.framework import Differentiator, Framework, Missing, Pullback, Values
from backplane._checker.random_streams import Stream


def _to_numpy(tensor: torch.Tensor, dtype: torch.dtype) -> Values:
    if tensor.dtype is not dtype or tensor.layout is not torch.strided:
        tensor = tensor.detach().to_dense().cpu().to(dtype)
    return tensor.numpy(force=True)


class Loader:
    """Makes tensors of the search's arrays, with the same strides."""

    def __init__(self) -> None:
        self._copies: list[tuple[Values, torch.Tensor, torch.Tensor]] = []

    def load(
        self, array: Values, dtype: torch.dtype, device: torch.device, order: Sequence[int] = (), *, watch: bool = False
    ) -> torch.Tensor:
        """On the CPU and in the array's own dtype, the memory is shared. `watch` is for `show_writes`.

        A contiguous array gets its dims in memory in `order`, if that is given.
        """
        try:
            shared = torch.from_numpy(array)
        except ValueError:
            # PyTorch has no negative strides.
            shared = torch.from_numpy(array.copy())
        if order and len(order) == shared.ndim and shared.is_contiguous():
            tensor = torch.empty_permuted(shared.shape, list(order), dtype=dtype, device=device).copy_(shared)
        elif shared.dtype is dtype and device.type == "cpu":
            return shared
        elif shared.is_contiguous():
            tensor = shared.to(device, dtype)
        else:
            span = 1 + sum((size - 1) * stride for size, stride in zip(shared.shape, shared.stride()))
            tensor = shared.as_strided([span], [1]).to(device, dtype).as_strided(shared.shape, shared.stride())
        if watch:
            self._copies.append((array, tensor.detach(), tensor.clone()))
        return tensor

    def show_writes(self) -> None:
        """Passes a write to a copy on to the array, where the guards look for it."""
        for array, tensor, before in self._copies:
            if not torch.equal(tensor, before):
                array[...] = _to_numpy(tensor, torch.float64)


class _Graph:
    """A recorded call."""

    differentiate: Any = staticmethod(torch.autograd.grad)

    def __init__(self, outputs: Sequence[torch.Tensor], leaves: Sequence[Any], loader: Loader, carrier: torch.dtype):
        self._outputs, self._leaves, self._loader, self._carrier = outputs, leaves, loader, carrier
        # A tensor that is passed twice gets its whole gradient once.
        places = {
            id(leaf): i for i, leaf in reversed(list(enumerate(leaves))) if leaf is not None and leaf.requires_grad
        }
        self._places = sorted(places.values())
        self._wanted = [leaves[i] for i in self._places]

    def values(self) -> list[Values]:
        self._loader.show_writes()
        return [_to_numpy(output, self._carrier) for output in self._outputs]

    def pullback(self, upstream: Sequence[Values | None]) -> list[Values | None]:
        loader = Loader()
        roots = [output for output, given in zip(self._outputs, upstream) if given is not None and output.requires_grad]
        if not roots:
            return [None] * len(self._leaves)
        seeds = [
            loader.load(given, output.dtype, output.device, watch=True)
            for output, given in zip(self._outputs, upstream)
            if given is not None and output.requires_grad
        ]
        found = self.differentiate(roots, self._wanted, seeds, retain_graph=True, allow_unused=True)
        loader.show_writes()
        self._loader.show_writes()
        gradients = map(dict(zip(self._places, found)).get, range(len(self._leaves)))
        return [None if gradient is None else _to_numpy(gradient, self._carrier) for gradient in gradients]


class _ReentrantGraph(_Graph):
    """A reentrant checkpoint refuses `autograd.grad`."""

    @staticmethod
    def differentiate(roots: Any, leaves: Any, seeds: Any, **_: bool) -> list[torch.Tensor | None]:
        for leaf in leaves:
            leaf.grad = None
        torch.autograd.backward(roots, seeds, retain_graph=True)
        return [leaf.grad for leaf in leaves]


def _nodes_behind(outputs: Sequence[torch.Tensor]) -> set[Any]:
    nodes: set[Any] = set()
    waiting = [output.grad_fn for output in outputs]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in nodes:
            nodes.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return nodes


class TorchDifferentiator(Differentiator):
    def __init__(self, function: FlatFunction) -> None:
        super().__init__(function)
        self._places = [
            (getattr(torch, function.dtype_for(i)), function.arguments.leaves[each.leaf].value.device, each.dim_order)
            if each.is_drawn
            else None
            for i, each in enumerate(function.inputs)
        ]
        self._checked = [each.is_checked for each in function.inputs]
        #: A module's own parameters are never views.
        self._of_model = [
            i
            for i, each in enumerate(function.inputs)
            if each.is_drawn and each.leaf >= function.arguments.first_parameter and not each.dim_order
        ]
        #: The inputs that the function changes in place, and tells autograd so.
        self._changed_in_place = [i for i, place in enumerate(self._places) if place]
        #: It differentiates by its inputs itself, and so needs them to require gradients.
        self._always_records = False
        self._repeats_input = function.arguments.repeats_input()
        #: The names of the nodes of its graph at the example.
        self._node_names: set[str] = set()

    @property
    def _carrier(self) -> torch.dtype:
        return torch.float64 if self.function.carrier == "float64" else torch.float32

    def _leaves(self, args: Sequence[Any], needs: Sequence[bool] | None, loader: Loader) -> list[Any]:
        leaves: list[Any] = [
            place and loader.load(array, *place, watch=needs is not None) for array, place in zip(args, self._places)
        ]
        for i in self._of_model:
            leaves[i] = leaves[i].contiguous()
        for leaf, need in zip(leaves, self._checked if self._always_records else needs or ()):
            if need:
                leaf.requires_grad_()
        if self._repeats_input:
            # Where the search passes one tensor twice, so does this.
            by_memory: dict[Any, Any] = {}
            leaves = [
                leaf if leaf is None else by_memory.setdefault((array.ctypes.data, array.shape, leaf.dtype), leaf)
                for leaf, array in zip(leaves, args)
            ]
        return leaves

    def _arguments(self, leaves: Sequence[Any], args: Sequence[Any]) -> list[Any]:
        values = [*leaves, *args[len(leaves):]]
        for i in self._changed_in_place:
            values[i] = values[i].clone()
        return values

    def _call(self, leaves: Sequence[Any], args: Sequence[Any]) -> list[torch.Tensor]:
        return self.function(self._arguments(leaves, args))

    def result_at(self, args: Sequence[Any], needs: Sequence[bool]) -> Any:
        leaves = self._leaves(args, needs, Loader())
        values = self._arguments(leaves, args)
        before = {i: values[i].grad_fn for i in self._changed_in_place}
        result = self.function.result_at(values)
        self._inspect_graph([leaf.value for leaf in flatten_result(result)[0] if torch.is_tensor(leaf.value)], leaves)
        self._changed_in_place = [i for i, node in before.items() if values[i].grad_fn is not node]
        self.function.cloned_inputs = [self.function.inputs[i].name for i in self._changed_in_place]
        return result

    def adapt_to(self, args: Sequence[Any], needs: Sequence[bool]) -> None:
        try:
            self.evaluate([np.copy(each) if isinstance(each, np.ndarray) else each for each in args])
        except RuntimeError:
            self._always_records = True

    def _inspect_graph(self, outputs: Sequence[torch.Tensor], leaves: Sequence[Any]) -> None:
        """Finds the tensors that need gradients and that the function reaches by other ways than its arguments."""
        nodes = _nodes_behind(outputs)
        self._node_names = {node.name() for node in nodes}
        reached = {id(node.variable) for node in nodes if hasattr(node, "variable")} - set(map(id, leaves))
        for each in self.function.inputs:
            original = self.function.arguments.leaves[each.leaf].value
            if each.is_checked and (id(original) in reached or original.grad_fn in nodes):
                if not original.is_leaf or each.part:
                    raise ValueError(f"gradcheck: the function must use its argument {each.name}, and not capture it")
                each.is_captured = True
                reached.discard(id(original))
        self.unchecked_tensors = len(reached)

    def evaluate(self, args: Sequence[Any]) -> list[Values]:
        carrier = self._carrier
        return [_to_numpy(output, carrier) for output in self._call(self._leaves(args, None, Loader()), args)]

    def record(self, args: Sequence[Any], needs: Sequence[bool]) -> tuple[list[Values], Pullback]:
        loader = Loader()
        leaves = self._leaves(args, needs, loader)
        kind = _ReentrantGraph if "CheckpointFunctionBackward" in self._node_names else _Graph
        graph = kind(self._call(leaves, args), leaves, loader, self._carrier)
        return graph.values(), graph.pullback

    def _gradients(
        self, outputs: Sequence[torch.Tensor], leaves: Sequence[torch.Tensor], seeds: Sequence[torch.Tensor]
    ) -> list[torch.Tensor]:
        pairs = [(output, seed) for output, seed in zip(outputs, seeds) if output.requires_grad]
        found = (
            torch.autograd.grad(
                [output for output, _ in pairs],
                leaves,
                [seed for _, seed in pairs],
                create_graph=True,
                allow_unused=True,
            )
            if pairs
            else [None] * len(leaves)
        )
        return [torch.zeros_like(leaf) if each is None else each.to_dense() for each, leaf in zip(found, leaves)]

    def record_gradient(
        self, args: Sequence[Any], upstream: Sequence[Values], wanted: Sequence[int]
    ) -> tuple[list[Values], Pullback]:
        loader = Loader()
        leaves = self._leaves(args, self._checked, loader)
        outputs = self._call(leaves, args)
        seeds = [
            loader.load(given, output.dtype, output.device).requires_grad_() for given, output in zip(upstream, outputs)
        ]
        gradients = self._gradients(outputs, [leaves[i] for i in wanted], seeds)
        graph = _Graph(gradients, [*leaves, *seeds], loader, self._carrier)

        def pullback(weights: Sequence[Values | None]) -> list[Values | None]:
            try:
                return graph.pullback(weights)
            except RuntimeError as error:
                # A backward may declare at some points only that it cannot be differentiated, as at two zero factors.
                if any(node.name().endswith("::Error") for node in _nodes_behind(gradients)):
                    raise Missing(str(error)) from None
                raise

        return graph.values(), pullback

    def require_differentiable_backward(self, args: Sequence[Any], needs: Sequence[bool]) -> None:
        # A differentiable backward is linear in the upstream gradient, so autograd must see its results depend on that.
        opaque = []

        def watch(node: Any) -> None:
            def hook(results: Sequence[torch.Tensor | None], upstream: Sequence[torch.Tensor | None]) -> None:
                if not any(each is not None and each.requires_grad for each in upstream):
                    return
                for each in results:
                    if each is not None and each.grad_fn is not None and each.grad_fn.name().endswith("::Error"):
                        opaque.append(f"{node.name()} is marked once_differentiable")
                    elif each is not None and not each.requires_grad and each.to_dense().any():
                        opaque.append(
                            f"autograd cannot see into {node.name()}, and would take its results for constants"
                        )

            node.register_hook(hook)

        leaves = self._leaves(args, needs, Loader())
        outputs = self._call(leaves, args)
        for node in _nodes_behind(outputs):
            if node.next_functions:
                watch(node)
        seeds = [
            torch.linspace(0.5, 1.5, output.numel()).reshape(output.shape).to(output).requires_grad_()
            for output in outputs
        ]
        self._gradients(outputs, [leaf for leaf, need in zip(leaves, needs) if need], seeds)
        if opaque:
            raise Missing(opaque[0])

    def is_fault_of_jvp(self, error: Exception) -> bool:
        frames = traceback.extract_tb(error.__traceback__)
        # PyTorch calls a Function's rule from a method of this name.
        return any(each.name == "apply_jvp" for each in frames) and not isinstance(error, NotImplementedError)

    def jvp(self, args: Sequence[Any], tangents: Sequence[Values | None]) -> list[Values]:
        if any(name.startswith("GeneratedBackwardFor") for name in self._node_names):
            raise Missing("it calls a custom operator of torch.library, at which PyTorch drops the tangents")
        loader = Loader()
        leaves = self._leaves(args, None, loader)
        with forward_ad.dual_level():
            duals = [
                leaf if tangent is None else forward_ad.make_dual(leaf, loader.load(tangent, leaf.dtype, leaf.device))
                for leaf, tangent in zip(leaves, tangents)
            ]
            try:
                pairs = [forward_ad.unpack_dual(output) for output in self._call(duals, args)]
            except NotImplementedError:
                raise Missing("it has no rule for that") from None
            self.lacked_tangents = all(slope is None for _, slope in pairs)
            return [
                np.zeros(value.shape, self.function.carrier)
                if slope is None
                else _to_numpy(slope, self._carrier).copy()
                for value, slope in pairs
            ]


def _stream_of(generator: torch.Generator) -> Stream:
    return Stream(
        lambda: generator.get_state().numpy(),
        lambda state: generator.set_state(torch.from_numpy(state)),
        generator.manual_seed,
        "torch.manual_seed({})" if generator is torch.default_generator else "",
    )


def _device_stream(device: torch.device) -> Stream:
    module = torch.get_device_module(device)

    def seed(number: int) -> None:
        with module.device(device):
            module.manual_seed(number)

    return Stream(
        lambda: module.get_rng_state(device).numpy(),
        lambda state: module.set_rng_state(torch.from_numpy(state), device),
        seed,
        "torch.manual_seed({})",
    )


class Torch(Framework):
    name = "torch"

    def is_array(self, value: Any) -> bool:
        if isinstance(value, torch.Tensor) and (value.layout is not torch.strided or value.is_nested):
            if value.requires_grad and value.is_leaf:
                raise TypeError(
                    "gradcheck: only dense tensors can be checked; make the sparse or nested one inside "
                    "the function, from dense values"
                )
            return value.requires_grad
        return isinstance(value, torch.Tensor)

    def differentiator(self, function: FlatFunction) -> Differentiator:
        from backplane._checker.torch_captures import CapturesDifferentiator

        captures = any(each.is_captured for each in function.inputs) and not function.is_reference
        return CapturesDifferentiator(function) if captures else TorchDifferentiator(function)

    def callable_for(self, f: Any) -> Any:
        if isinstance(f, type) and issubclass(f, torch.autograd.Function):
            return f.apply
        owner = getattr(f, "__self__", None)
        return owner if isinstance(owner, torch.nn.Module) and f == owner.forward else f

    def dim_order_of(self, array: Any) -> tuple[int, ...]:
        order = tuple(sorted(range(array.ndim), key=lambda dim: -array.stride(dim)))
        return order if not array.is_contiguous() and array.permute(order).is_contiguous() else ()

    def was_written(self, array: Any) -> bool:
        return bool(array._version > 0)

    def dtype_of(self, array: Any) -> str:
        return str(array.dtype).removeprefix("torch.")

    def requires_grad(self, array: Any) -> bool:
        return bool(array.requires_grad)

    def is_on_cpu(self, array: Any) -> bool:
        return bool(array.is_cpu)

    def to_numpy(self, array: Any, dtype: Any) -> Values:
        return _to_numpy(array, getattr(torch, dtype))

    def as_array(self, value: Any) -> Any:
        return value.to_dense() if isinstance(value, torch.Tensor) else torch.tensor(np.asarray(value))

    def complex(self, real: Any, imaginary: Any) -> Any:
        return torch.complex(real, imaginary)

    def private_copy(self, array: Any, dtype: str | None = None) -> Any:
        return array.detach().to(getattr(torch, dtype) if dtype else array.dtype, copy=True)

    def random_streams(self, arguments: Sequence[Any]) -> list[Stream]:
        generators = [torch.default_generator, *(each for each in arguments if isinstance(each, torch.Generator))]
        devices = {each.device for each in arguments if isinstance(each, torch.Tensor) and not each.is_cpu}
        return [*map(_stream_of, generators), *map(_device_stream, devices)]

    def parameters_of(self, f: Any) -> dict[str, Any]:
        return {**dict(f.named_parameters()), **dict(f.named_buffers())} if isinstance(f, torch.nn.Module) else {}

    def call_with_parameters(self, f: Any, parameters: dict[str, Any], args: Any, kwargs: Any) -> Any:
        if not isinstance(f, torch.nn.Module):
            raise TypeError("gradcheck: the reference of a module must be a module with the same parameters")
        return torch.func.functional_call(f, parameters, tuple(args), kwargs)

    def signature_source(self, f: Any) -> tuple[Any, int]:
        owner = getattr(f, "__self__", None)
        if isinstance(owner, type) and issubclass(owner, torch.autograd.Function):
            return owner.forward, 1 if owner.setup_context is torch.autograd.Function.setup_context else 0
        return f.forward if isinstance(f, torch.nn.Module) else f, 0

    @contextmanager
    def checking(self) -> Iterator[None]:
        with torch.inference_mode(False), torch.enable_grad():
            yield
