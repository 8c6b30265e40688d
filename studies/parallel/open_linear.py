"""A linear layer in Triton, so that its traces hold none of cuBLAS's code and may be shared."""

from typing import Any

import torch
import triton
import triton.language as tl


@triton.jit
def product(
    a: tl.tensor,
    b: tl.tensor,
    out: tl.tensor,
    a_row: tl.constexpr,
    a_step: tl.constexpr,
    b_step: tl.constexpr,
    b_column: tl.constexpr,
    columns: tl.constexpr,
    depth: tl.constexpr,
    tile_rows: tl.constexpr,
    tile_columns: tl.constexpr,
    tile_depth: tl.constexpr,
) -> None:
    row = tl.program_id(0) * tile_rows + tl.arange(0, tile_rows)[:, None]
    column = tl.program_id(1) * tile_columns + tl.arange(0, tile_columns)[None, :]
    result = tl.zeros((tile_rows, tile_columns), tl.float32)
    for start in range(0, depth, tile_depth):
        k = start + tl.arange(0, tile_depth)
        left, right = (
            tl.load(a + row * a_row + k[None, :] * a_step),
            tl.load(b + k[:, None] * b_step + column * b_column),
        )
        result = tl.dot(left, right, result)
    tl.store(out + row * columns + column, result)


def multiply(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """The tiles must divide the matrices."""
    (rows, depth), columns = a.shape, b.shape[1]
    tiles = (16, 32, 256) if rows < 64 else (64, 64, 64)
    out = a.new_empty(rows, columns)
    grid = (rows // tiles[0], columns // tiles[1])
    product[grid](a, b, out, *a.stride(), *b.stride(), columns, depth, *tiles, num_stages=4)
    return out


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(x, weight)
        return multiply(x, weight.T)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, torch.Tensor]:
        x, weight = context.saved_tensors
        gradient = gradient.contiguous()
        return multiply(gradient, weight) if context.needs_input_grad[0] else None, multiply(gradient.T, x)


class OpenLinear(torch.nn.Linear):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return _Function.apply(x, self.weight)
