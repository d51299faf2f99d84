"""Examples for a function that declares none, found by trial."""

import inspect
import itertools
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from backplane._checker.failures import summary_of
from backplane._worker.callables import is_function_class, is_module_class, layers_of, parameters_of
from backplane._worker.targets import Entry
from backplane._worker.trial_runs import TRIAL_RUNS, TrialRuns

_MAX_TRIALS = 400
_SHAPES = [(3, 4), (4, 4), (4,), (), (2, 3, 4), (2, 4, 4, 4)]
#: The second is for functions such as acosh.
_RANGES = [(0.2, 0.8), (1.2, 1.8)]
_BY_ANNOTATION = {"bool": False, "int": 2, "float": 0.5}
_BY_NAME = {
    "dim|axis": -1,
    "k|n": 2,
    "eps|epsilon": 1e-5,
    "alpha|beta|gamma|lam|lambd|lambda_|p|rate|scale|(negative_)?slope|tau|temperature|threshold": 0.5,
    "keepdims?|training|(is_)?causal": False,
}
_CONSTANTS = re.compile("targets?|labels?|mask")
_EVIDENCE = {"torch": re.compile(r"\b(torch|Tensor)\b"), "jax": re.compile(r"\b(jax|jaxlib|jnp|Array)\b")}


class NoPlainExample(Exception):
    """Says what to declare."""


@dataclass(frozen=True)
class PlainExample:
    args: list[Any]
    kwargs: dict[str, Any]
    hints: dict[str, Any]
    first_shape: tuple[int, ...]
    note: str


def frameworks_for(entry: Entry) -> list[str]:
    """The likeliest first. Its kind, annotations and code say more than what has been imported."""
    if entry.declaration.options.vjp is not None:
        return ["numpy"]
    thing = entry.thing
    if is_function_class(thing) or is_module_class(thing) or is_module_class(type(thing)):
        return ["torch"]
    inner = layers_of(thing)[-1]
    used = getattr(getattr(inner, "__code__", None), "co_names", ())
    values = [getattr(inner, "__globals__", {}).get(name) for name in used]
    homes = [
        each.__name__ if inspect.ismodule(each) else getattr(each, "__module__", "")
        for each in [thing, *values]
        if each is not None
    ]
    clues = [
        type(thing).__module__,
        " ".join(str(each.annotation) for each in parameters_of(thing) or ()),
        " ".join([*(str(home).partition(".")[0] for home in homes), *used]),
    ]
    for clue in clues:
        if named := [name for name, evidence in _EVIDENCE.items() if evidence.search(clue)]:
            return named
    return [name for name in _EVIDENCE if name in sys.modules]


def _required(entry: Entry) -> list[list[inspect.Parameter]]:
    """The parameters that need a value. There are several guesses if the signature does not say."""
    known = parameters_of(entry.thing)
    is_open = known is None or any(each.kind is each.VAR_POSITIONAL for each in known)
    wanted = [
        each
        for each in known or ()
        if each.default is each.empty
        and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        and each.name not in entry.declaration.kwargs
    ]
    if wanted or not is_open:
        return [wanted]
    unnamed = [inspect.Parameter(f"x{i}", inspect.Parameter.POSITIONAL_ONLY) for i in range(3)]
    return [[unnamed[0].replace(name="x")], unnamed[:2], unnamed]


def _numbers_for(entry: Entry, parameters: Sequence[inspect.Parameter]) -> list[dict[str, Any]]:
    """Guesses at the parameters that are no arrays. A name is only a hint, since `beta` may as well be a tensor."""
    certain: dict[str, Any] = {}
    likely: dict[str, Any] = {}
    for i, each in enumerate(parameters):
        annotation = getattr(each.annotation, "__name__", str(each.annotation))
        usual = next((value for names, value in _BY_NAME.items() if re.fullmatch(names, each.name)), None)
        if annotation in _BY_ANNOTATION and (i > 0 or annotation != "float"):
            certain[each.name] = usual if type(usual).__name__ == annotation else _BY_ANNOTATION[annotation]
        elif i in getattr(entry.thing, "nondiff_argnums", ()):
            certain[each.name] = 2 if usual is None else usual
        elif usual is not None and each.annotation is each.empty and i > 0:
            (likely if isinstance(usual, float) else certain)[each.name] = usual
    return [certain | likely, certain] if likely else [certain]


