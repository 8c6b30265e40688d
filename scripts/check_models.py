#!/usr/bin/env python3
"""Traces, simulates and times whole steps of Llama on a real H100 or H200, and prints a table of how they compare.

It needs warpstack on the PATH or in build/bin, and the Python packages torch, triton and transformers. Traces, results
and reports are left in FOLDER. Only the stages `trace` and `time` need the GPU.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
STEPS = {"prefill": ["--prefill=512"], "decode": ["--decode=1"], "train": []}
COLUMNS = ("Step", "Kernels", "Simulated", "Trace (MB)", "Seconds", "Peak MB", "Bound", "Card (ms)", "Error")
GRAPH_COLUMNS = ("As a graph (ms)", "Error")


def run_llama(action: str) -> None:
    for work in ("infer", "train"):
        start = time.monotonic()
        status = subprocess.run([sys.executable, ROOT / "studies/llm/llama.py", action, work, "."]).returncode
        print(f"{action} {work}: status {status} after {time.monotonic() - start:.0f} s", flush=True)


def simulate(step: str, gpu: str, threads: int) -> str:
    """The step's row of the table."""
    trace, output = Path(f"{step}.wst"), Path(f"{step}.json")
    options = [f"--gpu={gpu}", "--launch=graph", "--full-clock", f"--threads={threads}", f"--json={output}"]
    options += STEPS[step]
    with open(f"{step}.txt", "w") as summary:
        if subprocess.run(["warpstack", "sim", trace, "--sample", *options], stdout=summary).returncode != 0:
            return f"| {step} | failed |"
    subprocess.run(["warpstack", "report", output, "-o", f"{step}.html"], check=True)

    result = json.loads(output.read_text())
    host, kernels = result["host"], result["kernels"]
    cells = [step, len(kernels), result["sample"]["kernels"], f"{trace.stat().st_size / 1e6:.1f}"]
    cells += [round(host["wall_seconds"]), host["peak_memory_bytes"] // 10**6, f"{result['sample']['error']:.1%}"]
    card_file = Path(f"{step}.card.json")
    card = json.loads(card_file.read_text()) if card_file.exists() else {}
    if len(card.get("kernels", kernels)) != len(kernels):
        return f"| {step} | failed: the trace has {len(kernels)} kernels, and the card ran {len(card['kernels'])} |"
    # A profiler's time for a kernel leaves out its launch, and a graph's time includes it.
    in_kernels = sum(one["duration_ns"] * (1 - one["launch_cycles"] / one["cycles"]) for one in kernels)
    measured = sum(nanoseconds for _, nanoseconds in card.get("kernels", []))
    for ours, theirs in ((in_kernels, measured), (result["total"]["duration_ns"], card.get("graph_ns"))):
        cells += [f"{theirs / 1e6:.2f}", f"{ours / theirs - 1:+.1%}"] if theirs else ["", ""]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--stage", action="append", choices=["trace", "time", "simulate"], help="default: all")
    parser.add_argument("--gpu", default="h200", help="the machine to simulate (default: h200)")
    arguments = parser.parse_args()
    os.environ["PATH"] += f":{ROOT / 'build/bin'}"
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "python"), os.environ.get("PYTHONPATH")]))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.folder)

    stages = arguments.stage or ["trace", "time", "simulate"]
    for action in ("trace", "time"):
        if action in stages:
            run_llama(action)
    if "simulate" not in stages:
        return 0
    threads = max(len(os.sched_getaffinity(0)) // len(STEPS), 1)
    with ThreadPoolExecutor() as pool:
        rows = list(pool.map(lambda step: simulate(step, arguments.gpu, threads), STEPS))
    columns = COLUMNS + GRAPH_COLUMNS
    print(f"| {' | '.join(columns)} |", "|---" + "|--:" * (len(columns) - 1) + "|", *rows, sep="\n")
    return int(any("failed" in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())
