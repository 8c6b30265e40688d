#!/usr/bin/env python3
"""Compares the model's stall reasons with Nsight Compute's, on the long kernels of the suite's whole programs."""

import argparse
import csv
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from comparing import output_of
from shards import WHOLE_PROGRAMS

HERE = Path(__file__).resolve().parent
LONG_CYCLES = 20_000
STALL = "smsp__average_warps_issue_stalled_{}_per_issue_active.ratio"
CYCLES = "gpc__cycles_elapsed.max"

# The two draw some lines in other places, so those reasons are compared as one. For the profiler, a wait on an mbarrier
# or on polled memory is one for a load, and a branch's fixed delay is a wait like any other.
REASONS = {
    "issued": (["issued"], ["selected"]),
    "not selected": (["not_selected"], ["not_selected"]),
    "pipe busy": (["pipe_busy"], ["math_pipe_throttle", "dispatch_stall"]),
    "memory queue": (["memory_queue"], ["lg_throttle", "mio_throttle", "tex_throttle"]),
    "global memory": (["global_memory", "mbarrier", "polling"], ["long_scoreboard", "drain"]),
    "results in the SM": (
        ["dependence", "shared_memory", "branch", "constant"],
        ["wait", "short_scoreboard", "branch_resolving", "imc_miss", "misc"],
    ),
    "tensor": (["tensor"], ["gmma"]),
    "barrier": (["barrier"], ["barrier"]),
    "instruction fetch": (["instruction_fetch"], ["no_instruction"]),
    "fence or sleep": (["fence", "sleep"], ["membar", "sleeping"]),
}


@dataclass
class Comparison:
    program: str
    kernel: int
    name: str
    simulated: dict[str, float]
    measured: dict[str, float]

    def error(self, reason: str) -> float:
        return self.simulated[reason] - self.measured[reason]

    def worst(self) -> str:
        return max(REASONS, key=lambda reason: abs(self.error(reason)))


def record(warpstack: str, folder: Path, program: str) -> None:
    command = [sys.executable, HERE / "whole_cases.py", program]
    output_of(warpstack, "trace", "--profiler-range", "-o", folder / f"{program}.wst", "--", *command)
    options = "--clock-control none --cache-control all --profile-from-start off --section WarpStateStats"
    export = f"--metrics {CYCLES} --csv --page raw --print-units base --print-kernel-base mangled"
    ncu = ["ncu", *options.split(), *export.split(), "--log-file", folder / f"{program}.csv", *command]
    subprocess.run([str(word) for word in ncu], check=True)


def in_percent(cycles: dict[str, float]) -> dict[str, float]:
    return {reason: 100 * part / sum(cycles.values()) for reason, part in cycles.items()}


def compare(warpstack: str, trace: Path) -> list[Comparison]:
    """The n-th launch of a name and a grid is paired with the n-th that the card measured."""
    lines = [line for line in trace.with_suffix(".csv").read_text().splitlines() if line.startswith('"')]
    measured = defaultdict(list)
    for row in list(csv.DictReader(lines))[1:]:
        measured[row["Kernel Name"], row["Grid Size"]].append(row)
    if not measured:
        return []
    comparisons = []
    for kernel in json.loads(output_of(warpstack, "sim", trace, "--cold", "--json", "-"))["kernels"]:
        rows = measured[kernel["name"], "({x}, {y}, {z})".format(**kernel["grid"])]
        counts = {key: text.replace(",", "") for key, text in (rows.pop(0) if rows else {CYCLES: "0"}).items()}
        if float(counts[CYCLES]) < LONG_CYCLES:
            continue
        ours = {reason: sum(kernel["stalls"][name] for name in names) for reason, (names, _) in REASONS.items()}
        theirs = {
            reason: sum(float(counts[STALL.format(name)]) for name in names) for reason, (_, names) in REASONS.items()
        }
        comparisons.append(
            Comparison(trace.stem, kernel["id"], kernel["demangled_name"], in_percent(ours), in_percent(theirs))
        )
    return comparisons


def print_errors(kernels: list[Comparison]) -> None:
    print(f"{'reason':18} {'mean share':>10} {'mean error':>10} {'worst':>6} {'within 10':>9}")
    for reason in REASONS:
        errors = [abs(kernel.error(reason)) for kernel in kernels]
        share = statistics.mean(kernel.measured[reason] for kernel in kernels)
        within = sum(error <= 10 for error in errors)
        print(f"{reason:18} {share:10.1f} {statistics.mean(errors):10.1f} {max(errors):6.1f} {within:9}")
    misses = [kernel for kernel in kernels if abs(kernel.error(kernel.worst())) > 10]
    print(f"\n{len(kernels) - len(misses)} of {len(kernels)} long kernels have every reason within 10 points")
    for kernel in sorted(misses, key=lambda kernel: -abs(kernel.error(kernel.worst()))):
        reasons = [reason for reason in REASONS if abs(kernel.error(reason)) > 10]
        shares = (f"{reason} {kernel.simulated[reason]:.0f} for {kernel.measured[reason]:.0f}" for reason in reasons)
        print(f"{kernel.program} {kernel.kernel}, {kernel.name[:50]}: {', '.join(shares)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for each program's trace and measurement")
    parser.add_argument("--record", action="store_true", help="first record them, which needs a Hopper GPU and ncu")
    parser.add_argument("--warpstack", default="warpstack", help="the program")
    arguments = parser.parse_args()
    for program in WHOLE_PROGRAMS if arguments.record else ():
        arguments.folder.mkdir(exist_ok=True)
        record(arguments.warpstack, arguments.folder, program)
    traces = sorted(trace for trace in arguments.folder.glob("*.wst") if trace.with_suffix(".csv").exists())
    kernels = [kernel for trace in traces for kernel in compare(arguments.warpstack, trace)]
    if not kernels:
        raise SystemExit(f"{arguments.folder} holds no long kernel with its measurement; add --record")
    print_errors(kernels)


if __name__ == "__main__":
    main()
