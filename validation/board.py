"""Repeats each of PyTorch's GEMM and attention cases in a CUDA graph, and prints the board's power as CSV.

CUDA's first GPU must be otherwise idle.
"""

import ctypes
import sys
import threading
import time
from typing import Any

import torch
from cases import Call, all_cases, set_up_torch

# The clock swings about once a second near the power limit, so a case that draws this much is watched for longer.
HEAVY_WATTS = 600
GRAPH_MS = 2


def first_pci_address() -> bytes:
    cuda = ctypes.CDLL("libcuda.so.1")
    device = ctypes.c_int()
    address = ctypes.create_string_buffer(32)
    if cuda.cuInit(0) or cuda.cuDeviceGet(ctypes.byref(device), 0) or cuda.cuDeviceGetPCIBusId(address, 32, device):
        sys.exit("CUDA finds no GPU")
    return address.value


class Board:
    """CUDA's first card: its energy counter, which moves about ten times a second, and its sensors."""

    def __init__(self) -> None:
        self.nvml = ctypes.CDLL("libnvidia-ml.so.1")
        self.device = ctypes.c_void_p()
        cards = ctypes.c_uint()
        if self.nvml.nvmlInit_v2() or self.nvml.nvmlDeviceGetCount_v2(ctypes.byref(cards)):
            sys.exit("NVML finds no GPU")
        # NVML numbers the cards in its own way, and ignores CUDA_VISIBLE_DEVICES.
        if cards.value == 1:
            status = self.nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(self.device))
        else:
            status = self.nvml.nvmlDeviceGetHandleByPciBusId_v2(first_pci_address(), ctypes.byref(self.device))
        if status:
            sys.exit(f"NVML cannot open CUDA's first GPU (status {status})")

    def read(self, function: str, *arguments: int) -> int:
        value = ctypes.c_ulonglong()
        if status := getattr(self.nvml, "nvmlDeviceGet" + function)(self.device, *arguments, ctypes.byref(value)):
            raise RuntimeError(f"NVML's {function} gave status {status}")
        return value.value

    def next_step(self) -> tuple[float, float]:
        """Seconds and joules."""
        before = self.read("TotalEnergyConsumption")
        while (counted := self.read("TotalEnergyConsumption")) == before:
            time.sleep(0.0002)
        return time.perf_counter(), counted / 1e3


def capture(call: Call) -> tuple[Any, int]:
    """A graph of the call, and how often it holds that."""

    def graph_of(calls: int) -> Any:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
            for _ in range(calls):
                call()
        graph.replay()
        torch.cuda.synchronize()
        return graph

    call()
    few = graph_of(4)
    start = time.perf_counter()
    few.replay()
    torch.cuda.synchronize()
    calls = max(4, round(4e-3 * GRAPH_MS / (time.perf_counter() - start)))
    return graph_of(calls), calls


def measure(board: Board, graph: Any, calls: int) -> str:
    ends: list[Any] = []
    # Seconds, joules, the clock, and the graphs launched so far.
    steps: list[tuple[float, float, int, int]] = []

    def watts() -> float:
        return (steps[-1][1] - steps[0][1]) / (steps[-1][0] - steps[0][0])

    def watch() -> None:
        for settling, counted in ((2, 3), (2, 15)):
            taken = [(*board.next_step(), board.read("ClockInfo", 1), len(ends)) for _ in range(settling + counted)]
            steps[:] = taken[settling - 1 :]
            if watts() < HEAVY_WATTS:
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    while watcher.is_alive():
        graph.replay()
        ends.append(torch.cuda.Event(enable_timing=True))
        ends[-1].record()
        ends[max(len(ends) - 8, 0)].synchronize()
    celsius = board.read("Temperature", 0)
    torch.cuda.synchronize()
    timed = ends[steps[0][3] :]
    call_us = 1e3 * timed[0].elapsed_time(timed[-1]) / (len(timed) - 1) / calls
    return f"{watts():.1f},{call_us:.2f},{sum(step[2] for step in steps) / len(steps):.0f},{celsius}"


def main(*prefixes: str) -> None:
    set_up_torch()
    board = Board()
    print("case,board_w,us_per_call,sm_mhz,gpu_c")
    # A backward pass runs on the stream of its forward pass, and the default stream cannot be captured.
    torch.cuda.set_stream(torch.cuda.Stream())
    for name, build in all_cases():
        if name.startswith(("gemm", "attention")) and name.startswith(prefixes or ""):
            call = build()
            print(f"{name},{measure(board, *capture(call))}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
