#!/usr/bin/env python3
"""Checks the live flash emulator on a real H100 or H200, and prints the figures of docs/results/live.md.

It needs warpstack on the PATH or in build/bin, nvcc, and the Python packages torch and triton; for two cases also vllm,
and for another gguf and on the PATH the llama-simple of a llama.cpp that was built for CUDA. The cases run side by
side, and a program that measures time has the GPU to itself. Each has a time limit, and leaves its output in FOLDER.
`capacity` and `paging` write 36 GiB there, and `vllm-experts` takes 62 GB of the GPU.
"""

import argparse
import array
import contextlib
import fcntl
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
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
# As in models.py.
INSTANT = {
    "timing.read": 0,
    "timing.ready": 0,
    "command.read": 0,
    "channel.rate": 1e9,
    "queue.bandwidth_cap": 1e9,
    "front_end.latency": 0,
}
HBM_BYTES_PER_NS = {"h100": 3352, "h200": 4814}
ALONE, SHARED = fcntl.LOCK_EX, fcntl.LOCK_SH
BUILDING = threading.Lock()
# Two large models do not fit an H100 together.
LARGE_MODEL = threading.Lock()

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


def run(
    name: str, *command: Word, limit: float = 120, meanwhile: Callable[[int], None] | None = None, status: int = 0
) -> list[Line]:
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
    if process.returncode != status:
        last = [line[:300] for line in log.read_text(errors="replace").splitlines()][-6:]
        raise ProgramError("\n         ".join([f"status {process.returncode}; {log} ends with:", *last]))
    return [json.loads(line) for line in out.read_text(errors="replace").splitlines() if line.startswith('{"')]


def program(name: str = "micro") -> str:
    libraries = Path(shutil.which("warpstack") or "").resolve().parents[1] / "lib"
    options = ["-O2", "-std=c++20", "--generate-code=arch=compute_90a,code=[sm_90a,compute_90a]", f"-I{ROOT}/include"]
    links = [f"-L{libraries}", "-lwarpstack_probe", "-lcuda", f"-Xlinker=-rpath,{libraries}"]
    with BUILDING:
        if not Path(name).exists():
            run("nvcc", "nvcc", *options, "-o", name, PROGRAMS / f"{name}.cu", *links)
    return f"./{name}"


def micro(*words: str, turn: int = ALONE, limit: float = 30, status: int = 0) -> list[Line]:
    """The word `ptx` sends the kernels through the PTX path."""
    command = ["env", f"WARPSTACK_LIVE_PTX={'1' if 'ptx' in words else ''}", program(), *words]
    with gpu(turn):
        return run("_".join(words).replace("=", "-").replace(PATTERNS, "all"), *command, limit=limit, status=status)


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


def took_path(line: Line, path: str) -> bool:
    report = line["report"]
    return bool(report["ptx_launches"] == (report["modeled_launches"] if path == "ptx" else 0))


def check_checksums(path: str) -> Iterator[Finding]:
    for mode in MODES:
        for line in micro("patterns", f"only={PATTERNS}", f"mode={mode}", path, turn=SHARED, limit=120):
            holds = (
                line["same"] == 1 and line["page_reads"] > 0 and not line["report"]["error"] and took_path(line, path)
            )
            yield holds, f"{mode} {line['name']}: {line['page_reads']:.0f} pages {line['report']['error']}"


def check_latency(path: str) -> Iterator[Finding]:
    def check(pattern: str, mode: str, scale: int) -> Iterator[Finding]:
        for microseconds in ((5, 10, 20), (100, 1000)):
            reads = ",".join(str(total * 1000 - OTHER_NS) for total in microseconds)
            for line in micro("patterns", f"only={pattern}", f"reads={reads}", f"mode={mode}", f"scale={scale}", path):
                expected = line["report"]["profile"]["timing"]["read"] + OTHER_NS
                holds, text = off_by(line["inner_ns"] / line["steps"] / scale, expected, 0.02)
                yield holds and took_path(line, path), f"ns for a load of {pattern}: {text}"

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


def check_llama_8b() -> Iterator[Finding]:
    with LARGE_MODEL:
        lines = model("llama", "layers=32", "hidden=4096", "inner=14336")
    yield from judge_model(lines)


def check_libraries() -> Iterator[Finding]:
    for line in model("libraries"):
        report = line["report"]
        share, copies = report["read_bytes"] / line["input_bytes"], report["modeled_copies"]
        is_covered = not report["error"] and share >= 1 and report["untimed_copies"] == 0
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


def served(case: str, *options: str, variables: tuple[str, ...] = ()) -> dict[str, Line]:
    command: list[Word] = [
        "env",
        *variables,
        "warpstack",
        "live",
        *options,
        "--",
        sys.executable,
        PROGRAMS / "served.py",
    ]
    return {line["step"]: line for line in run(f"vllm_{case}", *command, case, limit=900 if case == "experts" else 300)}


