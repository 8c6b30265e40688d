#!/usr/bin/env python3
"""Records this folder's programs at 1, 2, 4 and 8 ranks, times them on the card, and compares the two.

`trace`, `trace-uneven` and `time` need an H100 or H200 with PyTorch and Triton.
`compare` needs only what `trace` and `time` left in FOLDER.
"""

import argparse
import json
import os
import shlex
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


def trace_uneven() -> None:
    """One trace of all eight ranks, of which each has a longer context than the one before."""
    program = shlex.join(CASES["small-decode-8"])
    ranks = " & ".join(f"{program} --rank={rank} --context={256 * (rank + 1)}" for rank in range(8))
    command = ["warpstack", "trace", "--profiler-range", "-o", "uneven-8.wst", "--", "sh", "-c", f"{ranks} & wait"]
    subprocess.run(command, check=True)


def time(case: str) -> None:
    Path(f"{case}.json").write_bytes(subprocess.check_output([*CASES[case], "--time"]))


def simulated_us(case: str, *settings: str) -> float:
    """A warm step is what a second pass adds. Choosing kernels leaves out the collectives, and the time of copies."""
    options = ["--kernel=*", "--launch=graph", "--full-clock", "--loop=2", "--json=-", *settings]
    kernels = json.loads(subprocess.check_output(["warpstack", "sim", f"{case}.wst", *options]))["kernels"]
    ends = [kernel["start_ns"] + kernel["duration_ns"] for kernel in kernels]
    return float(ends[-1] - ends[len(ends) // 2 - 1]) / 1e3


def compare(case: str) -> None:
    card = json.loads(Path(f"{case}.json").read_text())
    # A graph makes its copies with kernels of the driver's.
    measured = card["graph_us"] - sum(one["us"] for one in card["kernels"] if one["name"].startswith("memcpy"))
    with ThreadPoolExecutor() as pool:
        at_its_clock = pool.submit(simulated_us, case, f"--set=sm.clock={card['counted_mhz']}")
        nominal, counted = simulated_us(case), at_its_clock.result()
    print(
        f"{case:16} card {measured:6.1f} µs; model {nominal:6.1f} µs, {nominal / measured - 1:+6.1%};",
        f"at the card's {card['counted_mhz']} MHz {counted:6.1f} µs, {counted / measured - 1:+6.1%}",
        flush=True,
    )


def main() -> None:
    actions = {"trace": trace, "time": time, "compare": compare}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=[*actions, "trace-uneven"])
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="CASE")
    arguments = parser.parse_args()
    root = HERE.parents[1]
    os.environ["PATH"] += os.pathsep + str(root / "build/bin")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(root / "python"), os.environ.get("PYTHONPATH")]))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.folder)
    if arguments.action == "trace-uneven":
        return trace_uneven()
    with ThreadPoolExecutor(min(12, os.cpu_count() or 1)) as pool:
        for outcome in [pool.submit(actions[arguments.action], case) for case in arguments.only]:
            outcome.result()


if __name__ == "__main__":
    main()
