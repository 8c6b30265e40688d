#!/usr/bin/env python3
"""Checks the recording of collectives on a real H100 or H200. One GPU is enough.

It needs warpstack on the PATH or in build/bin, and PyTorch. For two ranks on one GPU it also needs NCCL 2.30 or later,
which `--nccl` can name. Traces and logs are left in FOLDER.
"""

import argparse
import functools
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from check_tracer import ROOT, Finding, Word, carry_out, commands_of, follows, python

LIMIT_SECONDS = 180
CASES = "collectives,overlap,graph,ddp,fsdp"
KINDS = ("all-reduce", "all-gather", "reduce-scatter", "all-to-all", "broadcast", "reduce", "send-receive")
Command = dict[str, Any]


def run(name: str, *command: Word) -> tuple[list[str], float]:
    """Returns the lines of checksums, sorted, and the seconds taken. At the limit, all that it started is ended."""
    log, start = Path(f"{name}.log"), time.monotonic()
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
        try:
            process.wait(LIMIT_SECONDS)
        except subprocess.TimeoutExpired:
            # torchrun passes this on to its workers, which have sessions of their own.
            os.killpg(process.pid, signal.SIGTERM)
            raise
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, name)
    return sorted(re.findall(r"^checksum.*", log.read_text(), re.MULTILINE)), time.monotonic() - start


def tracing(name: str) -> list[Word]:
    return ["warpstack", "trace", "--profiler-range", "-o", f"{name}.wst", "--"]


def with_nccl(library: Path | None) -> list[Word]:
    preload = [f"LD_PRELOAD={library}"] if library else []
    return ["env", "NCCL_MULTI_RANK_GPU_ENABLE=1", *preload]


def torchrun(ranks: int, *arguments: str) -> list[Word]:
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    interpreter, *program = python("ranks.py", "nccl", *arguments)
    options = [f"--nproc-per-node={ranks}", "--master-addr=127.0.0.1", f"--master-port={port}"]
    return [interpreter, "-m", "torch.distributed.run", *options, *program]


def collectives_in(commands: list[Command]) -> list[Command]:
    return [command for command in commands if command["kind"] in KINDS]


def summary(commands: list[Command], member: int) -> list[tuple[object, ...]]:
    fields = ("kind", "group_size", "bytes", "launch")
    return [tuple(one[field] for field in fields) for one in collectives_in(commands) if one["member"] == member]


def overlaps(commands: list[Command]) -> bool:
    """In the case `overlap`, each collective follows one kernel, runs beside the next, and is followed by a third."""
    kernels = [n for n, one in enumerate(commands) if one["kind"] == "kernel" and "overlap" in one["ranges"]][:5]
    both = [n for n in range(kernels[0], kernels[-1]) if commands[n]["kind"] in KINDS]
    return len(both) == 2 and all(
        follows(commands, collective, before)
        and not follows(commands, beside, collective)
        and follows(commands, after, collective)
        for collective, (before, beside, after) in zip(both, (kernels[:3], kernels[2:]))
    )


def check_nccl(ranks: int, library: Path | None) -> Iterator[Finding]:
    name = f"nccl_{ranks}"
    live: list[Word] = ["warpstack", "live", "--place=size>=1", "--json", f"{name}_live.json", "--"]
    tools: dict[str, list[Word]] = {f"{name}_plain": [], name: tracing(name), f"{name}_live": live}
    setting = with_nccl(library) if ranks > 1 else []
    with ThreadPoolExecutor() as pool:
        runs = {one: pool.submit(run, one, *tool, *setting, *torchrun(ranks, CASES)) for one, tool in tools.items()}
        fake = [*tracing(f"fake_{ranks}"), "env", f"WORLD_SIZE={ranks}", *python("ranks.py", "fake", CASES)]
        faking = pool.submit(run, f"fake_{ranks}", *fake)
    expected, usual = runs.pop(f"{name}_plain").result()
    for one, outcome in runs.items():
        sums, seconds = outcome.result()
        yield sums == expected != [], f"{one}: the same {len(sums)} checksums, in {seconds:.0f} s against {usual:.0f} s"

    commands = commands_of(name)
    kernels = [one["name"] for one in commands if one["kind"] == "kernel"]
    yield not any("nccl" in kernel for kernel in kernels), f"{name}: none of its {len(kernels)} kernels is NCCL's"
    groups = [[one["group"] for one in collectives_in(commands) if one["member"] == n] for n in range(ranks)]
    yield groups == [groups[0]] * ranks and len(set(groups[0])) == 2, f"{name}: the ranks agree on their two groups"
    real = summary(commands, 0)
    yield sum(launch == "graph" for *_, launch in real) == 4, f"{name}: two replays of a graph have four collectives"
    yield overlaps(commands), f"{name}: asynchronous collectives run beside kernels"
    faking.result()
    faked = commands_of(f"fake_{ranks}")
    yield overlaps(faked), f"fake_{ranks}: asynchronous collectives run beside kernels"
    if ranks == 1:
        # PyTorch's NCCL backend does a reduce-scatter of one rank itself, with a copy.
        faked = [{"kind": "device_to_device"} if one["kind"] == "reduce-scatter" else one for one in faked]
    yield summary(faked, 0) == real, f"fake_{ranks}: its collectives are the {len(real)} of NCCL"
    work = [
        [one.get("name", one["kind"]) for one in trace if one["kind"] in ("kernel", "device_to_device")]
        for trace in (commands, faked)
    ]
    yield work[0] == work[1] * ranks, f"fake_{ranks}: its {len(work[1])} kernels and copies are those of a real rank"


