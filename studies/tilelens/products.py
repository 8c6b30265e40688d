"""Records the traces of this folder on the CPU. It needs NumPy, Triton and ml_dtypes."""

import os
from pathlib import Path

import ml_dtypes
import numpy as np
import triton
import triton.language as tl
import warpstack

BF16 = ml_dtypes.bfloat16
Sides = tuple[int, int, int]


@triton.jit
def product(
    x: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    matrices: tl.tensor,
    depth: int,
    columns: int,
    ROWS: tl.constexpr,
    DEPTH: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Each block of ROWS tokens is multiplied by one of several matrices, which have `depth` rows each."""
    block = tl.program_id(0) // (columns // COLUMNS)
    row = block * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.program_id(0) % (columns // COLUMNS) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    step = tl.arange(0, DEPTH)
    left = x + row * depth + step[None, :]
    right = weight + (tl.load(matrices + block) * depth + step[:, None]) * columns + column
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for _ in range(depth // DEPTH):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left += DEPTH
        right += DEPTH * columns
    tl.store(out + row * columns + column, total.to(tl.bfloat16))


def record(name: str, matrices: list[int], shape: Sides, tile: Sides, warps: int, stages: int = 3) -> None:
    """`shape` is the number of matrices, their depth and their columns, and `tile` the rows, depth and columns."""
    count, depth, columns = shape
    rows = len(matrices) * tile[0]
    with warpstack.execute(Path(__file__).with_name(f"{name}.wst"), gpu="h200") as gpu:
        weight = warpstack.Shape((count * depth, columns), BF16)
        gpu.tensor(weight, name="weight")
        x, out = (warpstack.Shape((rows, depth), BF16), warpstack.Shape((rows, columns), BF16))
        product[(len(matrices) * columns // tile[2],)](
            x, weight, out, np.array(matrices, np.int32), depth, columns, *tile, num_warps=warps, num_stages=stages
        )


def blocks_of_experts(batch: int, rows: int) -> list[int]:
    """Each token goes to 8 of 128 experts at random, and each expert's tokens fill whole blocks."""
    random = np.random.default_rng(0)
    tokens = np.bincount(np.concatenate([random.permutation(128)[:8] for _ in range(batch)]))
    return [expert for expert, count in enumerate(tokens) for _ in range(triton.cdiv(count, rows))]


def main() -> None:
    # Otherwise the traces would hold the path of this file.
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    for batch in (16, 64, 256):
        # One projection of Llama 3.1 70B's FFN, and the gate and up projections of Qwen3-30B's experts.
        record(f"ffn-{batch}", [0], (1, 8192, 28672), (batch, 64, 128), warps=4 if batch <= 64 else 8)
        rows = 16 if batch <= 64 else 32
        record(f"moe-{batch}", blocks_of_experts(batch, rows), (128, 2048, 1536), (rows, 128, 256), warps=8)
    # The deepest pipeline with which two CTAs still share an SM.
    record("deep-16", [0], (1, 8192, 28672), (16, 64, 128), warps=4, stages=7)


if __name__ == "__main__":
    main()
