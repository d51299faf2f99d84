"""Has each compiler print every constant, size and offset of its binding. CC and COMPILER name the compilers."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import c_header

ROOT = Path(__file__).resolve().parents[2]
ABI = ROOT / "core/include/backplane/abi.h"
HEADER = c_header.read(ABI)


def expressions(size, member_size, offset):
    """By name, from the language's templates, in which {0} is a struct and {1} a member."""
    found = {name: name for name in HEADER.constants}
    for struct, members in HEADER.structs.items():
        found[f"size of {struct}"] = size.format(struct)
        for member in members:
            found[f"size of {struct}.{member}"] = member_size.format(struct, member)
            found[f"offset of {struct}.{member}"] = offset.format(struct, member)
    return found


def printed(names, command, file, source):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / file).write_text(source)
        subprocess.run([*command, file, "-o", "layout"], cwd=folder, check=True)
        return dict(zip(names, map(int, subprocess.check_output([Path(folder) / "layout"]).split()), strict=True))


class Layout(unittest.TestCase):
    def setUp(self):
        facts = expressions("sizeof({0})", "sizeof((({0}*)0)->{1})", "offsetof({0}, {1})")
        lines = "".join(f'printf("%lld\\n", (long long){fact});\n' for fact in facts.values())
        source = f"#include <stdio.h>\nint main(void) {{\n{lines}}}\n"
        self.in_c = printed(facts, [os.environ["CC"], "-include", ABI], "layout.c", source)

    def test_fortran_agrees_with_c(self):
        facts = expressions("c_sizeof(a_{0})", "c_sizeof(a_{0}%{1})", "loc(a_{0}%{1}) - loc(a_{0})")
        variables = "".join(f"type({struct}) :: a_{struct}\n" for struct in HEADER.structs)
        lines = "".join(f"print *, {fact}\n" for fact in facts.values())
        source = f"use backplane_abi_data\nimplicit none\n{variables}{lines}end\n"
        command = [os.environ["COMPILER"], ROOT / "bindings/fortran/backplane_abi_data.f90"]
        self.assertEqual(printed(facts, command, "layout.f90", source), self.in_c)

    def test_rust_agrees_with_c(self):
        facts = expressions("std::mem::size_of::<{0}>()", "member!({0}, {1}).0", "member!({0}, {1}).1")
        for struct in c_header.LEVEL_2_MEMBERS:
            facts = {name: fact.replace(struct, f"{struct}_level_2") for name, fact in facts.items()}
        lines = "".join(f'println!("{{}}", {fact.replace(", as)", ", as_)")});\n' for fact in facts.values())
        source = f"""
            #[allow(dead_code)] #[path = "{ROOT}/bindings/rust/src/sys.rs"] mod sys;
            use sys::*;
            fn size<T>(_: *const T) -> usize {{ std::mem::size_of::<T>() }}
            macro_rules! member {{ ($struct:ty, $name:ident) => {{{{
                let whole = std::mem::MaybeUninit::<$struct>::uninit();
                let part = unsafe {{ std::ptr::addr_of!((*whole.as_ptr()).$name) }};
                (size(part), part as usize - whole.as_ptr() as usize)
            }}}} }}
            fn main() {{ {lines} }}"""
        self.assertEqual(printed(facts, [os.environ["COMPILER"], "--edition=2021"], "layout.rs", source), self.in_c)


if __name__ == "__main__":
    unittest.main()
