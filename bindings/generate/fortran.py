"""abi.h in Fortran."""

import textwrap

from c_header import LEVEL_2_MEMBERS, Data, Function, Header, Union

SCALARS = {"double": "real(c_double)", "size_t": "integer(c_size_t)"}
SCALARS |= {f"{sign}int{bits}_t": f"integer(c_int{bits}_t)" for sign in ("", "u") for bits in (8, 16, 32, 64)}
ZEROS = {"type(c_ptr)": "c_null_ptr", "type(c_funptr)": "c_null_funptr"}
DATA_PREAMBLE = """\
! The constants and structs of abi.h, which documents them, under the same names. Written by `./run generate`.
!
! An unsigned integer is the signed one of its size, and a pointer is a c_ptr or a c_funptr.
! The union `as` is an integer of its size: reach its other members with `transfer`.
module backplane_abi_data
  use, intrinsic :: iso_c_binding
  implicit none
"""
FUNCTIONS_PREAMBLE = """\
! All of abi.h: its data, and the interfaces of its functions. Written by `./run generate`.
!
! The function in the member M of the struct S has the interface S_M: for c_f_procpointer, `allocate` of the table is
! a procedure(bp_api_allocate). One that is the parameter P of that function has the interface S_M_P.
module backplane_abi
  use backplane_abi_data
  implicit none
"""


def spell(header: Header, kind: Data | Function | Union) -> str:
    if isinstance(kind, Function):
        return "type(c_funptr)"
    if isinstance(kind, Union):
        return "integer(c_int64_t)"
    if kind.pointers:
        return "type(c_ptr)"
    if kind.base in header.typedefs:
        return spell(header, header.typedefs[kind.base])
    return f"type({kind.base})" if kind.base in header.structs else SCALARS[kind.base]


def interfaces(header: Header, name: str, function: Function) -> list[str]:
    """That of the function, and those of the functions that it takes."""
    keyword = "subroutine" if function.result == Data("void", []) else "function"
    opening = f"{keyword} {name}({', '.join(function.parameters)}) bind(C)"
    lines = [" &\n        ".join(textwrap.wrap(opening, 110)), "  import"]
    lines += [f"  {spell(header, kind)}, value :: {parameter}" for parameter, kind in function.parameters.items()]
    if keyword == "function":
        lines.append(f"  {spell(header, function.result)} :: {name}")
    found = ["".join(f"    {line}\n" for line in [*lines, f"end {keyword}"])]
    for parameter, kind in function.parameters.items():
        if isinstance(kind, Function):
            found += interfaces(header, f"{name}_{parameter}", kind)
    return found


def data_source(header: Header) -> str:
    constants = (f"  integer(c_int32_t), parameter :: {name} = {value}\n" for name, value in header.constants.items())
    parts = [DATA_PREAMBLE, "".join(constants)]
    for name, members in header.structs.items():
        lines = ""
        for member, kind in members.items():
            spelt = spell(header, kind)
            default = f" = {ZEROS.get(spelt, '0')}" if member in LEVEL_2_MEMBERS.get(name, ()) else ""
            lines += f"    {spelt} :: {member}{default}\n"
        parts.append(f"  type, bind(C) :: {name}\n{lines}  end type\n")
    return "\n".join(parts) + "end module\n"


def functions_source(header: Header) -> str:
    callbacks = {name: kind for name, kind in header.typedefs.items() if isinstance(kind, Function)}
    for name, members in header.structs.items():
        callbacks |= {f"{name}_{member}": kind for member, kind in members.items() if isinstance(kind, Function)}
    parts = [FUNCTIONS_PREAMBLE]
    for opening, functions in (("abstract interface", callbacks), ("interface", header.functions)):
        bodies = (body for name, function in functions.items() for body in interfaces(header, name, function))
        parts.append(f"  {opening}\n{''.join(bodies)}  end interface\n")
    return "\n".join(parts) + "end module\n"
