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

    def input(self, shape: Sequence[int], dtype: str, stale: bool = False) -> Any:
        """What an earlier kernel has written. It is `stale` if weights have passed through L2 since."""

    def output(self, shape: Sequence[int], dtype: str) -> Any: ...

    def table(self, values: Any, stale: bool = False) -> Any:
        """An input whose values decide addresses, as an array of NumPy."""


@triton.jit
def store_rounded(at: tl.tensor, values: tl.tensor, mask: tl.tensor) -> None:
    if at.dtype.element_ty == tl.int8:
        values = tl.clamp(values * INT8_STEPS_PER_UNIT, -127.0, 127.0)
    tl.store(at, values.to(at.dtype.element_ty), mask)
