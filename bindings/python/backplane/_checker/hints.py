"""Hints as Python gives them: by a parameter's name or position, with the keys of a manifest's."""

import difflib
import math
from collections.abc import Mapping, Sequence
from typing import Any

from backplane import _native
from backplane._checker.arguments import Arguments, Input

_KEYS = ["shape", "range", "closed", "dtype", "kind", "above", "values", "constant", "at", "csr"]
_TYPES_BY_KIND: dict[str, set[type]] = {"bool": {bool}, "str": {str}, "int": {int, str}, "float": {int, float}}


def _refuse(place: object, problem: str) -> ValueError:
    return ValueError(f"gradcheck: hints[{place!r}]: {problem}")


def _suggestion(given: object, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(str(given), known, 1)
    return f'did you mean "{close[0]}"?' if close else "there are " + ", ".join(known)


def _leaves_under(arguments: Arguments, key: int | str) -> list[int]:
    """A key is a position, a name, or a path such as "params.w" or "0.w"."""
    first, *rest = str(key).split(".")
    if first.isdigit() and int(first) < len(arguments.positional_names):
        first = arguments.positional_names[int(first)]
    steps = [first, *rest]
    found = [i for i, leaf in enumerate(arguments.leaves) if list(map(str, leaf.path[: len(steps)])) == steps]
    if not found:
        labels = [arguments.label_of(i) for i in range(len(arguments.leaves))]
        raise _refuse(key, f"the function has no such argument; {_suggestion(key, labels)}")
    return found


def hints_by_leaf(arguments: Arguments, hints: Mapping[Any, Any]) -> dict[int, Any]:
    """A hint for a container holds for each array in it, unless it is a list with a hint for each item."""
    by_leaf: dict[int, Any] = {}
    for key, hint in hints.items():
        leaves = _leaves_under(arguments, key)
        arrays = [i for i in leaves if arguments.framework.is_array(arguments.leaves[i].value)]
        if (
            arrays
            and isinstance(hint, (list, tuple))
            and len(arguments.leaves[arrays[0]].path) > str(key).count(".") + 1
        ):
            found = hints_by_leaf(arguments, {f"{key}.{i}": item for i, item in enumerate(hint)})
        elif arrays:
            found = dict.fromkeys(arrays, _checked_table(key, hint))
        elif isinstance(hint, (list, tuple)) and hint:
            found = dict.fromkeys(leaves, list(hint))
        else:
            raise _refuse(key, "an argument that is no array takes a list of values to try")
        for leaf in found.keys() & by_leaf.keys():
            raise _refuse(key, f"{arguments.label_of(leaf)} has two hints")
        by_leaf |= found
    return by_leaf


def _checked_table(key: object, hint: Any) -> dict[str, Any]:
    if isinstance(hint, str):
        return {"shape": hint}
    if not isinstance(hint, Mapping):
        raise _refuse(key, 'an array takes a dict or a shape, such as {"shape": "m n", "range": [0, math.inf]}')
    for name in hint.keys() - set(_KEYS):
        raise _refuse(key, f'unknown key "{name}"; {_suggestion(name, _KEYS)}')
    return dict(hint)


def kind_of_setting(example: Any, values: Sequence[Any]) -> str | None:
    """Its type in a signature. Beside integers, a string is the name of a dim."""
    given = [each for each in [example, *values] if each is not None]
    is_list = bool(given) and all(isinstance(each, (list, tuple)) for each in given)
    types = {type(item) for each in given for item in (each if is_list else [each])}
    for kind, allowed in _TYPES_BY_KIND.items():
        if types <= allowed and not (is_list and kind in ("bool", "str")):
            return kind + "[]" * is_list + "?"
    return None


def add_settings(arguments: Arguments, by_leaf: Mapping[int, Any]) -> None:
    """The search also hears of plain floats, since a function such as clamp has its kinks there."""
    for i, leaf in enumerate(arguments.leaves):
        if isinstance(by_leaf.get(i), list):
            kind = kind_of_setting(leaf.value, by_leaf[i])
            if kind is None:
                raise _refuse(
                    arguments.label_of(i),
                    "the example and the values to try must be None or of one type: "
                    "bool, int, float, str, or lists of numbers",
                )
            arguments.add_setting(i, kind, by_leaf[i])
        elif type(leaf.value) is float and math.isfinite(leaf.value):
            arguments.add_setting(i, "float", [leaf.value])


def _input_hint(arguments: Arguments, each: Input, table: Mapping[str, Any]) -> _native.InputHint:
    def name_of(key: int | str) -> str:
        leaves = _leaves_under(arguments, key)
        names = [other.name for other in arguments.inputs if other.leaf in leaves]
        if len(names) != 1:
            raise _refuse(arguments.label_of(each.leaf), f"{key!r} must name one real array")
        return names[0]

    hint = _native.InputHint()
    for key, value in table.items():
        try:
            if key == "csr":
                hint.set_csr(name_of(value["row_pointers"]), name_of(value["columns"]))
            elif key == "above":
                hint.above = name_of(value)
            elif key != "dtype":
                setattr(hint, key, value)
            elif each.is_floating or (value == "bool") != (each.dtype == "bool"):
                raise _refuse(arguments.label_of(each.leaf), f"the example gives the dtype, which is {each.dtype}")
        except (TypeError, KeyError):
            raise _refuse(arguments.label_of(each.leaf), f"{key} cannot be {value!r}") from None
    return hint


def native_hint(arguments: Arguments, by_leaf: Mapping[int, Any], max_size: int | None) -> _native.Hint:
    tables = {each.name: dict(by_leaf[each.leaf]) for each in arguments.inputs if each.leaf in by_leaf}
    for each in arguments.inputs:
        if (each.leaf >= arguments.first_parameter and each.is_drawn) or each.is_captured:
            # A model declares the sizes of its own arrays.
            tables.setdefault(each.name, {}).setdefault(
                "shape", " ".join(map(str, arguments.leaves[each.leaf].value.shape))
            )
    hint = _native.Hint()
    hint.args = {
        each.name: _input_hint(arguments, each, tables[each.name]) for each in arguments.inputs if each.name in tables
    }
    hint.settings = {setting.name: list(setting.values) for setting in arguments.settings}
    if max_size is not None:
        hint.max_size = max_size
    return hint


def leaves_named_by_csr(arguments: Arguments, by_leaf: Mapping[int, Any]) -> list[int]:
    """The indices of a sparse matrix are drawn with it, and have no hint of their own."""
    tables = [
        hint["csr"] for hint in by_leaf.values() if isinstance(hint, dict) and isinstance(hint.get("csr"), Mapping)
    ]
    return [leaf for table in tables for key in table.values() for leaf in _leaves_under(arguments, key)]
