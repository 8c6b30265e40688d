#!/usr/bin/env python3
"""Checks the live flash emulator on a real H100 or H200, and prints the figures of docs/results/live.md.

It needs warpstack on the PATH or in build/bin, nvcc, and the Python packages torch and triton; for one case also vllm,
and for another gguf and on the PATH the llama-simple of a llama.cpp that was built for CUDA. The cases run side by
side, and a program that measures time has the GPU to itself. Each has a time limit, and leaves its output in FOLDER.
`capacity` writes 20 GiB there, in a sparse file.
"""

import argparse
import contextlib
import fcntl
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / "tests/live/programs"
PATTERNS = (
    "sequential,streaming,random,strided,dependent,dependent_crowded,async_1,async_4,bulk_1,bulk_4,gemm,multicast"
)
# What a read of `nominal` takes beside timing.read: its command, its transfer and the front end.
OTHER_NS = 1434
MODES = ("fast", "hybrid", "reference")
SCALES = (1, 2, 3, 5, 10, 20, 50, 100, 200)
ALONE, SHARED = fcntl.LOCK_EX, fcntl.LOCK_SH
BUILDING = threading.Lock()

# Whether it holds, and what was seen.
Finding = tuple[bool, str]
Line = dict[str, Any]
Word = str | Path


class ProgramError(Exception):
    pass


@contextlib.contextmanager
def gpu(turn: int) -> Iterator[None]:
    """models.py takes the same lock."""
    with open("gpu.lock", "w") as lock:
        fcntl.flock(lock, turn)
        yield


def run(name: str, *command: Word, limit: float = 120, meanwhile: Callable[[int], None] | None = None) -> list[Line]:
    """Returns the lines of JSON that the command prints. At its limit it is killed with all that it started."""
    out, log = Path(f"{name}.out"), Path(f"{name}.log")
    with out.open("w") as output, log.open("w") as errors:
        process = subprocess.Popen(command, stdout=output, stderr=errors, start_new_session=True)
        try:
            if meanwhile is not None:
                meanwhile(process.pid)
            process.wait(limit)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise
    if process.returncode != 0:
        last = [line[:300] for line in log.read_text(errors="replace").splitlines()][-6:]
        raise ProgramError("\n         ".join([f"status {process.returncode}; {log} ends with:", *last]))
    return [json.loads(line) for line in out.read_text(errors="replace").splitlines() if line.startswith('{"')]


def program(name: str = "micro") -> str:
    libraries = Path(shutil.which("warpstack") or "").resolve().parents[1] / "lib"
    options = ["-O2", "-std=c++20", "--generate-code=arch=compute_90a,code=sm_90a", f"-I{ROOT}/include"]
    links = [f"-L{libraries}", "-lwarpstack_probe", "-lcuda", f"-Xlinker=-rpath,{libraries}"]
    with BUILDING:
        if not Path(name).exists():
            run("nvcc", "nvcc", *options, "-o", name, PROGRAMS / f"{name}.cu", *links)
    return f"./{name}"


def micro(*words: str, turn: int = ALONE, limit: float = 30) -> list[Line]:
    command = [program(), *words]
    with gpu(turn):
        return run("_".join(words).replace("=", "-").replace(PATTERNS, "all"), *command, limit=limit)


def model(*words: str) -> list[Line]:
    return run("_".join(words).replace("=", "-"), sys.executable, PROGRAMS / "models.py", *words, limit=900)


def result_of(*arguments: Word) -> Line:
    """The JSON of a command of warpstack."""
    return dict(json.loads(subprocess.check_output(["warpstack", *arguments, "--json", "-"], timeout=300)))


def off_by(measured: float, expected: float, tolerance: float) -> Finding:
    error = measured / expected - 1
    return abs(error) <= tolerance, f"{measured:.5g} against {expected:.5g} ({error:+.1%})"


def at_smallest_scale(mode: str, check: Callable[[int], Iterator[Finding]]) -> Iterator[Finding]:
    """`fast` and `hybrid` must hold at time scale 1. If they do not, this also finds the scale at which they do."""
    for scale in SCALES:
        findings = []
        must_hold = scale == (SCALES[-1] if mode == "reference" else 1)
        for holds, text in check(scale):
            findings.append((holds, f"{mode} at scale {scale}: {text}"))
            if not holds and not must_hold:
                break
        all_hold = all(holds for holds, _ in findings)
        if all_hold or must_hold:
            yield from findings
        if all_hold:
            return


