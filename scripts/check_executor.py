#!/usr/bin/env python3
"""Compares `warpstack execute` with a real H100 or H200, on programs of your choice.

`record` needs the card. It runs each program, traces it twice, and keeps all that in FOLDER. `compare` needs no GPU. It
executes each program, and compares its results, the path of every warp, and each kernel's simulated cycles. It also
compares the card's two traces with each other, since their buffers lie at other addresses, and so in other parts of L2,
which moves a short kernel by several percent.

A line of LIST has a name, a regular expression and a command, quoted as in a shell:

    polybench/gemm  'Non-Matching'  bin/gemm --size 192

The command runs in the folder of LIST. Its results are right if it succeeds, and prints the same lines as on the card
among those in which the expression is found. With `-` for an expression, only the program's own check counts. The part
of a name before `/` is its suite.
"""

import argparse
import fnmatch
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
CYCLE_TOLERANCE = 0.02

# The digest of each warp's path, by its CTA and its number there.
Paths = dict[tuple[int, int], str]
Word = str | Path


@dataclass
class Program:
    name: str
    pattern: str
    command: list[str]
    options: argparse.Namespace

    def file(self, run: str, ending: str) -> Path:
        return Path(self.options.folder.resolve(), f"{self.name}.{run}.{ending}")

    def run(self, run: str, *tool: Word) -> int:
        """Keeps the output and the messages in files, and the exit status of the program itself in a third.

        Returns that of the tool, which also fails if a kernel is missing from its trace.
        """
        self.file(run, "txt").parent.mkdir(parents=True, exist_ok=True)
        self.file(run, "status").write_text("none\n")
        noting_status = ("sh", "-c", '"$@"; status=$?; echo $status > "$0"; exit $status', self.file(run, "status"))
        command = ["timeout", "--kill-after=5", str(self.options.timeout), *tool, *noting_status, *self.command]
        outcome = subprocess.run(command, cwd=self.options.list.parent, stdin=subprocess.DEVNULL, capture_output=True)
        self.file(run, "txt").write_bytes(outcome.stdout)
        self.file(run, "log").write_bytes(outcome.stderr)
        return outcome.returncode

    def run_under(self, run: str, *subcommand: str) -> int:
        for stale in ("wst", "json"):
            self.file(run, stale).unlink(missing_ok=True)
        trace = self.file(run, "wst")
        return self.run(run, "warpstack", *subcommand, "--kernel", self.options.kernel, "-o", trace, "--")

    def status(self, run: str) -> str:
        return self.file(run, "status").read_text().strip()

    def results(self, run: str) -> list[str]:
        lines = self.file(run, "txt").read_text(errors="replace").splitlines()
        return [] if self.pattern == "-" else [line for line in lines if re.search(self.pattern, line)]

    def paths(self, run: str) -> dict[int, Paths]:
        """Of each kernel that the trace has any CTAs of."""
        if not self.file(run, "wst").exists():
            return {}
        commands = json_of("inspect", self.file(run, "wst"), "--paths")["commands"]
        return {
            kernel["id"]: {(at["cta"], at["warp"]): path["digest"] for path in kernel["paths"] for at in path["warps"]}
            for kernel in commands
            if kernel.get("traced_ctas")
        }

    def cycles(self, run: str) -> dict[int, int]:
        """The result is kept, so that the card's traces are simulated only once. Delete it if the model changes."""
        kept = self.file(run, "json")
        if not kept.exists():
            kept.write_text(json.dumps(json_of("sim", self.file(run, "wst"), "--gpu", self.options.gpu)))
        return {kernel["id"]: kernel["cycles"] for kernel in json.loads(kept.read_text())["kernels"]}


@dataclass
class Kernel:
    number: int
    # The card's own two traces differ.
    depends_on_timing: bool
    warps: int
    other_paths: list[tuple[int, int]]
    # The cycles of the executed trace, and of the card's second, over those of the card's first, less 1.
    cycle_error: float | None
    card_error: float | None

    def agrees(self) -> bool:
        return not self.other_paths and abs(self.cycle_error or 0) <= CYCLE_TOLERANCE

    def __str__(self) -> str:
        text = f"kernel {self.number}: {len(self.other_paths):,} of {self.warps:,} warps take another path"
        if self.other_paths:
            text += " (first CTA {} warp {})".format(*self.other_paths[0])
        if self.cycle_error is not None:
            text += f", cycles {self.cycle_error:+.2%}"
        if self.card_error is not None:
            text += f" (the card's second trace {self.card_error:+.2%})"
        return text + (", and the card's own paths vary" if self.depends_on_timing else "")


@dataclass
class Comparison:
    # What is wrong with the results, if anything.
    fault: str = ""
    kernels: list[Kernel] = field(default_factory=list)

    def holds(self) -> bool:
        return not self.fault and all(kernel.agrees() or kernel.depends_on_timing for kernel in self.kernels)


def json_of(*arguments: Word) -> Any:
    return json.loads(subprocess.check_output(["warpstack", *arguments, "--json", "-"], stderr=subprocess.DEVNULL))


def read_programs(options: argparse.Namespace) -> list[Program]:
    lines = filter(None, (shlex.split(line, comments=True) for line in options.list.read_text().splitlines()))
    programs = [Program(name, pattern, command, options) for name, pattern, *command in lines]
    return [one for one in programs if any(fnmatch.fnmatch(one.name, glob) for glob in options.only)]


