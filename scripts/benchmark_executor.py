#!/usr/bin/env python3
"""Measures how fast the executor runs Triton kernels, with values and by shape, while it writes their trace.

It needs NumPy, Triton and an installed warpstack, and no GPU. The times leave out compiling and decoding.
"""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import triton
import triton.language as tl
import warpstack
from triton.tools.tensor_descriptor import TensorDescriptor

# Makes a tensor of halves with these sides. A case takes one, and returns its launch.
Make = Callable[..., Any]
Launch = Callable[[], object]


@triton.jit
def add(x: tl.tensor, y: tl.tensor, out: tl.tensor, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, tl.load(x + at) + tl.load(y + at))


@triton.jit
def softmax(x: tl.tensor, out: tl.tensor, columns: tl.constexpr) -> None:
    at = tl.program_id(0) * columns + tl.arange(0, columns)
    row = tl.load(x + at).to(tl.float32)
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers))


@triton.jit
def matvec(weight: tl.tensor, x: tl.tensor, out: tl.tensor, columns: tl.constexpr) -> None:
    sums = tl.zeros((1024,), tl.float32)
    for start in range(0, columns, 1024):
        at = start + tl.arange(0, 1024)
        sums += tl.load(weight + tl.program_id(0) * columns + at).to(tl.float32) * tl.load(x + at).to(tl.float32)
    tl.store(out + tl.program_id(0), tl.sum(sums))


@triton.jit
def gemm(a: tl.tensor, b: tl.tensor, out: tl.tensor, side: tl.constexpr) -> None:
    row, column = tl.program_id(0) * 128, tl.program_id(1) * 128
    sums = tl.zeros((128, 128), tl.float32)
    for start in range(0, side, 64):
        sums = tl.dot(a.load([row, start]), b.load([column, start]).T, sums)
    out.store([row, column], sums.to(tl.float16))


@triton.jit
def attend(queries: tl.tensor, keys: tl.tensor, values: tl.tensor, out: tl.tensor, tokens: tl.constexpr) -> None:
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    own = tl.program_id(0) * 64 * 64 + tile
    query = tl.load(queries + own)
    highest, total, sums = tl.full((64,), -1e9, tl.float32), tl.zeros((64,), tl.float32), tl.zeros((64, 64), tl.float32)
    for start in range(0, tokens * 64, 64 * 64):
        scores = tl.dot(query, tl.load(keys + start + tile).T) * 0.125
        higher = tl.maximum(highest, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(highest - higher)
        sums = tl.dot(weights.to(tl.float16), tl.load(values + start + tile), sums * decay[:, None])
        highest, total = higher, total * decay + tl.sum(weights, 1)
    tl.store(out + own, sums / total[:, None])


def launch_of(kernel: Any, grid: tuple[int, ...], *arguments: object) -> Launch:
    return lambda: kernel[grid](*arguments)


def tiled(make: Make, box: list[int]) -> Any:
    return TensorDescriptor(make(2048, 2048), [2048, 2048], [2048, 1], box)


CASES: dict[str, Callable[[Make], Launch]] = {
    "add": lambda make: launch_of(add, (1 << 15,), make(1 << 25), make(1 << 25), make(1 << 25), 1024),
    "softmax": lambda make: launch_of(softmax, (8192,), make(8192, 2048), make(8192, 2048), 2048),
    "matvec": lambda make: launch_of(matvec, (8192,), make(8192, 8192), make(8192), make(8192), 8192),
    "attention": lambda make: launch_of(attend, (64,), *(make(4096, 64) for _ in range(4)), 4096),
    "gemm": lambda make: launch_of(gemm, (16, 16), *(tiled(make, [128, side]) for side in (64, 64, 128)), 2048),
}


def random_halves(*sides: int) -> Any:
    return np.random.default_rng(0).standard_normal(sides, np.float32).astype(np.float16)


def shape_of_halves(*sides: int) -> Any:
    return warpstack.Shape(sides, "float16")


def millions_per_second(case: Callable[[Make], Launch], make: Make, threads: int, trace: Path) -> float:
    """The best of three launches."""
    seconds = []
    with warpstack.execute(trace, threads=threads):
        launch = case(make)
        for _ in range(3):
            start = time.perf_counter()
            launch()
            seconds.append(time.perf_counter() - start)
    summary = subprocess.run(["warpstack", "inspect", trace], capture_output=True, text=True, check=True).stdout
    instructions = int(re.findall(r"([\d,]+) warp instructions", summary)[0].replace(",", "")) / len(seconds)
    return instructions / min(seconds) / 1e6


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    columns = [(make, threads) for threads in (1, cores) for make in (random_halves, shape_of_halves)]
    print(f"Million warp instructions a second: with values and by shape, on 1 core and then on {cores}")
    with tempfile.TemporaryDirectory() as folder:
        for name, case in CASES.items():
            rates = [millions_per_second(case, make, threads, Path(folder, "run.wst")) for make, threads in columns]
            print(f"{name:10}" + "".join(f"{rate:8.1f}" for rate in rates), flush=True)


if __name__ == "__main__":
    main()
