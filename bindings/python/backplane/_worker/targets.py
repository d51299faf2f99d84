"""From a target of the command line, such as `module:function`, to the functions that it names."""

import difflib
import fnmatch
import importlib
import importlib.util
import inspect
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from backplane._checker.check import name_of
from backplane._declarations import Declaration, declared
from backplane._worker.callables import has_custom_rule, is_module_class, layers_of, without_apply
from backplane._worker.tracebacks import traceback_text


class BadTarget(Exception):
    """Bad input, which ends the whole run."""


@dataclass(frozen=True)
class Entry:
    """One check."""

    #: Where the module has it.
    attribute: str
    thing: Any
    declaration: Declaration
    #: Counts a function's declarations from 1.
    number: int = 1

    @property
    def key(self) -> str:
        return self.attribute if self.number == 1 else f"{self.attribute}#{self.number}"

    @property
    def name(self) -> str:
        return self.declaration.options.report_name or self.key


def split(target: str) -> tuple[str, str]:
    """The module or file, and the function or glob."""
    source, _, pattern = target.rpartition(":")
    return (target, "") if target.endswith(".py") and not source.endswith(".py") else (source, pattern)


def _import_file(file: Path) -> ModuleType:
    """A file in a package is imported as a part of it, so that its relative imports work."""
    root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    sys.path.insert(0, str(root))
    if root != file.parent:
        return importlib.import_module(".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__"))
    spec = importlib.util.spec_from_file_location(file.stem + "_" * (file.stem in sys.modules), file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def import_source(source: str) -> ModuleType:
    is_file = source.endswith(".py")
    if is_file and not Path(source).is_file():
        raise BadTarget(f"there is no file {source}")
    try:
        return _import_file(Path(source).resolve()) if is_file else importlib.import_module(source)
    except BaseException as error:
        if isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(f"{error.name}.") and not is_file:
            raise BadTarget(f"there is no module {source} in the working folder, or for {sys.executable}") from None
        raise BadTarget(f"importing {source} fails:\n{traceback_text(error)}") from None


def _attribute_at(module: ModuleType, path: str) -> Any:
    """None if there is none."""
    found: Any = module
    for name in path.split("."):
        found = getattr(found, name, None)
    return found


def _declarations_of(thing: Any) -> list[Declaration]:
    """From the top down, as decorators are written."""
    return [each for layer in layers_of(thing) for f, each in reversed(declared) if without_apply(f) is layer]


def _declared_entries(module: ModuleType) -> list[Entry]:
    """Those that the module has a name for, and those that it has declared."""
    things: dict[int, tuple[str, Any]] = {}
    for name, value in list(vars(module).items()):
        if callable(value) and _declarations_of(value):
            things.setdefault(id(without_apply(value)), (name, without_apply(value)))
    # An instance has its class's examples, and is checked in its place.
    for _, thing in list(things.values()):
        things.pop(id(type(thing)), None)
    checks = [(name, thing, each) for name, thing in things.values() for each in _declarations_of(thing)]

    covered = {id(layer) for _, thing in things.values() for layer in layers_of(thing)}
    for f, declaration in declared:
        if declaration.module == module.__name__ and id(without_apply(f)) not in covered:
            checks.append((*_place_of(without_apply(f), module), declaration))
    names = [name for name, _, _ in checks]
    return [Entry(*check, names[: i + 1].count(check[0])) for i, check in enumerate(checks)]


def _place_of(thing: Any, module: ModuleType) -> tuple[str, Any]:
    """For one that no name of the module leads to: a name, and what is to be checked."""
    home, path = getattr(thing, "__module__", None), getattr(thing, "__qualname__", "")
    outer = _attribute_at(module, path) if home == module.__name__ else None
    # A decorator may hide what it wraps, and give it another backward.
    if callable(outer) and (outer is thing or not _declarations_of(outer)):
        return path, without_apply(outer)
    name = name_of(thing)
    return f"{home}.{name}" if hasattr(module, name) else name, thing


def _suggestion(name: str, module: ModuleType) -> str:
    close = difflib.get_close_matches(name, [each for each, value in vars(module).items() if callable(value)], n=1)
    return f'; did you mean "{close[0]}"?' if close else ""


def _named_entries(module: ModuleType, source: str, path: str) -> list[Entry]:
    thing = _attribute_at(module, path)
    if thing is None:
        raise BadTarget(f"{source} has no function {path}{_suggestion(path, module)}")
    if not callable(thing):
        raise BadTarget(f"{source}:{path} is no function, but {type(thing).__name__}")
    name = path.removesuffix(".apply") if without_apply(thing) is not thing else path
    declarations = _declarations_of(thing) or [Declaration()]
    return [Entry(name, without_apply(thing), each, i) for i, each in enumerate(declarations, 1)]


def _require_callable(entry: Entry, source: str) -> None:
    if is_module_class(entry.thing):
        try:
            inspect.signature(entry.thing).bind()
        except TypeError:
            raise BadTarget(
                f"{source}:{entry.attribute} is a class that needs arguments. Add an instance, and name that:\n"
                f"    layer = backplane.examples(x)({entry.thing.__name__}(...))"
            ) from None


def is_glob(pattern: str) -> bool:
    return not pattern or any(each in pattern for each in "*?[")


def entries_for(module: ModuleType, source: str, pattern: str) -> list[Entry]:
    """A glob matches only what is declared, and may match nothing. A name may end in `#2` for a second declaration."""
    entries = _declared_entries(module)
    if is_glob(pattern):
        entries = [each for each in entries if fnmatch.fnmatchcase(each.attribute, pattern or "*")]
    else:
        path, _, number = pattern.partition("#")
        entries = [each for each in entries if each.attribute == path] or _named_entries(module, source, path)
        entries = [each for each in entries if number in ("", str(each.number))]
        if not entries:
            raise BadTarget(f"{source}:{path} has no declaration number {number}")
    for entry in entries:
        _require_callable(entry, source)
    return entries


def undeclared_rules(module: ModuleType, pattern: str) -> list[str]:
    """The module's own functions that match a glob and have a hand-written derivative, but no declaration."""
    return [
        name
        for name, value in vars(module).items()
        if has_custom_rule(value)
        and getattr(value, "__module__", None) == module.__name__
        and fnmatch.fnmatchcase(name, pattern or "*")
        and not _declarations_of(value)
    ]
