"""Runs a Triton kernel with no GPU: first on small arrays to check it, then on a 2 GB weight to simulate it.

Usage, after `pip install numpy triton`: python matvec.py matvec.wst
"""

import sys

import numpy as np
import triton
import triton.language as tl
import warpstack

ROWS_PER_CTA, STEP = 4, 1024


@triton.jit
def matvec(
    weight: tl.tensor, x: tl.tensor, out: tl.tensor, columns: tl.constexpr, rows: tl.constexpr, step: tl.constexpr
) -> None:
    row = tl.program_id(0) * rows + tl.arange(0, rows)
    sums = tl.zeros((rows, step), tl.float32)
    for start in range(0, columns, step):
        column = start + tl.arange(0, step)
        tile = tl.load(weight + row[:, None] * columns + column[None, :])
        sums += tile.to(tl.float32) * tl.load(x + column).to(tl.float32)[None, :]
    tl.store(out + row, tl.sum(sums, axis=1))


def check(rows: int, columns: int) -> None:
    random = np.random.default_rng(0)
    weight, x = random.normal(size=(rows, columns)).astype("float16"), random.normal(size=columns).astype("float16")
    out = np.empty(rows, "float32")
    with warpstack.execute():
        matvec[(rows // ROWS_PER_CTA,)](weight, x, out, columns, ROWS_PER_CTA, STEP)
    np.testing.assert_allclose(out, weight.astype("float64") @ x, atol=1e-3)


def record(path: str, rows: int, columns: int) -> None:
    with warpstack.execute(path, gpu="h100") as gpu:
        weight = gpu.tensor(warpstack.Shape((rows, columns), "float16"), name="weight")
        x, out = warpstack.Shape(columns, "float16"), warpstack.Shape(rows, "float32")
        matvec[(rows // ROWS_PER_CTA,)](weight, x, out, columns, ROWS_PER_CTA, STEP)


if __name__ == "__main__":
    check(64, 2048)
    record(sys.argv[1], 131072, 8192)
    print(f"The results are right. Now run: warpstack sim {sys.argv[1]} --sample")
