"""A matrix that is read tile by tile: through TMA where the GPU has it, and otherwise through pointers."""

from typing import Any, NamedTuple, TypeAlias

import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

FIRST_WITH_TMA = 90
# What `tiles_of` becomes inside a kernel.
Tiles: TypeAlias = tl.core.base_value


class Pointed(NamedTuple):
    """Triton can turn a descriptor into pointers itself, but then knows too little to copy 16 bytes at a time."""

    base: Any
    rows: int
    columns: int
    block_shape: tuple[tl.constexpr, ...]
    is_ragged: tl.constexpr


def tiles_of(matrix: Any, rows: int, columns: int, *, is_ragged: bool = False) -> Any:
    """If it `is_ragged`, a tile may reach past the last row. What it holds there is not defined."""
    if triton.runtime.driver.active.get_current_target().arch >= FIRST_WITH_TMA:
        return TensorDescriptor.from_tensor(matrix, [rows, columns])
    block = tl.constexpr(rows), tl.constexpr(columns)
    return Pointed(matrix, matrix.shape[0], matrix.shape[1], block, tl.constexpr(is_ragged))


@triton.jit
def load_tile(matrix: Tiles, row: int, column: int) -> tl.tensor:
    if isinstance(matrix, tl.tensor_descriptor):
        tile = matrix.load([row, column])
    else:
        down, across = tl.arange(0, matrix.block_shape[0])[:, None], tl.arange(0, matrix.block_shape[1])[None, :]
        if matrix.is_ragged:
            down = tl.minimum(down, matrix.rows - 1 - row)
        first = matrix.base + tl.cast(row, tl.int64) * matrix.columns + column
        tile = tl.load(first + (down * matrix.columns + across))
    return tile