def check_checksums() -> Iterator[Finding]:
    for mode in MODES:
        for line in micro("patterns", f"only={PATTERNS}", f"mode={mode}", turn=SHARED):
            holds = line["same"] == 1 and line["page_reads"] > 0 and not line["report"]["error"]
            yield holds, f"{mode} {line['name']}: {line['page_reads']:.0f} pages {line['report']['error']}"


def check_latency() -> Iterator[Finding]:
    def check(pattern: str, mode: str, scale: int) -> Iterator[Finding]:
        for microseconds in ((5, 10, 20), (100, 1000)):
            reads = ",".join(str(total * 1000 - OTHER_NS) for total in microseconds)
            for line in micro("patterns", f"only={pattern}", f"reads={reads}", f"mode={mode}", f"scale={scale}"):
                expected = line["report"]["profile"]["timing"]["read"] + OTHER_NS
                holds, text = off_by(line["inner_ns"] / line["steps"] / scale, expected, 0.02)
                yield holds, f"ns for a load of {pattern}: {text}"

    for pattern, mode in (*(("dependent", mode) for mode in MODES), ("dependent_crowded", "fast")):
        yield from at_smallest_scale(mode, functools.partial(check, pattern, mode))


def check_pipelining() -> Iterator[Finding]:
    lines = micro("patterns", "only=async_1,async_4,bulk_1,bulk_4", "timing.read=100000")
    times = {line["name"]: line["inner_ns"] for line in lines}
    for kind in ("async", "bulk"):
        holds, text = off_by(times[f"{kind}_1"] / times[f"{kind}_4"], 4, 0.1)
        yield holds, f"speed-up of {kind} copies with four on their way: {text}"


def bandwidth_in_detail(profile: str, scale: int) -> Finding:
    """The detailed model's speed depends on the order of requests, so it gets the GPU's, and all of them at once."""
    options = ("--profile", profile, "--mode", "reference", "--time-scale", str(scale), "--export", "requests.txt")
    command = ["warpstack", "live", *options, "--", program(), "patterns", "only=streaming", "mib=1024"]
    with gpu(ALONE):
        (line,) = run(f"streaming_{profile}_{scale}", *command, limit=60)
    requests = Path("requests.txt").read_text().splitlines()[-round(line["page_reads"]) :]
    Path("burst.txt").write_text("".join(f"0 {request.split(maxsplit=1)[1]}\n" for request in requests))
    replayed = result_of("flash", "replay", "burst.txt", "--profile", profile, "--front-end")
    return off_by(2**30 / line["live_ns"] * scale, 2**30 / replayed["makespan_ns"], 0.05)


def check_bandwidth() -> Iterator[Finding]:
    def check(pattern: str, profile: str, mode: str, scale: int) -> Iterator[Finding]:
        if mode == "reference":
            holds, text = bandwidth_in_detail(profile, scale)
        else:
            bench = result_of("flash", "bench", "--profile", profile, "--mode", mode, "--requests", "65536")
            words = (f"profile={profile}", f"mode={mode}", f"scale={scale}")
            (line,) = micro("patterns", f"only={pattern}", "mib=1024", *words)
            holds, text = off_by(2**30 / line["live_ns"] * scale, bench["modeled_bandwidth_bytes_per_s"] / 1e9, 0.05)
        yield holds, f"GB/s of {pattern} with {profile}: {text}"

    for profile in ("conservative", "nominal", "aggressive"):
        for mode in MODES:
            for pattern in ("streaming", "sequential") if mode == "fast" else ("streaming",):
                yield from at_smallest_scale(mode, functools.partial(check, pattern, profile, mode))


def judge_model(lines: list[Line]) -> Iterator[Finding]:
    for line in (line for line in lines if "report" in line):
        report, slowdown = line["report"], line["live_ns"] / line["native_ns"]
        share = line["read_bytes"] / line["weight_bytes"]
        yield line["same"], f"{line['flash']}: the same result"
        yield (
            report["unmodeled_launches"] == 0 and share >= 0.98,
            f"{line['flash']}: {share:.1%} of the weights read, {report['modeled_launches']} launches modelled {report['uncovered']}",
        )
        worst = "".join(
            f"\n         {ns[0]:>10} {ns[1]:>10} ns {name}" for name, ns in list(line["kernels"].items())[:5]
        )
        yield (
            line["flash"] != "instant" or slowdown <= 1.5,
            f"{line['flash']}: {slowdown:.2f} times the kernel time{worst}",
        )


