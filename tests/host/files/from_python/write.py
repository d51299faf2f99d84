"""Writes the files beside this script with Python's own library. It needs torch and safetensors; the tests do not."""
from pathlib import Path

import torch
from safetensors.torch import save_file

HERE = Path(__file__).parent

save_file(
    {
        "layer.weight": torch.tensor([[1.5, -2, 3], [4, 5, 0.1]], dtype=torch.float32),
        "layer.bias": torch.tensor([0.1, -1e300], dtype=torch.float64),
        "steps": torch.tensor(2**53 + 1),
        "mask": torch.tensor([True, False, True]),
        "nothing": torch.zeros(2, 0),
        "é \"\\/\n\x01": torch.tensor([7.0]),
    },
    HERE / "native.safetensors",
    metadata={"note": "tab\t, ünïcode 😀"},
)
save_file({}, HERE / "empty.safetensors")

# Each narrow tensor NAME comes with NAME.wide: the same values as PyTorch widens them.
every_byte = torch.arange(256, dtype=torch.uint8)
edges = torch.tensor([0, 1, 0x7F, 0x80, 0x3FF, 0x400, 0x3C00, 0x3555, 0x7BFF, 0x7C00, 0x7E00, 0x7F7F, 0x7F80, 0x7FC0])
halves = torch.cat([edges, edges - 0x8000]).to(torch.int16)
narrow = {
    "float16": halves.clone().view(torch.float16),
    "bfloat16": halves.clone().view(torch.bfloat16),
    "float8_e4m3": every_byte.clone().view(torch.float8_e4m3fn),
    "float8_e5m2": every_byte.clone().view(torch.float8_e5m2),
}
for name in ["int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64"]:
    dtype = getattr(torch, name)
    limits = torch.iinfo(dtype)
    narrow[name] = torch.tensor([[limits.min, 1], [100, min(limits.max, 2**63 - 1)]], dtype=dtype)
wide = {f"{name}.wide": x.float() if x.is_floating_point() else x.long() for name, x in narrow.items()}
save_file(narrow | wide, HERE / "narrow.safetensors")