def _shapes_for(count: int, known: Sequence[tuple[int, ...]]) -> Iterator[tuple[tuple[int, ...], ...]]:
    """First the same for all, and then the plainest mixtures."""
    shapes = [*known, *_SHAPES]
    yield from ((shape,) * count for shape in shapes)
    for width in range(2, len(shapes) + 1):
        mixed = itertools.product(shapes[:width], repeat=count)
        yield from (each for each in mixed if shapes[width - 1] in each and len(set(each)) > 1)


def _candidates(entry: Entry, runs: TrialRuns) -> Iterator[PlainExample]:
    def for_parameters(parameters: list[inspect.Parameter]) -> Iterator[PlainExample]:
        guesses = _numbers_for(entry, parameters)
        arrays = [[each.name for each in parameters if each.name not in numbers] for numbers in guesses]
        for shape_sets in itertools.zip_longest(*(_shapes_for(len(names), runs.likely_shapes()) for names in arrays)):
            for (numbers, names, shapes), bounds, kind in itertools.product(
                zip(guesses, arrays, shape_sets), _RANGES, runs.kinds_of_array()
            ):
                if names and shapes is not None:
                    yield _example(parameters, numbers, dict(zip(names, shapes)), bounds, kind, runs)

    rounds = itertools.zip_longest(*map(for_parameters, _required(entry)))
    return itertools.islice(filter(None, itertools.chain.from_iterable(rounds)), _MAX_TRIALS)


def _example(
    parameters: Sequence[inspect.Parameter],
    numbers: Mapping[str, Any],
    shapes: Mapping[str, tuple[int, ...]],
    bounds: tuple[float, float],
    kind: str,
    runs: TrialRuns,
) -> PlainExample:
    random = np.random.default_rng(1)
    values = {**numbers, **{name: runs.array(random.uniform(*bounds, shape), kind) for name, shape in shapes.items()}}
    constants = [name for name in list(shapes)[1:] if _CONSTANTS.fullmatch(name)]
    described = [
        f"{each.name} = {numbers[each.name]}"
        if each.name in numbers
        else f"{each.name} of shape {list(shapes[each.name])}" + " as a constant" * (each.name in constants)
        for each in parameters
    ]
    return PlainExample(
        [values[each.name] for each in parameters if each.kind is not each.KEYWORD_ONLY],
        {each.name: values[each.name] for each in parameters if each.kind is each.KEYWORD_ONLY},
        {name: {"constant": True} for name in constants},
        next(iter(shapes.values())),
        f"It declares no examples, so it got {runs.title} arrays of {kind}: {', '.join(described)}.",
    )


def line_to_add(entry: Entry) -> str:
    """The end of a message."""
    frameworks = frameworks_for(entry)
    array = TRIAL_RUNS[frameworks[0] if frameworks else "numpy"].source
    parameters = _required(entry)[0]
    numbers = _numbers_for(entry, parameters)[0]
    items = [
        f"{each.name}=" * (each.kind is each.KEYWORD_ONLY) + str(numbers.get(each.name, array)) for each in parameters
    ]
    items += [f"vjp={entry.attribute.rpartition('.')[2]}_vjp"] * (frameworks in ([], ["numpy"]))
    call = f"backplane.examples({', '.join(items)})"
    if inspect.isclass(entry.thing) or inspect.isfunction(layers_of(entry.thing)[-1]):
        return f"Give it valid arguments with a line like this above its definition:\n    @{call}"
    return f"Give it valid arguments with a line like this:\n    {call}({entry.attribute})"


def find_plain_example(
    entry: Entry, f: Callable[..., Any], on_trial: Callable[[PlainExample, str], None]
) -> PlainExample:
    """The first at which `f` is finite and its backward runs. If the backward never does, the check will say why."""
    forward_only: PlainExample | None = None
    refusals: list[str] = []
    for framework in frameworks_for(entry):
        runs = TRIAL_RUNS[framework](f, entry.declaration.options.vjp)
        for example in _candidates(entry, runs):
            # Other shapes may mend a wrong guess at the further arrays, but must not hide a fault of the backward.
            if forward_only is not None and example.first_shape != forward_only.first_shape:
                continue
            kwargs = {**example.kwargs, **entry.declaration.kwargs}
            try:
                on_trial(example, "forward")
                backward = runs.forward(example.args, kwargs)
            except Exception as error:
                refusals.append(summary_of(error))
                continue
            forward_only = forward_only or example
            try:
                on_trial(example, "backward")
                backward()
            except Exception:
                continue
            return example
        if forward_only is not None:
            return forward_only
    why = f"refuses {len(refusals)} plain ones ({refusals[0]})" if refusals else "requires no array"
    raise NoPlainExample(f"It declares no examples, and {why}. {line_to_add(entry)}")