def check_libraries() -> Iterator[Finding]:
    for line in model("libraries"):
        report = line["report"]
        share, copies = report["read_bytes"] / line["input_bytes"], report["untimed_copies"]
        is_covered = not report["error"] and share >= 1 or share == 0 and copies > 0
        yield (
            line["same"] and is_covered,
            f"{line['name']}: {share:.0%} of the inputs read, {copies} copies {report['error']}",
        )


def check_llama_cpp() -> Iterator[Finding]:
    run("gguf", sys.executable, PROGRAMS / "random_gguf.py", "random.gguf")
    command = ["llama-simple", "-m", "random.gguf", "-n", "16", "-ngl", "99", "Flash is slow, and there is much of it."]
    with gpu(SHARED):
        run("llama_cpp_native", *command, limit=300)
        run(
            "llama_cpp",
            "warpstack",
            "live",
            "--place",
            "size>=128MiB",
            "--json",
            "live.json",
            "--",
            *command,
            limit=300,
        )
    native, live = (Path(f"{name}.out").read_bytes() for name in ("llama_cpp_native", "llama_cpp"))
    report = json.loads(Path("live.json").read_text())
    is_complete = b"decoded 16 tokens" in Path("llama_cpp.log").read_bytes()
    yield live == native and is_complete, f"the same 16 tokens, which end with {native[-40:]!r}"
    yield (
        report["modeled_ns"] > 0,
        f"{report['modeled_ns'] / 1e6:.1f} ms modelled in {report['modeled_launches']} launches",
    )


def check_vllm() -> Iterator[Finding]:
    command: list[Word] = [sys.executable, PROGRAMS / "served.py"]
    with gpu(SHARED):
        # The second run finds the kernels that the first has chosen.
        native = run("vllm_native", *command, "native", limit=300)
        started, first, second = run("vllm", "warpstack", "live", "--", *command, "flash", limit=300)
    yield [line["tokens"] for line in native[1:]] == [first["tokens"], second["tokens"]], f"tokens {first['tokens']}"
    yield started["read_bytes"] == 0, f"start-up reads {started['read_bytes']} bytes from the flash"
    holds, text = off_by(second["read_bytes"] - first["read_bytes"], first["read_bytes"], 0.05)
    yield holds, f"bytes read after sleeping and waking: {text}"


def check_capacity() -> Iterator[Finding]:
    card_mib = int(query_card("memory.total"))
    sizes = (f"file_mib={max(110 * 1024, card_mib * 5 // 4)}", "cache_mib=2048", "data_mib=20480")
    (line,) = micro("capacity", *sizes, turn=SHARED, limit=500)
    report = line["report"]
    yield (
        line["same"] == 1 and report["evictions"] > 0 and report["write_backs"] > 0,
        f"{' '.join(sizes)}: {report['evictions']} evictions, {report['write_backs']} write-backs, {report['wall_ns'] / 1e9:.0f} s",
    )


def check_writers() -> Iterator[Finding]:
    command = [program("writers"), "writers.bin"]
    with gpu(SHARED):
        lines = run("writers", *command)
    for ending in ("flush", "eviction", "reset"):
        checked = [line for line in lines if line["ending"] == ending]
        lost = [line["writer"] for line in checked if not line["same"]]
        yield bool(checked) and not lost, f"{len(checked)} ways to write a mapped file, then a {ending}; lost: {lost}"


def check_offloaded() -> Iterator[Finding]:
    Path("weights.bin").unlink(missing_ok=True)
    (line,) = model("offloaded")
    ratio = line["weight_bytes"] / 2**20 / line["report"]["profile"]["front_end"]["cache"]
    yield line["same"] and ratio >= 4, f"the same tokens with weights of {ratio:.1f} times the cache"


