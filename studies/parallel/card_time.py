"""Times a warm step on the card, as a CUDA graph, in bursts that are too short to reach the power limit."""

import contextlib
import fcntl
import os
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import triton
import triton.language as tl

sys.path.append(str(Path(__file__).resolve().parents[2] / "validation"))
import timing

REPLAYS = 10
MOST_SMS = 256

# Programs may start side by side, but one that measures has the GPU to itself.
_turn = os.open(__file__, os.O_RDONLY)


def share_gpu() -> None:
    fcntl.flock(_turn, fcntl.LOCK_SH)


@contextlib.contextmanager
def _alone() -> Iterator[None]:
    torch.cuda.synchronize()
    fcntl.flock(_turn, fcntl.LOCK_UN)
    fcntl.flock(_turn, fcntl.LOCK_EX)
    yield
    fcntl.flock(_turn, fcntl.LOCK_UN)


@triton.jit
def read_clocks(out: tl.tensor) -> None:
    """Each SM that gets a CTA stores its count of cycles, and the time in nanoseconds."""
    cycles = tl.inline_asm_elementwise("mov.u64 $0, %clock64;", "=l", [], tl.int64, is_pure=False, pack=1)
    tl.store(out + 2 * tl.extra.cuda.smid(), cycles)
    tl.store(out + 2 * tl.extra.cuda.smid() + 1, tl.extra.cuda.globaltimer())


def _counted_mhz(clocks: torch.Tensor) -> float:
    """While tensor cores work, an SM executes fewer cycles than NVML reports."""
    cycles, nanoseconds = (clocks[1] - clocks[0])[clocks.all(dim=2).all(dim=0)].T.double()
    return float((1e3 * cycles / nanoseconds).median())


def time_step(step: Callable[[], object]) -> dict[str, object]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        step()
    bursts: list[list[Any]] = []
    clocks = torch.zeros(timing.BURSTS, 2, MOST_SMS, 2, dtype=torch.int64, device="cuda")
    read_clocks[(MOST_SMS,)](clocks[0, 0].clone(), num_warps=1)

    def replay() -> None:
        for _ in range(REPLAYS):
            graph.replay()

    def burst() -> None:
        """The replays before the first event warm up, and let the host get ahead."""
        before, after = clocks[len(bursts)]
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        bursts.append([start, end])
        replay()
        read_clocks[(MOST_SMS,)](before, num_warps=1)
        start.record()
        replay()
        end.record()
        read_clocks[(MOST_SMS,)](after, num_warps=1)

    with _alone():
        sm_mhz, dram_mhz = timing.run_bursts(burst)
    median, *quartiles = map(float, timing.quartiles([1e3 * a.elapsed_time(b) / REPLAYS for a, b in bursts]))
    # The profiler takes seconds to start.
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True):
        pass
    with _alone():
        steps, _ = timing.profile_calls(graph.replay, per_burst=5)
    return {
        "gpu": torch.cuda.get_device_name(),
        "graph_us": median,
        "graph_quartiles_us": quartiles,
        "sm_mhz": sm_mhz,
        "counted_mhz": round(statistics.median(map(_counted_mhz, clocks.cpu()))),
        "dram_mhz": dram_mhz,
        "kernels": [
            {"name": events[0]["name"][:100], "us": statistics.median(event["dur"] for event in events)}
            for events in zip(*map(timing.kernels_of, steps))
        ],
    }
