#!/usr/bin/env python3
"""Checks the tracer on a real H100 or H200, and prints the figures of docs/results/accuracy.md.

It needs warpstack on the PATH or in build/bin, nvcc, Nsight Compute's ncu with the right to read counters, and the
Python packages torch, triton and transformers. Traces and logs are left in FOLDER.
"""

import argparse
import csv
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / "tests/instrument/programs"
FEATURES = "variables calls waits divergence gemm clusters streams threads graphs compiled ranges long".split()
MICRO = list(dict.fromkeys(re.findall(r'name == "(\w+)"', (PROGRAMS / "micro.cu").read_text())))
TORCH = re.findall(r'^    "(\w+)": lambda', (PROGRAMS / "torch_cases.py").read_text(), re.MULTILINE)

# Whether it holds, and what was seen.
Finding = tuple[bool, str]
Word = str | Path


def run(name: str, *command: Word) -> subprocess.CompletedProcess[str]:
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=900)
    Path(f"{name}.log").write_text(outcome.stdout + outcome.stderr)
    return outcome


def trace(name: str, *arguments: Word) -> subprocess.CompletedProcess[str]:
    return run(name, "warpstack", "trace", "-o", f"{name}.wst", *arguments)


def commands_of(name: str, *options: str) -> list[dict[str, Any]]:
    text = subprocess.check_output(
        ["warpstack", "inspect", f"{name}.wst", "--json", "-", *options], stderr=subprocess.DEVNULL
    )
    return list(json.loads(text)["commands"])


def kernels_of(name: str, *options: str) -> list[dict[str, Any]]:
    return [command for command in commands_of(name, *options) if command["kind"] == "kernel"]


def built(name: str, source: str, *options: str) -> str:
    if not Path(name).exists():
        architecture = "--generate-code=arch=compute_90a,code=sm_90a"
        subprocess.run(["nvcc", architecture, *options, "-o", name, PROGRAMS / source, "-lcuda"], check=True)
    return f"./{name}"


def python(script: str, *arguments: str) -> list[Word]:
    return [sys.executable, PROGRAMS / script, *arguments]


def ncu_counts(name: str, command: Sequence[Word]) -> tuple[list[int], list[list[tuple[str, int]]]]:
    """Each launch's `smsp__inst_executed.sum`, and listings of the kernels with each instruction's executions."""
    metrics = "smsp__inst_executed.sum,inst_executed"
    run(
        f"{name}_ncu",
        "ncu",
        "--profile-from-start=off",
        "--clock-control=none",
        "--metrics",
        metrics,
        "-fo",
        name,
        *command,
    )
    show = ("ncu", "--import", f"{name}.ncu-rep", "--csv", "--print-units=base", "--page")
    launches = list(csv.DictReader(run(f"{name}_ncu_totals", *show, "raw").stdout.splitlines()))[1:]
    listings: list[list[tuple[str, int]]] = []
    for row in csv.reader(run(f"{name}_ncu_code", *show, "source", "--print-source=sass").stdout.splitlines()):
        if row[:1] == ["Address"]:
            listings.append([])
        elif row and row[0].startswith("0x"):
            listings[-1].append((row[1], int(row[-1])))
    return [int(launch["smsp__inst_executed.sum"].replace(",", "")) for launch in launches], listings


