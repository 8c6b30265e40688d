#!/usr/bin/env python3
"""Checks each finding on a slow kernel of examples/twins.cu and its repaired twin, against what a real card gained."""

import argparse
import csv
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from comparing import output_of

HERE = Path(__file__).resolve().parent
TOLERANCE = 0.25
# A profiler's launches cost more than a program's, so this case is timed in a stream. All others are timed cold.
IN_A_STREAM = "launch_overhead"
FUSED_LAUNCHES = 16


def measure(program: Path) -> list[dict[str, Any]]:
    """Needs the GPU, and Nsight Compute."""
    options = "--clock-control none --cache-control all --csv --page raw --print-units base"
    log = output_of("ncu", *options.split(), "--metrics", "gpu__time_duration.sum", program, "--once")
    rows = list(csv.DictReader(line for line in log.splitlines() if line.startswith('"')))[1:]
    cold = (float(row["gpu__time_duration.sum"].replace(",", "")) / 1000 for row in rows)
    times = []
    for case, slow, fixed in csv.reader(output_of(program, "--time").splitlines()):
        *_, cold_slow, cold_fixed = (next(cold) for _ in range(FUSED_LAUNCHES + 1 if case == IN_A_STREAM else 2))
        pair = (slow, fixed) if case == IN_A_STREAM else (cold_slow, cold_fixed)
        times.append({"case": case, "slow_us": pair[0], "fixed_us": pair[1]})
    return times


def findings_of(warpstack: str, trace: Path, case: str, *options: str) -> list[dict[str, Any]]:
    cold = [] if case == IN_A_STREAM else ["--cold"]
    return list(json.loads(output_of(warpstack, "sim", trace, *cold, *options, "--json", "-"))["findings"])


def check(warpstack: str, program: Path, times: dict[str, Any]) -> bool:
    case = times["case"]
    kind = case.partition(".")[0]
    slow, fixed = (program.with_name(f"{version}.wst") for version in ("slow", "fixed"))
    for trace in (slow, fixed):
        output_of(warpstack, "execute", "-o", trace, "--", program, case, trace.stem)
    ways = [(), ("--gains",)]
    estimate, replay = ([*findings_of(warpstack, slow, case, *way), {"kind": "", "gain": 0}][0] for way in ways)
    left = [one for way in ways for one in findings_of(warpstack, fixed, case, *way) if one["kind"] == kind]
    real = 1 - float(times["fixed_us"]) / float(times["slow_us"])
    error = replay["gain"] / real - 1
    faults = {
        "not first": {estimate["kind"], replay["kind"]} != {kind},
        "also on the twin": bool(left),
        "too far off": abs(error) > TOLERANCE,
    }
    verdict = ", ".join(fault for fault, is_there in faults.items() if is_there)
    print(f"{case:26} {real:5.0%} {replay['gain']:7.0%} {error:+6.0%} {estimate['gain']:9.0%}  {verdict}", flush=True)
    return not verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measure", action="store_true", help="time the twins on this GPU, and store that in --times")
    parser.add_argument("--times", type=Path, default=HERE / "measured/h100/twins.csv", help="a card's times")
    parser.add_argument("--warpstack", default="warpstack", help="the program")
    parser.add_argument("--nvcc", default="nvcc", help="the compiler")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "twins")
        flags = "-std=c++20 -O2 -lineinfo -arch=sm_90a -cudart shared"
        output_of(arguments.nvcc, *flags.split(), "-o", program, HERE.parent / "examples/twins.cu")
        if arguments.measure:
            rows = [f"{row['case']},{row['slow_us']},{row['fixed_us']}\n" for row in measure(program)]
            arguments.times.write_text("case,slow_us,fixed_us\n" + "".join(rows))
        print(f"{'case':26} {'card':>5} {'replay':>7} {'error':>6} {'estimate':>9}")
        cases = csv.DictReader(arguments.times.read_text().splitlines())
        passed = [check(arguments.warpstack, program, times) for times in cases]
    print(f"{sum(passed)} of {len(passed)} cases pass")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
