#!/usr/bin/env python3
"""Times backplane::ad beside ADOL-C (Debian's libadolc-dev). A ratio is ADOL-C's time, recording afresh, over ours."""

from __future__ import annotations

import argparse
import itertools
import json
import math
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
PARTS = ("ad", "core", "internal/formulas")
WORKLOADS = """epidemic_rk4 burgers_godunov logdet_pivoted asian_monte_carlo mixture_likelihood hierarchical_logit
    bundle_jacobian kmeans_hvp""".split()
TOOLS = ("primal", "adolc_retape", "adolc_replay", "backplane")


def output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="default: all")
    parser.add_argument("--rounds", type=int, default=9, help="each tool's lowest time counts")
    parser.add_argument("--json", type=Path, help="also write the ratios here")
    args = parser.parse_intermixed_args()

    with tempfile.TemporaryDirectory() as scratch:
        programs = {"adolc_peer": ["-ladolc"], "with_backplane": [f"-I{ROOT / part / 'include'}" for part in PARTS]}
        for name, flags in programs.items():
            output("g++", "-std=c++20", "-O2", "-DNDEBUG", HERE / f"{name}.cpp", "-o", f"{scratch}/{name}", *flags)
        # Each workload gets a process: after a large tape, ADOL-C is many times slower on small ones.
        turns = itertools.product(args.workloads or WORKLOADS, range(args.rounds), programs)
        runs = [output(f"{scratch}/{program}", workload) for workload, _, program in turns]
    rows = [json.loads(line) for run in runs for line in run.splitlines()]

    ratios = {}
    print(f"{'ms':20}{''.join(f'{tool:>14}' for tool in TOOLS)}{'ratio':>8}")
    for name in dict.fromkeys(row["workload"] for row in rows):
        own = [row for row in rows if row["workload"] == name]
        best = {tool: min((row for row in own if row["tool"] == tool), key=lambda r: r["seconds"]) for tool in TOOLS}
        got, want = best["backplane"]["checksum"], best["adolc_retape"]["checksum"]
        if not math.isclose(got, want, rel_tol=1e-10):
            raise SystemExit(f"{name}: checksum {got}, but ADOL-C has {want}")
        ratios[name] = best["adolc_retape"]["seconds"] / best["backplane"]["seconds"]
        times = "".join(f"{row['seconds'] * 1e3:14.3f}" for row in best.values())
        print(f"{name:20}{times}{ratios[name]:8.1f}")
    if args.json:
        args.json.write_text(json.dumps(ratios))


if __name__ == "__main__":
    main()
