"""Makes a worker's results depend on the seed alone, and lets several workers share a machine."""

import os
import random
import signal
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np


class _AfterImport:
    """Acts on a module as soon as it is imported, which its importer may never do."""

    def __init__(self, name: str, action: Callable[[Any], None]) -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        found = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, found), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                execute(module)
                self._action(module)

            spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]
        return spec


def prepare_process(seed: int) -> None:
    """Comes before the user's module is imported, whose examples and parameters are mostly random."""

    def prepare_torch(torch: Any) -> None:
        torch.manual_seed(seed)
        torch.set_num_threads(1)

    random.seed(seed)
    np.random.seed(seed % 2**32)
    sys.meta_path.insert(0, _AfterImport("torch", prepare_torch))
    # JAX would take most of a GPU's memory in each worker.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    del sys.argv[1:]
    sys.path.insert(0, os.getcwd())
