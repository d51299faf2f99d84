"""What the survey checks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Subject:
    """A function with the example of one call."""

    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    #: Only for a domain that the function's documentation states.
    hints: Mapping[Any, Any] = field(default_factory=dict)


#: From a function's name to what makes its subject in a dtype, such as "float64".
Catalogue = dict[str, Callable[[str], Subject]]
