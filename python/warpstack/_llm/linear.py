"""Products with a weight, or with one of several, as experts have."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from .memory import Memory, store_rounded
from .tiles import Tiles, load_tile, tiles_of


@triton.jit(do_not_specialize=["tokens", "units", "steps", "band", "abreast"])
def linear_kernel(
    x: Tiles,
    weight: Tiles,
    out: tl.tensor,
    blocks: tl.tensor,
    scale: float,
    tokens: int,
    columns: int,
    units: int,
    steps: int,
    band: int,
    abreast: int,
    SUM: tl.constexpr,
    SPLITS: tl.constexpr,
    ORDERED: tl.constexpr,
    FLATTEN: tl.constexpr,
) -> None:
    """A persistent kernel. Each unit of work is a tile of the result, or one split of its depth."""
    ROWS: tl.constexpr = x.block_shape[0]
    COLUMNS: tl.constexpr = weight.block_shape[0]
    DEPTH: tl.constexpr = weight.block_shape[1]
    # The tensor cores want 64 rows, so with few tokens the weight takes that side.
    SWAPPED: tl.constexpr = ROWS <= 64
    strips = tl.cdiv(columns, COLUMNS) * SPLITS
    for unit in tl.range(tl.program_id(0), units, tl.num_programs(0), flatten=FLATTEN):
        # A band of row tiles shares each strip of the weight while that is in L2.
        strip = unit // band % strips
        block = unit // band // strips * band + unit % band
        if blocks is None:
            matrix, first_row, end_row = 0, block * ROWS, tokens
        else:
            matrix = tl.load(blocks + 3 * block)
            first_row, end_row = tl.load(blocks + 3 * block + 1), tl.load(blocks + 3 * block + 2)
        first_column, split = strip // SPLITS * COLUMNS, strip % SPLITS
        # In an ordered weight, the tiles that are read at the same time lie side by side.
        leader = strip // abreast * abreast
        first_tile = (matrix * strips + leader) * steps + strip - leader
        tiles_per_step = tl.minimum(abreast, strips - leader)

        total = tl.zeros((COLUMNS, ROWS) if SWAPPED else (ROWS, COLUMNS), SUM)
        for step in range(steps):
            depth = (split * steps + step) * DEPTH
            rows = load_tile(x, first_row, depth)
            if ORDERED:
                tile = load_tile(weight, (first_tile + step * tiles_per_step) * COLUMNS, 0)
            else:
                tile = load_tile(weight, matrix * columns + first_column, depth)
            if SWAPPED:
                total = tl.dot(tile, rows.T, total, out_dtype=SUM)
            else:
                total = tl.dot(rows, tile.T, total, out_dtype=SUM)

        row, column = first_row + tl.arange(0, ROWS)[:, None], first_column + tl.arange(0, COLUMNS)[None, :]
        result = (total.T if SWAPPED else total).to(tl.float32) * scale
        at = out + (split * tokens + row).to(tl.int64) * columns + column
        store_rounded(at, result, (row < end_row) & (column < columns))


def spread_blocks(matrices: int, used: int, blocks: int, rows: int) -> Any:
    """The matrix, first row and end of each block. They are spread evenly, so that the first few stand for all."""
    block = np.arange(blocks)
    matrix = block * used // blocks * matrices // used
    return np.stack([matrix, block * rows // blocks, (block + 1) * rows // blocks], axis=1)


def linear(
    memory: Memory,
    *,
    ctas: int,
    units: int,
    steps: int,
    tokens: int,
    columns: int,
    tile_rows: int,
    tile_columns: int,
    tile_depth: int,
    splits: int,
    band: int,
    warps: int,
    stages: int,
    ordered: int,
    dtype: str,
    out_dtype: str,
    matrices: int = 0,
    used_matrices: int = 0,
    blocks: int = 0,
    flatten: int = 1,
) -> None:
    """With `matrices`, the rows are sorted by their matrix, and lie in `blocks` of at most a tile each."""
    depth, strips = splits * steps * tile_depth, triton.cdiv(columns, tile_columns) * splits
    table = None
    if matrices:
        table = spread_blocks(matrices, used_matrices, blocks, tokens)[: triton.cdiv(units, strips)]
        matrices, tokens = int(table[-1, 0]) + 1, int(table[-1, 2])
        table = memory.table(table.astype(np.int32))
    shape = (strips * steps * tile_columns, tile_depth) if ordered else (columns, depth)
    weight = memory.stored((max(matrices, 1) * shape[0], shape[1]), dtype)
    linear_kernel[(min(ctas, units),)](
        tiles_of(memory.input((tokens, depth), dtype), tile_rows, tile_depth, is_ragged=True),
        tiles_of(weight, tile_columns, tile_depth, is_ragged=not ordered),
        memory.output((splits, tokens, columns), out_dtype),
        table,
        1.0,
        tokens,
        columns,
        units,
        steps,
        band,
        strips if matrices else triton.cdiv(ctas, band),
        tl.int32 if dtype == "int8" else tl.float32,
        splits,
        bool(ordered),
        bool(flatten),
        num_warps=warps,
        num_stages=stages,
    )


@triton.jit
def add_splits_kernel(parts: tl.tensor, out: tl.tensor, size: int, SPLITS: tl.constexpr, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for split in tl.static_range(SPLITS):
        total += tl.load(parts + split * size + at, at < size)
    store_rounded(out + at, total, at < size)


def add_splits(memory: Memory, *, units: int, size: int, splits: int) -> None:
    """Each unit is a row of a product that was split along its depth."""
    parts, out = memory.input((splits, units, size), "float32"), memory.output((units, size), "bfloat16")
    add_splits_kernel[(triton.cdiv(units * size, 512),)](parts, out, units * size, splits, 512)
