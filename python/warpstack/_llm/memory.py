"""Where a launch gets its tensors, so that the same code runs by shape, on NumPy's arrays and on a card."""

from collections.abc import Sequence
from typing import Any, Protocol

import triton
import triton.language as tl

# Activations of 8-bit integers have one static scale.
INT8_STEPS_PER_UNIT = tl.constexpr(16.0)


class Memory(Protocol):
    def stored(self, shape: Sequence[int], dtype: str) -> Any:
        """The launch's weight or KV cache, which may be in flash."""

    def input(self, shape: Sequence[int], dtype: str) -> Any:
        """What an earlier kernel has written."""

    def output(self, shape: Sequence[int], dtype: str) -> Any: ...

    def table(self, values: Any) -> Any:
        """An array of NumPy whose values decide addresses."""


def sum_type(splits: int) -> str:
    """A product that is split along its depth leaves exact partial sums, which the next kernel adds."""
    return "float32" if splits > 1 else "bfloat16"


@triton.jit
def load_sum(at: tl.tensor, mask: tl.tensor, split_size: tl.tensor, SPLITS: tl.constexpr) -> tl.tensor:
    total = tl.load(at, mask, other=0.0).to(tl.float32)
    for split in tl.static_range(1, SPLITS):
        total += tl.load(at + split * split_size, mask, other=0.0)
    return total


@triton.jit
def store_rounded(at: tl.tensor, values: tl.tensor, mask: tl.tensor) -> None:
    if at.dtype.element_ty == tl.int8:
        values = tl.clamp(values * INT8_STEPS_PER_UNIT, -127.0, 127.0)
    tl.store(at, values.to(at.dtype.element_ty), mask)
