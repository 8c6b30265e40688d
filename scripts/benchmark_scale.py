#!/usr/bin/env python3
"""Measures how time and memory grow: with ten times the CTAs, the steps of a warp, the kernels, or the runs of a sweep,
and with eight ranks in place of one.

Usage: scripts/benchmark_scale.py [PROGRAM]

It needs no GPU, and takes about two minutes. PROGRAM is build/bin/warpstack by default.
"""

import dataclasses
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else ROOT / "build/bin/warpstack"
WARPS = 4


@dataclasses.dataclass(frozen=True)
class Size:
    """Kernels in which each warp copies `turns` lines of its own."""

    kernels: int = 1
    ctas: int = 2
    turns: int = 1


def write_trace(folder: Path, size: Size) -> None:
    folder.mkdir()
    (folder / "kernelslist.g").write_text("kernel-1.traceg\n" * size.kernels)
    with (folder / "kernel-1.traceg").open("w") as out:
        out.write(
            f"-kernel name = copy\n-kernel id = 1\n-grid dim = ({size.ctas},1,1)\n-block dim = ({32 * WARPS},1,1)\n"
            "-nregs = 32\n-binary version = 90\n-accelsim tracer version = 5\n-enable lineinfo = 0\n\n"
        )
        for cta in range(size.ctas):
            out.write(f"#BEGIN_TB\nthread block = {cta},0,0\n")
            for warp in range(WARPS):
                out.write(f"warp = {warp}\ninsts = {3 * size.turns + 1}\n")
                for turn in range(size.turns):
                    offset = 128 * ((cta * WARPS + warp) * size.turns + turn)
                    out.write(f"0000 ffffffff 1 R2 LDG.E 1 R4 4 1 {0x7F0000000000 + offset:#x} 4 0\n")
                    out.write("0010 ffffffff 1 R3 FADD 2 R2 R2 0 0\n")
                    out.write(f"0020 ffffffff 0 STG.E 2 R4 R3 4 1 {0x7F8000000000 + offset:#x} 4 0\n")
                out.write("0030 ffffffff 0 EXIT 0 0 0\n")
            out.write("#END_TB\n")


def cost_of(folder: Path, command: str) -> tuple[float, float]:
    """CPU seconds, and peak MiB."""
    child = subprocess.Popen(
        [str(PROGRAM), *command.split()], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    messages = child.stderr.read() if child.stderr else b""
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(messages.decode())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def costs_of(size: Size, runs: int, commands: list[str]) -> list[tuple[float, float]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_trace(folder / "text", size)
        (folder / "study.toml").write_text(f"trace = 'text'\nset.dram.latency = {list(range(100, 100 + runs))}")
        return [cost_of(folder, command) for command in commands]


def compare_ranks() -> None:
    folder, command = ROOT / "studies/parallel", "sim uneven-8.wst --launch graph"
    seconds, mib = (sum(costs) / 8 for costs in zip(*(cost_of(folder, f"{command} --device {n}") for n in range(8))))
    together = cost_of(folder, command)
    print(f"\nOne rank: {seconds:.2f} s and {mib:.0f} MiB. Eight: {together[0]:.2f} s and {together[1]:.0f} MiB.")


def main() -> None:
    sims = ["convert text -o t.wst", "sim t.wst --json r.json", "sim t.wst --sample"]
    growths = [
        ("CTAs: 20,000 to 200,000", Size(ctas=20_000, turns=4), Size(ctas=200_000, turns=4), 1, sims),
        ("Turns of a warp: 500 to 5,000", Size(ctas=132, turns=500), Size(ctas=132, turns=5000), 1, sims[:2]),
        ("Small kernels: 10,000 to 100,000", Size(10_000), Size(100_000), 1, [*sims, "report r.json -o r.html"]),
        ("Runs: 100 to 1,000", Size(), Size(), 100, ["sweep study.toml"]),
    ]
    print("| Ten times the | Command | CPU seconds | Peak MiB |\n|---|---|--:|--:|")
    for title, usual, large, runs, commands in growths:
        pairs = zip(costs_of(usual, runs, commands), costs_of(large, 10 * runs, commands))
        for command, (before, after) in zip(commands, pairs):
            words = " ".join(word for word in command.split() if word.isalpha() and word != "text" or word[:2] == "--")
            print(
                f"| {title} | `{words}` | {before[0]:.2f} to {after[0]:.1f} | {before[1]:.0f} to {after[1]:.0f} |",
                flush=True,
            )
            title = ""
    compare_ranks()


if __name__ == "__main__":
    main()