def record(program: Program) -> bool:
    statuses = [program.run("card"), program.run_under("traced", "trace"), program.run_under("retraced", "trace")]
    print(f"{'FAILED' if any(statuses) else 'ok':6} {program.name}: exit statuses {statuses}", flush=True)
    return not any(statuses)


def fault_in_results(program: Program) -> str:
    expected, results = program.results("card"), program.results("executed")
    if program.status("card") != "0" or (program.pattern != "-" and not expected):
        return "it failed on the card, or printed no results there"
    if (status := program.status("executed")) != "0":
        return f"exit status {status}, see {program.file('executed', 'log')}"
    for ours, theirs in zip(results, expected):
        if ours != theirs:
            return f"{ours!r:.80}, but the card printed {theirs!r:.80}"
    return "" if len(results) == len(expected) else f"{len(results)} results, but the card printed {len(expected)}"


def cycle_errors(program: Program, run: str) -> dict[int, float]:
    if program.options.skip_cycles:
        return {}
    expected = program.cycles("traced")
    return {
        number: cycles / expected[number] - 1 for number, cycles in program.cycles(run).items() if expected.get(number)
    }


def compare_kernels(program: Program) -> Iterator[Kernel]:
    traced, retraced, executed = map(program.paths, ("traced", "retraced", "executed"))
    errors = cycle_errors(program, "executed") if traced and executed else {}
    card_errors = cycle_errors(program, "retraced") if traced and retraced else {}
    for number, paths in traced.items():
        ours = executed.get(number, {})
        others = sorted(warp for warp in paths.keys() | ours.keys() if paths.get(warp) != ours.get(warp))
        varies = retraced.get(number, paths) != paths
        yield Kernel(number, varies, len(paths), others, errors.get(number) if ours else None, card_errors.get(number))


def compare(program: Program) -> Comparison:
    try:
        program.run_under("executed", "execute", "--gpu", program.options.gpu)
        comparison = Comparison(fault_in_results(program), list(compare_kernels(program)))
    except (OSError, subprocess.SubprocessError) as error:
        comparison = Comparison(repr(error))
    remarks = "".join(f"\n         {kernel}" for kernel in comparison.kernels if not kernel.agrees())
    verdict = comparison.fault or f"right results, {len(comparison.kernels)} kernels compared"
    print(f"{'ok' if comparison.holds() else 'FAILED':6} {program.name}: {verdict}{remarks}", flush=True)
    return comparison


def summarise_errors(title: str, errors: Iterable[float | None]) -> None:
    if sizes := [abs(error) for error in errors if error is not None]:
        near = sum(size <= CYCLE_TOLERANCE for size in sizes)
        spread = f"median {statistics.median(sizes):.2%}, worst {max(sizes):.2%}"
        print(f"  {title}: {near} of {len(sizes)} within {CYCLE_TOLERANCE:.0%}, {spread}")


def summarise_kernels(title: str, kernels: Sequence[Kernel]) -> None:
    print(f"{title}: {sum(not kernel.other_paths for kernel in kernels)} of {len(kernels)} have equal paths")
    summarise_errors("cycles", (kernel.cycle_error for kernel in kernels))
    summarise_errors("cycles of the card's second trace", (kernel.card_error for kernel in kernels))


def summarise(programs: Sequence[Program], comparisons: Sequence[Comparison]) -> None:
    suites = [program.name.partition("/")[0] for program in programs]
    right = Counter(suite for suite, comparison in zip(suites, comparisons) if not comparison.fault)
    for suite, count in Counter(suites).items():
        print(f"{suite}: {right[suite]} of {count} programs give right results")
    kernels = [kernel for comparison in comparisons for kernel in comparison.kernels]
    summarise_kernels("kernels that the card repeats", [one for one in kernels if not one.depends_on_timing])
    summarise_kernels("kernels that depend on timing", [one for one in kernels if one.depends_on_timing])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("list", metavar="LIST", type=Path)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("--only", metavar="GLOB", nargs="+", default=["*"], help="the programs with such names")
    parser.add_argument("--kernel", metavar="CHOICE", default="1-8", help="the launches to trace (default: 1-8)")
    parser.add_argument("--gpu", default="h100", help="the machine that the card is (default: h100)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="programs that run at once")
    parser.add_argument("--timeout", metavar="SECONDS", type=int, default=300, help="for each run (default: 300)")
    parser.add_argument("--skip-cycles", action="store_true", help="simulate nothing, which is much quicker")
    options = parser.parse_args()
    os.environ["PATH"] += os.pathsep + str(ROOT / "build/bin")
    if not shutil.which("warpstack"):
        parser.error("warpstack is not on the PATH")
    try:
        programs = read_programs(options)
    except (OSError, ValueError) as error:
        parser.error(f"cannot read a name, an expression and a command from each line of {options.list}: {error}")
    if not programs:
        parser.error("no program is chosen")

    with ThreadPoolExecutor(options.jobs) as pool:
        if options.action == "record":
            sys.exit(0 if all([*pool.map(record, programs)]) else 1)
        comparisons = list(pool.map(compare, programs))
    summarise(programs, comparisons)
    sys.exit(0 if all(comparison.holds() for comparison in comparisons) else 1)


if __name__ == "__main__":
    main()
