#!/usr/bin/env python3
"""Records this folder's programs at 1, 2, 4 and 8 ranks, times them on the card, and compares the two.

`trace` and `time` need an H100 or H200 with PyTorch and Triton. `compare` needs only what they left in FOLDER.
"""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = {
    "decode": ["tensor_parallel.py", "decode"],
    "prefill": ["tensor_parallel.py", "prefill"],
    "train": ["data_parallel.py"],
}
CASES = {
    f"{size}{name}-{ranks}": [sys.executable, str(HERE / program), *words, f"--ranks={ranks}", *options]
    for size, options in (("", []), ("small-", ["--small"]))
    for name, (program, *words) in PROGRAMS.items()
    for ranks in (1, 2, 4, 8)
}


def trace(case: str) -> None:
    subprocess.run(["warpstack", "trace", "--profiler-range", "-o", f"{case}.wst", "--", *CASES[case]], check=True)


def time(case: str) -> None:
    Path(f"{case}.json").write_bytes(subprocess.check_output([*CASES[case], "--time"]))


def compare(case: str) -> None:
    """A warm step is what a second pass adds. Choosing kernels leaves the collectives out."""
    options = ["--kernel=*", "--launch=graph", "--full-clock", "--loop=2", "--json=-"]
    kernels = json.loads(subprocess.check_output(["warpstack", "sim", f"{case}.wst", *options]))["kernels"]
    ends = [kernel["start_ns"] + kernel["duration_ns"] for kernel in kernels]
    simulated = (ends[-1] - ends[len(ends) // 2 - 1]) / 1e3
    measured = json.loads(Path(f"{case}.json").read_text())["graph_us"]
    print(f"{case:16} card {measured:7.1f} µs, model {simulated:7.1f} µs, {simulated / measured - 1:+.1%}", flush=True)


def main() -> None:
    actions = {"trace": trace, "time": time, "compare": compare}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=actions)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="CASE")
    arguments = parser.parse_args()
    root = HERE.parents[1]
    os.environ["PATH"] += os.pathsep + str(root / "build/bin")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(root / "python"), os.environ.get("PYTHONPATH")]))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.folder)
    with ThreadPoolExecutor(1 if arguments.action == "compare" else min(12, os.cpu_count() or 1)) as pool:
        for outcome in [pool.submit(actions[arguments.action], case) for case in arguments.only]:
            outcome.result()


if __name__ == "__main__":
    main()
