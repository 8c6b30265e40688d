#!/usr/bin/env python3
"""Compares the kernels of `warpstack llm` with published times of matrix products and attention. It needs no GPU.

FOLDER has gemm-bf16.csv.xz and attention-bf16.csv.xz, which are extracts of NVIDIA's aiconfigurator. Half of their
shapes are set aside by a hash. The values of the machines and a roofline for each are fitted to the other half alone.
The exit status is 1 if a machine's mean error is over 12%.
"""

import argparse
import csv
import dataclasses
import functools
import json
import lzma
import os
import statistics
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import warpstack

CARDS = {"h100": "h100_sxm", "a100": "a100_sxm", "l40s": "l40s", "b200": "b200_sxm"}
# What one SM finds in L2, since each partition keeps its own copies.
L2_BYTES = {"h100": 25 << 20, "a100": 20 << 20, "l40s": 96 << 20, "b200": 63 << 20}
# The tables do not give their clocks. These are fitted to the large products of the half that is not set aside.
MEGAHERTZ = {"h100": 1800, "a100": 1410, "l40s": 1800, "b200": 1700}
SHARES = {"product": 0.6, "decode": 0.2, "prefill": 0.2}
TOLERANCE = 0.12
HEAD_SIZE = 128
# Below this size or context, a time is mostly that of the library's call.
LEAST_SIZE = 1024


@dataclasses.dataclass(frozen=True)
class Shape:
    """A product has its n, k and m, and attention its heads, KV heads, batch and context."""

    kind: str
    sizes: tuple[int, ...]

    @property
    def hash(self) -> int:
        return zlib.crc32(repr(self).encode())

    @property
    def is_large(self) -> bool:
        return min(self.sizes[:2] if self.kind == "product" else self.sizes[3:]) >= LEAST_SIZE

    def work(self) -> tuple[float, float, float]:
        """Its flops, its bytes, and the bytes that the benchmark goes round."""
        if self.kind == "product":
            n, k, m = self.sizes
            moved = 2 * (n * k + m * k + m * n)
            return 2 * n * k * m, moved, moved + 5 * 2 * n * k
        heads, kv_heads, batch, context = self.sizes
        queries = context if self.kind == "prefill" else 1
        moved = 4 * batch * HEAD_SIZE * (heads * queries + kv_heads * context)
        return 2 * batch * heads * (queries + 1) * context * HEAD_SIZE, moved, moved


def rows_of(file: Path) -> Iterator[dict[str, str]]:
    with lzma.open(file, "rt", encoding="utf-8-sig") as text:
        yield from csv.DictReader(text)


def published(folder: Path, card: str) -> dict[Shape, float]:
    products = (row for row in rows_of(folder / "gemm-bf16.csv.xz") if row[card])
    times = {Shape("product", tuple(int(row[key]) for key in "nkm")): float(row[card]) for row in products}
    for row in rows_of(folder / "attention-bf16.csv.xz"):
        if row["gpu"] == card:
            sizes = (int(row[key]) for key in ("num_heads", "num_key_value_heads", "batch_size"))
            kind = "prefill" if row["phase"] == "context" else "decode"
            times[Shape(kind, (*sizes, int(row["isl"]) + int(row["step"])))] = float(row["us"])
    return times


