#!/usr/bin/env python3
"""Writes the raw layers of the Fortran and Rust bindings from abi.h."""

import argparse
import sys
from pathlib import Path

import c_header
import fortran
import rust

BINDINGS = Path(__file__).resolve().parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is out of date")
    check = parser.parse_args().check
    header = c_header.read(BINDINGS.parent / "core/include/backplane/abi.h")
    sources = {
        "fortran/backplane_abi_data.f90": fortran.data_source(header),
        "fortran/backplane_abi.f90": fortran.functions_source(header),
        "rust/src/sys.rs": rust.source(header),
    }
    for name, text in sources.items():
        path = BINDINGS / name
        if path.exists() and path.read_text() == text:
            continue
        if check:
            sys.exit(f"{path} does not match abi.h: run ./run generate")
        path.write_text(text)


if __name__ == "__main__":
    main()