def same_output(line: Line, other: Line) -> bool:
    return bool(line["tokens"] == other["tokens"] and line["logits"] == other["logits"])


def check_vllm() -> Iterator[Finding]:
    with gpu(SHARED):
        steps = served("dense", variables=("WARPSTACK_VLLM_PLACE=*,kv_cache.*",))
        # It finds the kernels that the first run has chosen.
        to_files = ("WARPSTACK_VLLM_OFFLOAD=*,kv_cache.*", "WARPSTACK_VLLM_FOLDER=.")
        steps["offloaded"] = served("offloaded", "--set", "front_end.cache=128", variables=to_files)["generated"]
    for step in ("generated", "woke", "offloaded"):
        report = steps[step]["report"]
        tensors = [row["name"] for row in report["by_tensor"]]
        yield (
            same_output(steps[step], steps["native"]) and not report["error"] and "kv_cache.0" in tensors,
            f"{step}: the same logits and tokens {steps[step]['tokens']}, {report['read_bytes'] / 1e9:.2f} GB read",
        )
    started, first, second = (steps[step]["report"]["read_bytes"] for step in ("started", "generated", "woke"))
    yield started == 0, f"start-up reads {started} bytes from the flash"
    holds, text = off_by(second, first, 0.05)
    yield holds, f"bytes read after sleeping and waking: {text}"


def check_vllm_experts() -> Iterator[Finding]:
    with LARGE_MODEL, tempfile.TemporaryDirectory() as empty:
        instant = (f"--set={key}={value}" for key, value in INSTANT.items())
        steps = served("experts", *instant, variables=(f"WARPSTACK_CACHE={empty}",))
    placed, weights = steps["flash 1"]["report"]["most_placed_bytes"], steps["wrong layer"]["weight_bytes"]
    yield placed >= weights, f"{placed / 1e9:.1f} GB of {weights / 1e9:.1f} GB are in flash"
    for part in ("tokens", "logits"):
        yield steps["wrong layer"][part] != steps["native 16"][part], f"one wrong layer changes the {part}"
    for sequences in (1, 16):
        native, live = steps[f"native {sequences}"], steps[f"flash {sequences}"]
        report = live["report"]
        yield (
            same_output(live, native) and not report["error"] and report["unmodeled_launches"] == 0,
            f"batch {sequences}: the same tokens and logits, {report['read_bytes'] / 1e9:.1f} GB read, "
            f"{report['modeled_launches']} launches modelled and {report['thinned_launches']} thinned",
        )
        added = sorted(
            ((ns - native["kernels"].get(name, 0), ns, name) for name, ns in live["kernels"].items()), reverse=True
        )
        worst = "".join(f"\n         {ns - more:>10} {ns:>10} ns {name}" for more, ns, name in added[:8])
        before, after = (sum(line["kernels"].values()) for line in (native, live))
        yield (
            after <= 1.25 * before,
            f"batch {sequences}: {after / before:.2f} times {before / 1e6:.1f} ms of kernels{worst}",
        )
    reports = [line["report"] for line in steps.values() if "report" in line]
    rewriting, ahead = (sum(report[key] for report in reports) / 1e9 for key in ("rewriting_ns", "reading_ahead_ns"))
    yield rewriting < 10, f"{rewriting:.1f} s of rewriting from an empty cache, and {ahead:.0f} s on other threads"


def check_copies() -> Iterator[Finding]:
    copy, fill = micro("copies")
    bench = result_of("flash", "bench", "--mode", "fast", "--requests", "65536")
    holds, text = off_by(
        copy["bytes"] / copy["report"]["modeled_ns"], bench["modeled_bandwidth_bytes_per_s"] / 1e9, 0.05
    )
    yield holds and copy["live_ns"] >= copy["report"]["modeled_ns"], f"GB/s of a copy out of the flash: {text}"
    holds, text = off_by(fill["report"]["written_bytes"], fill["bytes"], 0)
    yield holds, f"bytes that a fill programs: {text}"


def check_paged_checksums(path: str) -> Iterator[Finding]:
    for line in micro("paged-patterns", f"only={PATTERNS},atomic", f"file={path}.bin", path, turn=SHARED, limit=120):
        report = line["report"]
        holds = line["same"] == 1 and report["page_faults"] > 0 and not report["error"] and took_path(line, path)
        yield holds, f"{line['name']}: {report['page_faults']} page faults {report['error']}"


def check_paging() -> Iterator[Finding]:
    def seconds_of(report: Line) -> float:
        return float(report["by_kernel"][0]["gpu_ns"] / 1e9)

    (line,) = micro("paged-sequential", "file=sequential.bin", "file_mib=8192", "cache_mib=2048", limit=120)
    speed = 8192 * 2**20 / 1e9 / seconds_of(line["report"])
    yield line["same"] == 1 and speed >= 10, f"sequential misses move {speed:.1f} GB/s"
    sizes = (f"file_mib={larger_than_card()}", "cache_mib=2048", "pages=131072")
    (line,) = micro("paged-random", "file=random.bin", *sizes, turn=SHARED, limit=300)
    report = line["report"]
    yield (
        line["same"] == 1 and report["paged_launches"] == 1 and report["page_outs"] >= 131072,
        f"{' '.join(sizes)}: {report['page_faults']} page faults, {report['page_outs']} written, {seconds_of(report):.1f} s",
    )


