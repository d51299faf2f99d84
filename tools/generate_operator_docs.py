#!/usr/bin/env python3
"""Writes the tables of docs/operators.md from a build's registry. The text above the marker is kept."""

import argparse
import sys
from pathlib import Path

from standard_operators import operators_by_family

PAGE = Path(__file__).resolve().parent.parent / "docs/operators.md"
MARKER = "<!-- The rest is generated from the registry by `./run generate`. -->\n"
DTYPE_WORDS = {"float32 float64": "floating", "int64 float32 float64": "numeric", "bool int64 float32 float64": "all"}


def cell(text: str) -> str:
    return text.replace("|", "\\|")


def dtype_words(dtypes: list[str]) -> str:
    real = " ".join(name for name in dtypes if not name.startswith("complex"))
    return ", ".join(filter(None, [DTYPE_WORDS.get(real, real), "complex" if "complex128" in dtypes else ""]))


def tables(build: Path) -> str:
    lines = []
    for family, members in operators_by_family(build).items():
        lines += ["", f"## {family}", "", "| Signature | Meaning | Dtypes | Gradient |", "| --- | --- | --- | --- |"]
        for op in members:
            meaning = cell(op["description"]).replace("*", "\\*").replace("<", "&lt;")
            gradient = "none" if op["differentiable"] == "no gradient" else op["differentiable"]
            lines.append(f"| `{cell(op['signature'])}` | {meaning} | {dtype_words(op['dtypes'])} | {gradient} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the page is stale")
    args = parser.parse_args()
    old = PAGE.read_text()
    new = old.split(MARKER)[0] + MARKER + tables(args.build)
    if args.check and new != old:
        sys.exit(f"{PAGE} is stale: run ./run generate")
    if new != old:
        PAGE.write_text(new)


if __name__ == "__main__":
    main()
