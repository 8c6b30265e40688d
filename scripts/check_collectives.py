#!/usr/bin/env python3
"""Compares `warpstack collective` with a table of measured times, and prints the mean errors.

Usage: scripts/check_collectives.py TABLE.csv[.xz] [PROGRAM]

The table has the columns gpu, library, op_name, dtype, num_gpus, bytes and us, as NVIDIA's aiconfigurator names them.
Rows of cards that warpstack has no machine for are left out, and so are vLLM's eager calls, which mostly time the
host. It needs no GPU. The exit status is 1 if NCCL's rows miss a limit on a machine of Hopper.
"""

import collections
import csv
import json
import lzma
import os
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MACHINES = {"h100_sxm": "h100", "h200_sxm": "h200", "a100_sxm": "a100", "b200_sxm": "b200", "l40s": "l40s"}
KINDS = {
    "all_reduce": "all-reduce",
    "all_gather": "all-gather",
    "reduce_scatter": "reduce-scatter",
    "alltoall": "all-to-all",
}
LIBRARIES = {
    "nccl": [],
    "vLLM_custom_graph": ["--set=collective.library=vllm", "--launch=graph"],
}
LARGE = 16 << 20
LIMITS = {True: 0.07, False: 0.20}


def error_of(program: str, row: dict[str, str]) -> float:
    command = [program, "collective", KINDS[row["op_name"]], "--json=-", *LIBRARIES[row["library"]]]
    command += [f"--gpu={MACHINES[row['gpu']]}", f"--gpus={row['num_gpus']}", f"--bytes={row['bytes']}"]
    command += [f"--type={row['dtype'].replace('half', 'float16')}"]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return float(result["duration_ns"]) / 1e3 / float(row["us"]) - 1


def main() -> int:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    table = Path(sys.argv[1])
    program = sys.argv[2] if len(sys.argv) > 2 else str(Path(__file__).resolve().parents[1] / "build/bin/warpstack")
    text = (lzma.decompress(table.read_bytes()) if table.suffix == ".xz" else table.read_bytes()).decode("utf-8-sig")
    rows = [row for row in csv.DictReader(text.splitlines()) if row["gpu"] in MACHINES and row["library"] in LIBRARIES]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        errors = list(pool.map(lambda row: error_of(program, row), rows))

    groups: dict[tuple[str, str], dict[bool, list[float]]] = collections.defaultdict(lambda: {True: [], False: []})
    for row, error in zip(rows, errors):
        for name in [KINDS[row["op_name"]], "all of NCCL"] if row["library"] == "nccl" else ["vLLM's all-reduce"]:
            groups[MACHINES[row["gpu"]], name][int(row["bytes"]) >= LARGE].append(abs(error))

    print(
        "| Machine | Collective | Rows | Mean from 16 MiB | Worst | Mean below | Worst |\n|---|---|--:|--:|--:|--:|--:|"
    )
    misses = 0
    for (machine, name), by_size in sorted(groups.items()):
        cells = [f"{statistics.mean(sized):.1%} | {max(sized):.0%}" if sized else " | " for sized in by_size.values()]
        print(f"| `{machine}` | {name} | {sum(map(len, by_size.values()))} | {' | '.join(cells)} |")
        if machine.startswith("h") and name != "vLLM's all-reduce":
            misses += sum(statistics.mean(sized) > LIMITS[is_large] for is_large, sized in by_size.items() if sized)
    return 1 if misses or not rows else 0


if __name__ == "__main__":
    sys.exit(main())