def check_paging_faults() -> Iterator[Finding]:
    causes = {
        "full-disk": "File too large",
        "truncated": "truncated",
        "small-cache": "too small for one warp",
        "killed": "",
    }
    for fault, cause in causes.items():
        file = Path(f"{fault}.bin")
        lines = micro("paged-fault", f"fault={fault}", f"file={file}", turn=SHARED, limit=60, status=0 if cause else -9)
        # Each word was 1 at the flush, and the kernel that met the fault may have added 1.
        words = array.array("Q", file.read_bytes())
        file.unlink()
        is_kept = len(words) == (2**24 if fault == "truncated" else 2**25) and set(words[::509]) <= {1, 2}
        is_told = all(line["failed"] == 1 and cause in line["message"] for line in lines) and bool(lines) == bool(cause)
        yield (
            is_kept and is_told,
            f"{fault}: flushed data is {'kept' if is_kept else 'lost'}; {[line['message'] for line in lines]}",
        )


def larger_than_card() -> int:
    """In MiB."""
    return max(110 * 1024, int(query_card("memory.total")) * 5 // 4)


def check_capacity() -> Iterator[Finding]:
    sizes = (f"file_mib={larger_than_card()}", "cache_mib=2048", "data_mib=20480")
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
    for line in model("offloaded"):
        report = line["report"]
        ratio = line["weight_bytes"] / 2**20 / report["profile"]["front_end"]["cache"]
        yield (
            line["same"] and ratio >= 4,
            f"{line['name']}: the same result with weights of {ratio:.1f} times the cache, {report['page_faults']} page faults",
        )


def check_sim() -> Iterator[Finding]:
    card = "h200" if "H200" in query_card("name") else "h100"

    def compare(name: str, line: Line, place: str) -> Finding:
        report = line["report"]
        profile, front_end = report["profile"]["name"], report["profile"]["front_end"]
        settings = [f"front_end.{key}={json.dumps(front_end[key])}" for key in ("buffer", "staggered")]
        options = ("--flash", profile, "--place", place, *(f"--set=flash.{setting}" for setting in settings))
        result = result_of("sim", f"{name}.wst", "--gpu", card, "--cold", "--threads", "2", *options)
        # At its time scale the GPU's own work takes no time, so what a native run spends outside HBM is added.
        in_hbm_ns = min(report["read_bytes"], report["most_placed_bytes"]) / HBM_BYTES_PER_NS[card]
        live_ns = report["modeled_ns"] + max(line["native_ns"] - in_hbm_ns, 0)
        holds, text = off_by(live_ns, sum(kernel["duration_ns"] for kernel in result["kernels"]), 0.1)
        return holds, f"ns of {name} in {profile} with {' and '.join(settings)}, live against sim: {text}"

    with ThreadPoolExecutor(4) as simulations:
        compared = [simulations.submit(compare, line["name"], line, "weights*") for line in model("against_sim")]
        for name in ("streaming", "sequential", "random"):
            words = (f"only={name}", "mib=128")
            target = ["--profiler-range", "--", program(), "plain", *words]
            with gpu(SHARED):
                run(f"{name}_trace", "warpstack", "trace", "-o", f"{name}.wst", *target)
            for flash in (("profile=nominal",), ("front_end.staggered=true",), ("profile=ocp-grade2",)):
                (line,) = micro("patterns", *words, *flash, "mode=lines", "warm=0", "timeout=20")
                compared.append(simulations.submit(compare, name, line, "size>=256MiB"))
        yield from (one.result() for one in compared)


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
    "checksums": lambda: check_checksums("sass"),
    "latency": lambda: check_latency("sass"),
    "ptx-checksums": lambda: check_checksums("ptx"),
    "ptx-latency": lambda: check_latency("ptx"),
    "copies": check_copies,
    "pipelining": check_pipelining,
    "bandwidth": check_bandwidth,
    "llama": lambda: judge_model(model("llama")),
    "experts": lambda: judge_model(model("experts")),
    "llama-8b": check_llama_8b,
    "attention": lambda: judge_model(model("attention")),
    "libraries": check_libraries,
    "llama.cpp": check_llama_cpp,
    "vllm": check_vllm,
    "vllm-experts": check_vllm_experts,
    "capacity": check_capacity,
    "paging": check_paging,
    "paged-checksums": lambda: check_paged_checksums("sass"),
    "ptx-paged-checksums": lambda: check_paged_checksums("ptx"),
    "paging-faults": check_paging_faults,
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
