"""The options of a check, and their form for the C++ search."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from backplane import _native

_GUARDS = ["mutation", "hidden_state", "linearity", "subsets", "views"]
T = TypeVar("T")


def _chosen(option: str, given: object, known: Mapping[str, T]) -> T:
    if not isinstance(given, str) or given not in known:
        raise ValueError(f"gradcheck: {option} is {given!r}, but must be one of {', '.join(known)}")
    return known[given]


def _require_whole(option: str, given: object, least: int, beyond: int = 2**63) -> None:
    if isinstance(given, bool) or not hasattr(given, "__index__") or not least <= given.__index__() < beyond:
        raise ValueError(f"gradcheck: {option} is {given!r}, but must be a whole number from {least}")


@dataclass(frozen=True)
class Options:
    """`gradcheck` describes each."""

    hints: Mapping[Any, Any] = field(default_factory=dict)
    vjp: Any = None
    reference: Any = None
    effort: str = "normal"
    seed: int = 1
    budget: int | None = None
    strict: bool = False
    second_order: bool = True
    forward_mode: bool = True
    max_size: int | None = None
    number_format: str | None = None
    accept: Mapping[str, Any] = field(default_factory=dict)
    guards: Mapping[str, bool] = field(default_factory=dict)
    report_name: str | None = None

    def native(self) -> _native.Options:
        """Also validates them."""
        options = _native.Options()
        options.effort = _chosen("effort", self.effort, _native.Effort.__members__)
        options.precision = _chosen("number_format", self.number_format or "float64", _native.NumberFormat.__members__)
        _require_whole("seed", self.seed, 0, 2**64)
        for name, number in {"budget": self.budget, "max_size": self.max_size}.items():
            if number is not None:
                _require_whole(name, number, 1)
        if not isinstance(self.hints, Mapping):
            raise TypeError("gradcheck: hints must be a dict, from a parameter's name or position to its hint")
        options.seed, options.budget, options.strict = int(self.seed), int(self.budget or 0), bool(self.strict)
        # These are about backplane's own tensors and threads.
        options.guards.leaks = options.guards.threads = False
        options.guards.memory_reuse = options.guards.repeated_tensor = False
        for guard, is_on in self.guards.items():
            setattr(options.guards, _chosen("a guard", guard, dict(zip(_GUARDS, _GUARDS))), bool(is_on))
        self._set_conventions(options.accept)
        return options

    def _set_conventions(self, conventions: _native.Conventions) -> None:
        names = {
            "nan_at_kink": "nan_at_kink",
            "any_value_at_kink": "any_value_at_kink",
            "tolerance": "looser_tolerance",
        }
        for key, reason in self.accept.items():
            member = _chosen("a key of accept", key, names)
            if key == "tolerance":
                if not isinstance(reason, Mapping) or reason.keys() != {"rtol", "reason"}:
                    raise ValueError('gradcheck: accept["tolerance"] must be a dict of "rtol" and "reason"')
                conventions.rtol, reason = reason["rtol"], reason["reason"]
            if not isinstance(reason, str) or not reason.strip():
                raise ValueError(f'gradcheck: accept["{key}"] must give the reason, which the report repeats')
            setattr(conventions, member, reason)