def check_python(library: Path | None) -> Iterator[Finding]:
    run("python_nccl", *with_nccl(library), *torchrun(2, "overlap", "python_nccl_%d.wst"))
    run("python_fake", "env", "WORLD_SIZE=8", *python("ranks.py", "fake", "overlap", "python_fake_%d.wst"))
    for name in ("python_nccl_0", "python_nccl_1", "python_fake_0"):
        yield overlaps(commands_of(name)), f"{name}: warpstack.trace records the collectives"


def check_non_blocking(library: Path | None) -> Iterator[Finding]:
    """NCCL then launches its kernels from threads of its own."""
    program = [*with_nccl(library), "TORCH_NCCL_USE_COMM_NONBLOCKING=1", *torchrun(2, "overlap,graph")]
    sums, _ = run("non_blocking", *tracing("non_blocking"), *program)
    commands = commands_of("non_blocking")
    count = len(collectives_in(commands))
    yield len(sums) == 4 and count == 12 and overlaps(commands), f"non-blocking communicators: {count} collectives"


def check_threads(how: str, library: Path | None) -> Iterator[Finding]:
    program = [*with_nccl(library), *python("nccl_threads.py", str(library or "libnccl.so.2"), how)]
    same = run(f"{how}_plain", *program)[0] == run(how, *tracing(how), *program)[0]
    members = sorted(one["member"] for one in collectives_in(commands_of(how)))
    yield same and members == [0, 0, 0, 1, 1, 1], f"two ranks in one process, {how}: members {members}"


def check_peers() -> Iterator[Finding]:
    for name, segments in (("ipc", False), ("imported", True)):
        setting = f"PYTORCH_CUDA_ALLOC_CONF=expandable_segments:{segments}"
        sums, _ = run(name, *tracing(name), "env", setting, *python("shared_memory.py"))
        sizes = [one["bytes"] for one in commands_of(name) if one["kind"] == "peer"]
        yield sums == [f"checksum {2.0 * 2**20}"] and sum(sizes) >= 4 << 20, f"{name}: a peer's memory of {sizes} bytes"


def check_speed() -> Iterator[Finding]:
    live: list[Word] = ["warpstack", "live", "--place=size>=1", "--"]
    for name, tool in (("speed_plain", []), ("speed_trace", tracing("speed")), ("speed_live", live)):
        sums, _ = run(name, *tool, *torchrun(1, "speed"))
        *_, outside, inside = re.findall(r"microseconds (\S+)", Path(f"{name}.log").read_text())
        yield sums != [], f"{name}: an all-reduce of one rank takes {outside} µs before the range, {inside} µs in it"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("--nccl", metavar="FILE", type=lambda text: Path(text).resolve(), help="a libnccl.so.2")
    parser.add_argument("--only", nargs="+", metavar="CHECK")
    arguments = parser.parse_args()
    checks: dict[str, Callable[[], Iterator[Finding]]] = {
        "one": functools.partial(check_nccl, 1, None),
        "two": functools.partial(check_nccl, 2, arguments.nccl),
        "python": functools.partial(check_python, arguments.nccl),
        "non-blocking": functools.partial(check_non_blocking, arguments.nccl),
        "threads": functools.partial(check_threads, "threads", arguments.nccl),
        "single": functools.partial(check_threads, "single", arguments.nccl),
        "peers": check_peers,
        "speed": check_speed,
    }
    chosen = arguments.only or list(checks)
    if not set(chosen) <= set(checks):
        parser.error(f"the checks are {', '.join(checks)}")
    os.environ["PATH"] += os.pathsep + str(ROOT / "build/bin")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "python"), os.environ.get("PYTHONPATH")]))
    os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    for program in ("warpstack", "nvidia-smi"):
        if not shutil.which(program):
            parser.error(f"{program} is not on the PATH")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.folder)
    subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True)

    with ThreadPoolExecutor() as pool:
        passed = sum(pool.map(lambda name: carry_out(name, checks[name]), set(chosen) - {"speed"}), [])
    passed += carry_out("speed", checks["speed"]) if "speed" in chosen else []
    print(f"{passed.count(True)} passed, {passed.count(False)} failed")
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
