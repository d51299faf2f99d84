"""Nested arguments and results, as flat lists."""

import copy
import dataclasses
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

Path = tuple[Any, ...]
Build = Callable[[Sequence[Any]], Any]


class Leaf(NamedTuple):
    """An array, or any value that has no array inside."""

    path: Path
    value: Any
    #: The source that gets it from the root, such as '[0].weight'.
    access: str


class Node(NamedTuple):
    keys: Sequence[Any]
    items: Sequence[Any]
    build: Build
    has_attributes: bool = False


def _with_items(mapping: Any, items: Sequence[Any]) -> Any:
    changed = copy.copy(mapping)
    for key, item in zip(mapping, items):
        changed[key] = item
    return changed


def _with_fields(instance: Any, names: Sequence[str], items: Sequence[Any]) -> Any:
    changed = copy.copy(instance)
    for name, item in zip(names, items):
        object.__setattr__(changed, name, item)
    return changed


def _jax_node(value: Any) -> Node | None:
    jax = sys.modules.get("jax")
    if jax is None:
        return None
    pairs, definition = jax.tree_util.tree_flatten_with_path(value, is_leaf=lambda each: each is not value)
    if not pairs or not pairs[0][0]:
        return None
    keys = [getattr(key, "name", getattr(key, "key", i)) for i, ((key,), _) in enumerate(pairs)]
    return Node(keys, [item for _, item in pairs], definition.unflatten, hasattr(pairs[0][0][0], "name"))


def node_of(value: Any) -> Node | None:
    """None unless it is a container."""
    kind = type(value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return Node(getattr(value, "_fields"), value, value._make, True)
    if isinstance(value, (tuple, list)):
        fields = getattr(kind, "__match_args__", None)
        return Node(fields or range(len(value)), value, kind, bool(fields))
    if isinstance(value, dict):
        return Node(list(value), list(value.values()), lambda items: _with_items(value, items))
    if node := _jax_node(value):
        return node
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value)]
        return Node(
            names, [getattr(value, name) for name in names], lambda items: _with_fields(value, names, items), True
        )
    if isinstance(value, Mapping):
        return Node(list(value), list(value.values()), lambda items: dict(zip(value, items)))
    return None


def flatten(
    value: Any, is_array: Callable[[Any], bool], leaves: list[Leaf], path: Path = (), access: str = ""
) -> Build:
    """Adds to `leaves`. The result makes the same nesting again, of any list of values that is like `leaves`."""
    first = len(leaves)
    if not is_array(value) and (node := node_of(value)):
        parts = [
            flatten(item, is_array, leaves, (*path, key), access + (f".{key}" if node.has_attributes else f"[{key!r}]"))
            for key, item in zip(node.keys, node.items)
        ]
        if any(is_array(leaf.value) for leaf in leaves[first:]):
            build = node.build
            return lambda values: build([part(values) for part in parts])
        del leaves[first:]
    leaves.append(Leaf(path, value, access))
    return operator.itemgetter(first)
