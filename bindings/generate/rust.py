"""abi.h in Rust."""

from c_header import LEVEL_2_MEMBERS, Data, Function, Header, Union

SCALARS = {"void": "c_void", "char": "c_char", "double": "f64", "size_t": "usize"}
SCALARS |= {f"{sign}int{bits}_t": f"{sign or 'i'}{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
# C's constants are all ints. Here each has the type of the member or argument that takes it; the rest are u32.
CONSTANT_TYPES = {
    "i32": ("BP_OK", "BP_FAILED", "BP_ERROR_", "BP_MAX_RANK", "BP_DEVICE_", "BP_ORDER_", "BP_OPTION_"),
    "u16": ("BP_KIND_", "BP_VALUE_"),
}
PREAMBLE = """\
//! All of `abi.h`, which documents it, under the same names. Only `as` is spelt `as_`.
//! A struct that users fill in keeps the members that it had at level 1, since a struct expression must name them all.
//! `bp_operator_def_level_2` has the later ones too: cast its pointer.
// Written by `./run generate`.
#![allow(non_camel_case_types)]

use std::os::raw::{c_char, c_void};
"""


def identifier(name: str) -> str:
    return f"{name}_" if name in ("as", "fn", "in", "loop", "ref", "type") else name


def prototype(function: Function) -> str:
    parameters = ", ".join(f"{identifier(name)}: {spell(kind)}" for name, kind in function.parameters.items())
    return f"({parameters})" + ("" if function.result == Data("void", []) else f" -> {spell(function.result)}")


def spell(kind: Data | Function, nullable: bool = True) -> str:
    if isinstance(kind, Function):
        pointer = f'unsafe extern "C" fn{prototype(kind)}'
        return f"Option<{pointer}>" if nullable else pointer
    pointers = "".join("*const " if const else "*mut " for const in reversed(kind.pointers))
    return pointers + SCALARS.get(kind.base, kind.base)


def record(keyword: str, name: str, members: dict[str, str]) -> str:
    lines = ""
    for member, kind in members.items():
        line = f"    pub {identifier(member)}: {kind},\n"
        if len(line) > 120:
            opening, rest = line.split("(", 1)
            parameters, closing = rest.rsplit(")", 1)
            line = f"{opening}(\n        {parameters},\n    ){closing}"
        lines += line
    return f"#[repr(C)]\n#[derive(Clone, Copy)]\npub {keyword} {name} {{\n{lines}}}\n"


def source(header: Header) -> str:
    constants = ""
    for name, value in header.constants.items():
        width = next((width for width, prefixes in CONSTANT_TYPES.items() if name.startswith(prefixes)), "u32")
        constants += f"pub const {name}: {width} = {value};\n"
    parts = [PREAMBLE, constants]
    typedefs = ""
    for name, kind in header.typedefs.items():
        gap = "\n    " if isinstance(kind, Function) else " "
        typedefs += f"pub type {name} ={gap}{spell(kind)};\n"
    parts.append(typedefs)
    parts += [f"#[repr(C)]\npub struct {name} {{\n    _opaque: [u8; 0],\n}}\n" for name in header.opaque]
    for name, members in header.structs.items():
        spelt = {}
        for member, member_kind in members.items():
            if isinstance(member_kind, Union):
                spelt[member] = f"{name}_{member}"
                parts.append(record("union", spelt[member], {k: spell(v) for k, v in member_kind.members.items()}))
            else:
                # The core fills every entry of its table.
                spelt[member] = spell(member_kind, nullable=name != "bp_api")
        later = LEVEL_2_MEMBERS.get(name, ())
        parts.append(record("struct", name, {member: spelt[member] for member in spelt if member not in later}))
        if later:
            parts.append(record("struct", f"{name}_level_2", spelt))
    functions = "".join(f"    pub fn {name}{prototype(function)};\n" for name, function in header.functions.items())
    return "\n".join([*parts, f'extern "C" {{\n{functions}}}\n'])
