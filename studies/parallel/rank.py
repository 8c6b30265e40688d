"""What the two programs share: being one rank of several on one GPU, and having a step recorded or timed."""

import argparse
import fcntl
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist
from torch.testing._internal.distributed.fake_pg import FakeStore

WARM_UP_STEPS = 12
REPLAYS = 10

# These programs may start side by side, but one that measures time has the GPU to itself.
_turn_on_gpu = os.open(__file__, os.O_RDONLY)


def start(parser: argparse.ArgumentParser) -> argparse.Namespace:
    parser.add_argument("--ranks", type=int, choices=(1, 2, 4, 8), default=8)
    parser.add_argument("--small", action="store_true", help="a smaller model, without cuBLAS and cuDNN")
    parser.add_argument("--time", action="store_true", help="print the card's time for a warm step, as JSON")
    arguments = parser.parse_args()
    dist.init_process_group("fake", rank=0, world_size=arguments.ranks, store=FakeStore())
    fcntl.flock(_turn_on_gpu, fcntl.LOCK_SH)
    torch.manual_seed(0)
    torch.set_default_dtype(torch.bfloat16)
    # A CUDA graph cannot be captured from the default stream.
    torch.cuda.set_stream(torch.cuda.Stream())
    return arguments


def linear_class(small: bool) -> type[torch.nn.Linear]:
    if not small:
        return torch.nn.Linear
    from open_linear import OpenLinear

    return OpenLinear


def run(arguments: argparse.Namespace, model: torch.nn.Module, layers: list[str], step: Callable[[], object]) -> None:
    for _ in range(WARM_UP_STEPS):
        step()
    torch.cuda.synchronize()
    if arguments.time:
        return print(json.dumps(_time(step)))
    import warpstack

    with warpstack.annotate(model, layers), torch.cuda.profiler.profile():
        step()
    return None


def _time(step: Callable[[], object]) -> dict[str, object]:
    """The step runs as a CUDA graph, in bursts that are too short to reach the power limit."""
    sys.path.append(str(Path(__file__).resolve().parents[2] / "validation"))
    import timing

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        step()
    fcntl.flock(_turn_on_gpu, fcntl.LOCK_UN)
    fcntl.flock(_turn_on_gpu, fcntl.LOCK_EX)
    bursts = []

    def burst() -> None:
        bursts.append([torch.cuda.Event(enable_timing=True) for _ in range(2)])
        for event in bursts[-1]:
            for _ in range(REPLAYS):
                graph.replay()
            event.record()

    sm_mhz, dram_mhz = timing.run_bursts(burst)
    quartiles = timing.quartiles([1e3 * first.elapsed_time(last) / REPLAYS for first, last in bursts])
    steps, _ = timing.profile_calls(graph.replay, per_burst=5)
    fcntl.flock(_turn_on_gpu, fcntl.LOCK_UN)
    kernels = [
        {"name": events[0]["name"][:100], "us": float(timing.quartiles([event["dur"] for event in events])[0])}
        for events in zip(*map(timing.kernels_of, steps))
    ]
    return {
        "gpu": torch.cuda.get_device_name(),
        "graph_us": float(quartiles[0]),
        "graph_quartiles_us": [float(value) for value in quartiles[1:]],
        "sm_mhz": sm_mhz,
        "dram_mhz": dram_mhz,
        "kernels": kernels,
    }
