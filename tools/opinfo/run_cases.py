"""Runs reference cases through gradcheck."""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch
from samples import Case
from signatures import dtype_name


def _encoded(tensor: torch.Tensor) -> dict[str, Any]:
    flat = tensor.detach().resolve_conj().flatten()
    data = (torch.view_as_real(flat) if flat.is_complex() else flat).tolist()
    return {"dtype": dtype_name(tensor), "shape": list(tensor.shape), "data": data}


def _position_in(text: str) -> int:
    place = re.search(r"cases\.jsonl:(\d+)", text)
    if place is None:
        raise RuntimeError(f"gradcheck names no case in this: {text}")
    return int(place[1]) - 1


def failures_among(cases: list[Case], build: Path) -> dict[int, str]:
    """What went wrong in each case that fails, by its position."""
    lines = [json.dumps(case, default=_encoded) for case in cases]
    failures: dict[int, str] = {}
    with tempfile.TemporaryDirectory() as folder:
        file, report = Path(folder, "cases.jsonl"), Path(folder, "report.json")
        command = [build / "bin/gradcheck", build / "lib/backplane/ops.toml", "--reference", file, "--json", report]
        while any(lines):
            file.write_text("\n".join(lines))
            run = subprocess.run(list(map(str, command)), capture_output=True, text=True)
            if run.returncode in (0, 1):
                (result,) = json.loads(report.read_text())["operators"]
                found = {_position_in(" ".join(each["details"])): each["message"] for each in result["findings"]}
                if len(found) != result["failed"]:
                    raise RuntimeError(f"gradcheck failed {result['failed']} cases, but describes {len(found)}")
                return failures | {i: message.splitlines()[0] for i, message in found.items()}
            # One case that cannot be read stops all, so they run again without it.
            unread = _position_in(run.stderr or run.stdout)
            failures[unread] = (run.stderr or run.stdout).strip().replace(f"{file}:{unread + 1}: ", "")
            lines[unread] = ""
    return failures
