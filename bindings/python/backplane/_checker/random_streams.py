"""Pins the random streams that a function draws on, so that its values repeat."""

import pickle
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np


class Stream(NamedTuple):
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]
    seed: Callable[[int], object]
    #: The source that seeds a global stream, with {} for the seed.
    source: str = ""


def _numpy_generator_stream(bits: Any) -> Stream:
    def set_state(state: Any) -> None:
        bits.state = state

    return Stream(lambda: bits.state, set_state, lambda seed: set_state(type(bits)(seed).state))


def python_streams(arguments: Sequence[Any]) -> list[Stream]:
    """Those of Python and NumPy: the global ones, and any among the arguments."""
    streams = [
        _numpy_generator_stream(each.bit_generator) for each in arguments if isinstance(each, np.random.Generator)
    ]
    streams += [
        Stream(each.get_state, each.set_state, each.seed)
        for each in arguments
        if isinstance(each, np.random.RandomState)
    ]
    streams += [
        Stream(each.getstate, each.setstate, each.seed) for each in arguments if isinstance(each, random.Random)
    ]
    return [
        *streams,
        Stream(np.random.get_state, np.random.set_state, np.random.seed, "import numpy; numpy.random.seed({})"),
        Stream(random.getstate, random.setstate, random.seed, "import random; random.seed({})"),
    ]


class RandomStreams:
    def __init__(self, streams: Sequence[Stream]) -> None:
        self._all = streams
        self.used: list[Stream] = []

    def pin(self, seed: int) -> None:
        for stream in self.used:
            stream.seed(seed % 2**32)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Finds the streams that are drawn on. Seeding the others would cost more than a small function does."""
        before = [pickle.dumps(stream.get_state()) for stream in self._all]
        yield
        self.used += [
            each
            for each, state in zip(self._all, before)
            if each not in self.used and pickle.dumps(each.get_state()) != state
        ]

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Leaves the caller's streams as they were."""
        states = [stream.get_state() for stream in self._all]
        try:
            yield
        finally:
            for stream, state in zip(self._all, states):
                stream.set_state(state)