def check_sim() -> Iterator[Finding]:
    def compare(name: str, line: Line, *options: str) -> Finding:
        card = "h200" if "H200" in query_card("name") else "h100"
        kernels = result_of("sim", f"{name}.wst", "--gpu", card, "--cold", "--flash", "nominal", *options)["kernels"]
        flash, hbm = (sum(kernel[key] for kernel in kernels) for key in ("duration_ns", "hbm_duration_ns"))
        holds, text = off_by(line["live_ns"] / line["native_ns"], flash / hbm, 0.15)
        times = f"{line['live_ns']:.0f} / {line['native_ns']:.0f} ns live, {flash:.0f} / {hbm:.0f} in sim"
        return holds, f"slowdown of {name}, live against sim: {text}; {times}"

    for name in ("streaming", "sequential", "random"):
        words = (f"only={name}", "mib=128")
        target = ["--profiler-range", "--", program(), "plain", *words]
        with gpu(SHARED):
            run(f"{name}_trace", "warpstack", "trace", "-o", f"{name}.wst", *target)
        yield compare(name, micro("patterns", *words)[0], "--place", "size>=256MiB")
    # The second needs more pages at once than the front end's buffer holds, unless that is enlarged.
    for line in model("gemm"):
        buffer = f"flash.front_end.buffer={line['report']['profile']['front_end']['buffer']}"
        holds, text = compare(line["name"], line, "--place", "weights", "--set", buffer)
        yield holds, f"{text}; {buffer}, {line['report']['mode']}"


def check_faults() -> Iterator[Finding]:
    def resume_later(process: int) -> None:
        for _ in range(600):
            if Path(f"/proc/{process}/stat").read_text().split()[2] in "TZ":
                break
            time.sleep(0.1)
        time.sleep(2)
        os.kill(process, signal.SIGCONT)

    lines = micro("range-faults", turn=SHARED) + micro("file-faults", "file=faults.bin", turn=SHARED)
    with gpu(ALONE):
        lines += run("service-fault", program(), "service-fault", meanwhile=resume_later, limit=30)
    for line in lines:
        yield line["holds"] == 1, f"{line['name']}: {line['message']}"


def check_thermal() -> Iterator[Finding]:
    def gigabytes_per_second(mode: str, scale: int, celsius: int) -> float:
        words = (f"mode={mode}", f"scale={scale}", "thermal.enabled=true", f"thermal.initial={celsius}")
        return float(2**28 / micro("patterns", "only=streaming", *words)[0]["live_ns"])

    for mode, scale in (("fast", 1), ("reference", 50)):
        holds, text = off_by(gigabytes_per_second(mode, scale, 85) / gigabytes_per_second(mode, scale, 48), 0.9, 0.05)
        yield holds, f"{mode}: the speed of a stack at 85 °C, relative to a cool one: {text}"


def query_card(field: str) -> str:
    command = ["nvidia-smi", "--id=0", f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    return subprocess.check_output(command, text=True, timeout=60).strip()


CHECKS: dict[str, Callable[[], Iterator[Finding]]] = {
    "checksums": check_checksums,
    "latency": check_latency,
    "pipelining": check_pipelining,
    "bandwidth": check_bandwidth,
    "llama": lambda: judge_model(model("llama")),
    "experts": lambda: judge_model(model("experts")),
    "llama-8b": lambda: judge_model(model("llama", "layers=32", "hidden=4096", "inner=14336")),
    "attention": lambda: judge_model(model("attention")),
    "libraries": check_libraries,
    "llama.cpp": check_llama_cpp,
    "vllm": check_vllm,
    "capacity": check_capacity,
    "writers": check_writers,
    "offloaded": check_offloaded,
    "sim": check_sim,
    "thermal": check_thermal,
    "faults": check_faults,
}


def passes(name: str) -> bool:
    def say(holds: bool, text: str) -> bool:
        sys.stdout.write(f"{'ok' if holds else 'FAILED':6} {name}: {text}\n")
        sys.stdout.flush()
        return holds

    try:
        return all([say(*finding) for finding in CHECKS[name]()])  # noqa: C419
    except (ProgramError, OSError, ValueError, LookupError, ZeroDivisionError, subprocess.SubprocessError) as error:
        return say(False, f"{type(error).__name__}: {error}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(CHECKS), default=list(CHECKS))
    arguments = parser.parse_args()
    os.environ["PATH"] += os.pathsep + str(ROOT / "build/bin")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "python"), os.environ.get("PYTHONPATH")]))
    if missing := [tool for tool in ("warpstack", "nvidia-smi", "nvcc") if not shutil.which(tool)]:
        parser.error(f"not on the PATH: {', '.join(missing)}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.folder)
    for name in ("micro", "writers"):
        Path(name).unlink(missing_ok=True)
    print(query_card("name,driver_version"))

    with ThreadPoolExecutor(len(arguments.only)) as threads:
        failed = [name for name, holds in zip(arguments.only, threads.map(passes, arguments.only)) if not holds]
    sys.exit(f"failed: {' '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