def simulated(machine: str, shape: Shape) -> float:
    """The microseconds of one kernel of a model that is made to have this shape."""
    config: dict[str, Any] = dict(model_type="llama", num_hidden_layers=1, vocab_size=1024, head_dim=HEAD_SIZE)
    options: dict[str, Any]
    if shape.kind == "product":
        n, k, m = shape.sizes
        config |= dict(hidden_size=n, intermediate_size=k, num_attention_heads=1)
        options = dict(only="mlp.down_proj*", batch=m, context=1)
    else:
        heads, kv_heads, batch, context = shape.sizes
        config |= dict(hidden_size=64, intermediate_size=64, num_attention_heads=heads, num_key_value_heads=kv_heads)
        options = dict(only="self_attn.attend*", step=shape.kind, batch=batch, context=context)
    changes = {
        "sm.clock": MEGAHERTZ[machine],
        "dram.stack_capacity": 1024,
        "ideal.l2": shape.work()[2] <= L2_BYTES[machine],
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        return float(warpstack.llm(folder, machine, changes, threads=1, power="none", **options).total["step_ns"]) / 1e3


def mean_error(predict: Callable[[Shape], float], shapes: Sequence[Shape], times: dict[Shape, float]) -> float:
    return statistics.fmean(abs(predict(shape) / times[shape] - 1) for shape in shapes)


def roofline(values: Sequence[float], shape: Shape) -> float:
    (constant, flops_per_us, bytes_per_us), (flops, moved, _) = values, shape.work()
    return constant + max(flops / flops_per_us, moved / bytes_per_us)


def fitted_roofline(shapes: Sequence[Shape], times: dict[Shape, float]) -> Callable[[Shape], float]:
    values = [5.0, 4e8, 2e6]
    for step in (1 + 0.9**n for n in range(40)):
        for place in range(len(values)):
            trials = [[*values[:place], values[place] * by, *values[place + 1 :]] for by in (1, step, 1 / step)]
            values = min(trials, key=lambda trial: mean_error(functools.partial(roofline, trial), shapes, times))
    return functools.partial(roofline, values)


def compare(machine: str, kind: str, times: dict[Shape, float], options: argparse.Namespace) -> list[list[float]]:
    """The errors of each shape: ours, ours with the call's own time, and the roofline's."""
    large = sorted((shape for shape in times if shape.kind == kind and shape.is_large), key=lambda shape: shape.hash)
    seen, aside = ([shape for shape in large if shape.hash % 2 == half] for half in (0, 1))
    shapes = (seen if options.seen else aside)[: round(SHARES[kind] * options.shapes)]
    # A call of attention takes 8 to 14 µs with next to no work.
    empty = Shape(kind, (4, 1, 1, 16))
    call = 0 if kind == "product" else times[empty] - simulated(machine, empty)
    predict = fitted_roofline(seen[:500], times)
    with ThreadPoolExecutor(options.jobs) as pool:
        ours = list(pool.map(functools.partial(simulated, machine), shapes))
    errors = [[us / times[one] - 1 for us in (own, own + call, predict(one))] for one, own in zip(shapes, ours)]
    for shape, row in zip(shapes, errors if options.verbose else []):
        print(machine, kind, *shape.sizes, f"{times[shape]:.1f} us", *(f"{one:+.0%}" for one in row), file=sys.stderr)
    return errors


def print_row(machine: str, kind: str, errors: list[list[float]]) -> float:
    means = [statistics.fmean(map(abs, column)) for column in zip(*errors)]
    bias = statistics.fmean(row[0] for row in errors)
    cells = [f"`{machine}`", kind, str(len(errors)), f"{bias:+.1%}", *(f"{mean:.1%}" for mean in means)]
    print("|", " | ".join(cells), "|", flush=True)
    return means[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--machines", nargs="+", choices=CARDS, default=list(CARDS))
    parser.add_argument("--kinds", nargs="+", choices=SHARES, default=list(SHARES))
    parser.add_argument("--shapes", type=int, default=100, help="for each machine")
    parser.add_argument("--seen", action="store_true", help="take the half that may be fitted to")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--verbose", action="store_true", help="also list each shape")
    options = parser.parse_args()
    print("| Machine | Kernel | Shapes | Bias | Mean error | With the call's time | Fitted roofline |")
    worst = 0.0
    for machine in options.machines:
        times = published(options.folder, CARDS[machine])
        errors = {kind: compare(machine, kind, times, options) for kind in options.kinds}
        for kind, rows in errors.items():
            print_row(machine, kind, rows)
        worst = max(worst, print_row(machine, "all", [row for rows in errors.values() for row in rows]))
    return 1 if worst > TOLERANCE else 0


if __name__ == "__main__":
    sys.exit(main())
