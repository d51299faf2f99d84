#!/usr/bin/env python3
"""Writes the typed C++ wrappers of the standard operators, from the signatures in their sources.

It reads the sources and not the registry, because the operators' own backwards are written with the wrappers.
"""

import argparse
import re
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

OPS = Path(__file__).resolve().parent.parent / "ops"
FAMILIES = ("elementwise", "reduce", "shape", "linalg", "nn")
WIDTH = 120

STRINGS = r'((?:\s*"(?:[^"\\]|\\.)*")+)'
DECLARATION = re.compile(rf"\bsignature ={STRINGS};\s*static constexpr auto description ={STRINGS};")
PARAMETER = re.compile(r"(\w+)(?:<[^>]*>)?((?:\[\])?\??) (\w+)(?:=(\[[^\]]*\]|[^,]+))?")

CPP_TYPES = {
    "Tensor": "const Operand&",
    "Tensor?": "const Operand&",
    "Tensor[]": "const Operands&",
    "float": "double",
    "float?": "std::optional<double>",
    "float[]": "List<double>",
    "int": "int64_t",
    "int?": "std::optional<int64_t>",
    "int[]": "const IntList&",
    "int[]?": "const IntList&",
    "bool": "bool",
    "str": "std::string_view",
}
CPP_DEFAULTS = {"None": "std::nullopt", "True": "true", "False": "false"}
# A function named `std` would hide that namespace.
CPP_NAMES = {"std": "std_dev"}


@dataclass
class Operator:
    signature: str
    description: str


def joined(literals: str) -> str:
    return "".join(re.findall(r'"((?:[^"\\]|\\.)*)"', literals)).replace('\\"', '"')


def operators_of(family: str) -> list[Operator]:
    sources = "".join(path.read_text() for path in sorted((OPS / family).glob("*.cpp")))
    found = [Operator(*map(joined, declaration)) for declaration in DECLARATION.findall(sources)]
    return sorted(found, key=lambda op: op.signature)


def cpp_default(text: str) -> str:
    if text.startswith("["):
        return "{" + ", ".join(item.strip() for item in text[1:-1].split(",")) + "}"
    return CPP_DEFAULTS.get(text, text.replace("'", '"'))


def wrapper(op: Operator) -> str:
    head, result = op.signature.split(" -> ")
    name, parameters = head[:-1].split("(", 1)
    declared, names = [], []
    for base, suffix, parameter, default in PARAMETER.findall(parameters):
        declared.append(f"{CPP_TYPES[base + suffix]} {parameter}" + (f" = {cpp_default(default)}" if default else ""))
        names.append(parameter)

    count = result.count("Tensor")
    if "[]" in result:
        returned, call = "std::vector<Tensor>", "op.call_list"
    else:
        returned, call = ("Tensor", "op") if count == 1 else (f"std::array<Tensor, {count}>", f"op.call<{count}>")

    summary = op.description + (f". Returns ({', '.join(re.findall(r'([a-z_]+)[,)]', result))})" if count > 1 else "")
    lines = textwrap.wrap(summary + ".", WIDTH, initial_indent="/// ", subsequent_indent="/// ")
    opening = f"inline {returned} {CPP_NAMES.get(name, name)}("
    unbreakable = " ".join(item.replace(" ", "\0") + "," for item in declared)[:-1] + ")\0{"
    wrapped = textwrap.wrap(
        unbreakable, WIDTH, initial_indent=opening, subsequent_indent=" " * len(opening), break_on_hyphens=False
    )
    lines += [line.replace("\0", " ") for line in wrapped]
    lines += [f'  static const Operator op = standard_operator("{name}");', f"  return {call}({', '.join(names)});", "}"]
    return "\n".join(lines)


def header(family: str, operators: list[Operator]) -> str:
    return "\n\n".join(
        [
            f"// Generated from ops/{family} by `./run generate`. Do not edit.\n// clang-format off\n#pragma once",
            "#include <backplane/ops/names.hpp>",
            "namespace backplane {",
            *map(wrapper, operators),
            "}  // namespace backplane\n",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=FAMILIES, help="default: all")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a header is stale")
    args = parser.parse_args()
    for family in args.families:
        if family not in FAMILIES:
            parser.error(f"there is no family {family!r}; they are {', '.join(FAMILIES)}")
        path = OPS / "include/backplane/ops" / f"{family}.hpp"
        text = header(family, operators_of(family))
        if path.exists() and path.read_text() == text:
            continue
        if args.check:
            sys.exit(f"{path} is stale: run ./run generate")
        path.write_text(text)


if __name__ == "__main__":
    main()