def polling_positions(code: list[dict[str, Any]]) -> set[int]:
    """The folded loops, and loops that go from one flag in memory to the next, as a scan's look-back does.

    How far those go depends on which flags are set by then, and so differs between any two runs.
    """
    positions = {n for n, line in enumerate(code) if line.get("polling")}
    flag_loads = [n for n in positions if "STRONG" in code[n]["opcode"]]
    for last, line in enumerate(code):
        if line["opcode"] == "BRA" and line["text"].startswith("@"):
            loop = range(int(line["text"].split()[-1], 16) // 16, last + 1)
            looks_only = not any(
                code[n]["opcode"].startswith(("ST", "RED", "ATOM")) and "REDUX" not in code[n]["opcode"] for n in loop
            )
            if looks_only and any(n in loop for n in flag_loads):
                positions.update(loop)
    return positions


def compare_counts(name: str, command: Sequence[Word]) -> Iterator[Finding]:
    totals, listings = ncu_counts(name, command)
    for kernel, total in zip(kernels_of(name, "--counts"), totals, strict=True):
        ours, code = kernel["warp_instructions"], kernel["code"]
        text = f"{kernel['ranges'][0]}: {ours:,} warp instructions, ncu {total:,} ({ours / total - 1:+.2%})"
        if polling := polling_positions(code):
            # ncu lists some kernels twice, so this one's listing is found by its opcodes.
            alike = (one for one in listings if all(line["opcode"] in text for line, (text, _) in zip(code, one)))
            outside = [
                (line["executions"], count)
                for n, (line, (_, count)) in enumerate(zip(code, [*alike][0]))
                if n not in polling
            ]
            ours, total = map(sum, zip(*outside))
            text += f"; outside polling loops {ours:,}, ncu {total:,} ({ours / total - 1:+.2%})"
        yield abs(ours / total - 1) <= 0.01, text


def check_features() -> Iterator[Finding]:
    for program in (built("features", "features.cu"), built("features_linked", "features.cu", "-rdc=true")):
        expected = run("untraced", program, *FEATURES)
        outcome = trace(program, "--", program, *FEATURES)
        yield outcome.returncode == 0 and outcome.stdout == expected.stdout, f"{program}: {', '.join(FEATURES)}"
    trace("divergence", "--", "./features", "divergence")
    code = kernels_of("divergence", "--counts")[0]["code"]
    arrivals = sum(line["executions"] for line in code if line["opcode"].startswith("BAR"))
    yield arrivals == 12, f"4 diverged warps arrive at 3 barriers {arrivals} times"
    for options, grids in ((["--range=out*"], [2, 3]), (["--profiler-range", "--kernel=2"], [4])):
        trace("chosen", *options, "--", "./features", "ranges")
        yield [kernel["traced_ctas"] for kernel in kernels_of("chosen")] == grids, f"choosing with {' '.join(options)}"
    outcome = trace("children", "--", "sh", "-c", "./features streams & ./features graphs; wait")
    yield outcome.returncode == 0 and len(kernels_of("children")) == 9, "two processes at once"


def check_failures() -> Iterator[Finding]:
    built("features", "features.cu")
    interrupted = ("timeout", "--preserve-status", "--signal=INT", "8", "./features", "streams", *["long"] * 500)
    for name, command, status, message in (
        ("crash", ("./features", "streams", "abort"), 134, ""),
        ("fault", ("./features", "streams", "fault"), 1, "kernel 4 (scale) is not traced"),
        ("interrupt", interrupted, 130, ""),
    ):
        outcome = trace(name, "--", *command)
        traced = sum(kernel["traced_ctas"] > 0 for kernel in kernels_of(name))
        yield (
            outcome.returncode == status and message in outcome.stderr and traced >= 3,
            f"{name}: {traced} kernels kept",
        )
    outcome = run("profiler", "ncu", "warpstack", "trace", "-o", "profiler.wst", "--", "./features", "streams")
    yield "another profiler is attached" in outcome.stdout + outcome.stderr, "under Nsight Compute"


def check_micro() -> Iterator[Finding]:
    command = [built("micro", "micro.cu"), *MICRO]
    outcome = trace("micro", "--profiler-range", "--", *command)
    same = outcome.returncode == 0 and outcome.stdout == run("micro_untraced", *command).stdout
    yield same, f"{len(MICRO)} CUDA workloads give the same output"
    yield from compare_counts("micro", command)


def check_torch() -> Iterator[Finding]:
    command = python("torch_cases.py", *TORCH)
    outcome = trace("torch", "--profiler-range", "--", *command)
    others = [line for line in outcome.stdout.splitlines() if not line.endswith(" same")]
    yield (
        outcome.returncode == 0 and "different" not in outcome.stdout,
        f"{len(TORCH)} PyTorch workloads give the same output, but for {others}",
    )
    yield from compare_counts("torch", command)


def check_llama() -> Iterator[Finding]:
    outcome = run("llama", *python("llama.py", "."))
    for step, phases in (
        ("prefill", {"forward"}),
        ("decode", {"forward", ""}),
        ("train", {"forward", "backward", "optimizer", ""}),
    ):
        kernels = kernels_of(f"llama_{step}")
        names = {command["name"] for command in commands_of(f"llama_{step}") if command["kind"] == "tensor"}
        labels = {(kernel["layer"], kernel["phase"]) for kernel in kernels}
        right = f"{step} same True" in outcome.stdout and {phase for _, phase in labels} == phases
        right &= all(("model.layers.1.mlp", phase) in labels for phase in phases & {"forward", "backward"})
        right &= "lm_head.weight" in names and (step == "train" or "kv_cache.1.values" in names)
        instructions = sum(kernel["warp_instructions"] for kernel in kernels)
        size = Path(f"llama_{step}.wst").stat().st_size
        yield right, f"Llama {step}: {len(kernels)} kernels, {instructions:,} warp instructions, {size:,} bytes"


def check_layers() -> Iterator[Finding]:
    outcome = run("layers", *python("layers.py", "."))
    labels = [(kernel["layer"], kernel["in_graph"]) for kernel in kernels_of("layers_graph") if kernel["layer"]]
    yield "graph same True" in outcome.stdout and labels == [("0", True), ("1", True)], "layers in a CUDA graph"
    labels = [(kernel["layer"], kernel["phase"]) for kernel in kernels_of("layers_one")]
    yield labels == [("1", "forward"), ("1", "backward"), ("1", "backward")], f"one layer, checkpointed: {labels}"


def check_caches() -> Iterator[Finding]:
    outcome = run("caches", *python("caches.py", "."))
    for kind, name in (
        ("dynamic", "kv_cache.0.keys"),
        ("static", "kv_cache.0.keys"),
        ("t5", "kv_cache.cross_attention_cache.0.keys"),
    ):
        commands = commands_of(f"cache_{kind}")
        named = next(n for n, command in enumerate(commands) if command.get("name") == name)
        # The kernel that fills a tensor follows its name, so it still belongs to the first layer.
        writer = next(command for command in commands[named:] if command["kind"] == "kernel")
        freed = sum(command["kind"] == "release" and command["name"] == name for command in commands)
        right = f"{kind} same True" in outcome.stdout and ".0." in writer["layer"] and freed > 0
        yield right, f"{kind}: {name} is named before a kernel of {writer['layer']}, and released {freed} times"


def check_compiled() -> Iterator[Finding]:
    def record(mode: str, by: str) -> Finding:
        name = f"compiled_{mode}_{by}"
        if by == "package":
            outcome = run(name, *python("compiled.py", mode, f"{name}.wst"))
        else:
            outcome = trace(name, "--profiler-range", "--", *python("compiled.py", mode))
        layers = [kernel["layer"] for kernel in kernels_of(name)]
        blocks = [layer.split(".")[1] for layer in layers if layer.startswith("layers.")]
        named = sum(command["kind"] == "tensor" for command in commands_of(name))
        right = blocks == sorted(blocks) and all(blocks.count(block) >= 3 for block in "012") and named == 16
        right &= len(blocks) == len(layers) if by == "package" else "head" in layers
        return right and "same True" in outcome.stdout, f"{name}: {named} tensors, and the layers {layers}"

    with ThreadPoolExecutor() as pool:
        yield from pool.map(record, ["default", "reduce-overhead"] * 2, ["package"] * 2 + ["command"] * 2)


def check_profiler() -> Iterator[Finding]:
    for when in ("before", "after", "traced", "parent"):
        outcome = run(f"profiler_{when}", *python("profiler.py", when))
        yield "kernels 1" in outcome.stdout, f"PyTorch's profiler beside the package: {when}"


def compare_calls(program: str, case: str) -> Iterator[Finding]:
    expected = run(f"calls_{case}", program, case)
    tools = {
        "trace": ["trace", "-o", f"calls_{case}.wst"],
        "some": ["trace", "-o", f"calls_{case}_some.wst", "--kernel=1,3,100-200"],
        "live": ["live", "--place=size>=1", "--allow-unmodeled"],
    }
    for name, tool in tools.items():
        outcome = run(f"calls_{case}_{name}", "timeout", "60", "warpstack", *tool, "--", program, case)
        # These two have a kernel that cannot be traced, which must be said.
        is_partial = name != "live" and case in ("graph_with_allocation", "value_written_later")
        right = outcome.returncode == 0 or (is_partial and "is not traced" in outcome.stderr)
        yield right and expected.returncode == 0 and outcome.stdout == expected.stdout, f"{case} under {name}"


def follows(commands: list[dict[str, Any]], later: int, earlier: int) -> bool:
    """Whether a command waits for another, through any chain of edges and streams."""
    in_stream = [n for n in range(later) if commands[n]["stream"] == commands[later]["stream"]][-1:]
    return later == earlier or any(
        follows(commands, n, earlier) for n in commands[later]["after"] + in_stream if n >= earlier
    )


def check_calls() -> Iterator[Finding]:
    program = built("driver_calls", "driver_calls.cu", "-std=c++20")
    with ThreadPoolExecutor(6) as pool:
        cases = run("calls", program).stdout.split()
        for findings in pool.map(lambda case: list(compare_calls(program, case)), cases):
            yield from findings
    for case in ("context_events", "stream_values", "green_context", "graph_in_two_streams", "graph_with_events"):
        commands = commands_of(f"calls_{case}")
        kernels = [n for n, command in enumerate(commands) if command["kind"] == "kernel"]
        yield (
            all(follows(commands, b, a) for a, b in zip(kernels, kernels[1:])),
            f"{case}: each kernel follows the last",
        )
    shares = [kernel.get("context_sms") for kernel in kernels_of("calls_green_context")]
    yield shares == [16, None, 16, None], f"the SMs of a green context: {shares}"
    asked = [(kernel.get("carveout_bytes"), "access_policy" in kernel) for kernel in kernels_of("calls_attributes")]
    yield asked == [(228 << 10, True)] * 2, f"a cache configuration and an access policy: {asked}"
    memory = [
        (one["kind"], one["bytes"] >> 20)
        for one in commands_of("calls_virtual_memory")
        if one["kind"] in ("allocate", "release") and one["bytes"] >> 20
    ]
    yield memory == [("allocate", 8), ("release", 2)], f"virtual memory, in MiB: {memory}"


def check_races() -> Iterator[Finding]:
    """The second and third recordings share the GPU, which changes their timing."""
    program = built("races", "races.cu")
    outcomes = [trace("races_0", "--", program)]
    with ThreadPoolExecutor(2) as pool:
        outcomes += pool.map(lambda name: trace(name, "--", program), ("races_1", "races_2"))
    for outcome in outcomes:
        fewest, most = map(int, outcome.stdout.split())
        yield most - fewest <= 1, f"each CTA draws {fewest} to {most} tiles from a queue"
    runs = [run("sim", "warpstack", "sim", f"races_{n}.wst", "--cold", "--json", "-") for n in range(3)]
    cycles = [[kernel["cycles"] for kernel in json.loads(outcome.stdout)["kernels"]] for outcome in runs]
    # Addresses differ too, so one miss of a short kernel may meet a DRAM refresh. Those count only in the total.
    parts = {f"kernel {n}": counts for n, counts in enumerate(zip(*cycles, strict=True), 1) if min(counts) > 10_000}
    for name, counts in (parts | {"the program": tuple(map(sum, cycles))}).items():
        spread = max(counts) / min(counts) - 1
        yield spread <= 0.02, f"three recordings of {name} differ by {spread:.1%} in simulation"


def check_size() -> Iterator[Finding]:
    trace("gemm_2048", "--profiler-range", "--", *python("torch_cases.py", "hgemm_2k"))
    size = Path("gemm_2048.wst").stat().st_size
    yield size < 2_000_000, f"the 2048³ bf16 GEMM takes {size:,} bytes"


def check_speed() -> Iterator[Finding]:
    """With an empty cache, so that disassembly is part of the time."""
    shutil.rmtree("empty-cache", ignore_errors=True)
    outcome = run("large", "env", "WARPSTACK_CACHE=empty-cache", *python("large.py", "."))
    yield outcome.returncode == 0, "large kernels"
    for name, first, second in map(str.split, outcome.stdout.splitlines()):
        if name == "launch":
            print(f"       speed: a launch takes {float(first):.1f} µs idle, and {float(second):.1f} µs unselected")
            continue
        instructions = sum(kernel["warp_instructions"] for kernel in kernels_of(name))
        rate = instructions / float(first) / 1e6
        text = f"{name}: {instructions:,} warp instructions in {float(first):.2f} s, {rate:.0f} million a second"
        yield rate >= 50 and second == "True", f"{text}, {Path(f'{name}.wst').stat().st_size:,} bytes"


CHECKS: dict[str, Callable[[], Iterator[Finding]]] = {
    "features": check_features,
    "micro": check_micro,
    "torch": check_torch,
    "llama": check_llama,
    "layers": check_layers,
    "caches": check_caches,
    "compiled": check_compiled,
    "profiler": check_profiler,
    "calls": check_calls,
    "races": check_races,
    "size": check_size,
    "failures": check_failures,
    "speed": check_speed,
}


def carry_out(name: str, check: Callable[[], Iterator[Finding]]) -> list[bool]:
    passed = []
    try:
        for holds, text in check():
            passed.append(holds)
            print(f"{'ok' if holds else 'FAILED':6} {name}: {text}", flush=True)
    except (OSError, ValueError, LookupError, subprocess.SubprocessError) as error:
        passed.append(False)
        print(f"FAILED {name}: {error!r}; see the logs", flush=True)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(CHECKS), default=list(CHECKS))
    arguments = parser.parse_args()
    os.environ["PATH"] += os.pathsep + str(ROOT / "build/bin")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "python"), os.environ.get("PYTHONPATH")]))
    for program in ("warpstack", "nvidia-smi", "nvcc", "ncu"):
        if not shutil.which(program):
            parser.error(f"{program} is not on the PATH")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.folder)
    subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True)

    # These two depend on timing, so each gets the machine to itself.
    alone = [name for name in ("failures", "speed") if name in arguments.only]
    together = [name for name in arguments.only if name not in alone]
    with ThreadPoolExecutor() as pool:
        passed = sum(pool.map(lambda name: carry_out(name, CHECKS[name]), together), [])
    passed += sum((carry_out(name, CHECKS[name]) for name in alone), [])
    print(f"{passed.count(True)} passed, {passed.count(False)} failed")
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
