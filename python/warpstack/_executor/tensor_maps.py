"""Makes the 128 bytes that describe a tensor to the TMA unit, as `cuTensorMapEncodeTiled` does."""

import ctypes
import dataclasses
from collections.abc import Sequence
from typing import Any

from . import library
from .tensors import Tensor

# The driver's numbers for each type. Elements of any other type are copied as unsigned integers.
_TYPES = {"int32": 3, "int64": 5, "float16": 6, "float32": 7, "float64": 8, "bfloat16": 9}
_UNSIGNED_OF_SIZE = {1: 0, 2: 1, 4: 2, 8: 4}
_TF32 = 11
_PADDED_FP4 = 14
SWIZZLES = (0, 32, 64, 128)


@dataclasses.dataclass(frozen=True)
class TensorMap:
    """The argument for a parameter of the type `CUtensorMap`. It keeps its tensor alive."""

    tensor: Tensor
    encoded: bytes = dataclasses.field(repr=False)

    def __bytes__(self) -> bytes:
        # A map starts with its tensor's address, which is another in each `execute` block.
        return self.tensor.data_ptr().to_bytes(8, "little") + self.encoded[8:]


def encode(
    tensor: Tensor,
    shape: Sequence[int],
    strides: Sequence[int],
    box: Sequence[int],
    *,
    swizzle: int,
    fills_with_nan: bool,
    rounds_to_tf32: bool = False,
    pads_fp4: bool = False,
) -> TensorMap:
    """Axes are in NumPy's order, and strides count elements. `swizzle` is in bytes."""
    size = tensor.element_size()
    if size not in _UNSIGNED_OF_SIZE:
        raise TypeError(f"a tensor map cannot have elements of {tensor.dtype}")
    if not len(shape) == len(strides) == len(box) > 0:
        raise ValueError(f"the box {tuple(box)} must have one side for each axis of the shape {tuple(shape)}")
    if strides[-1] != 1:
        raise ValueError("the last axis of a tensor map must be contiguous")
    if swizzle not in SWIZZLES:
        raise ValueError(f"a swizzle is one of {SWIZZLES}, and not {swizzle}")
    if not all(0 <= number < 1 << 48 for number in (*shape, *strides)) or not all(0 < side <= 256 for side in box):
        raise ValueError("a tensor map needs strides that are not negative, and a box with sides from 1 to 256")

    def innermost_first(numbers: Sequence[int], kind: Any = ctypes.c_uint64) -> object:
        return (kind * len(numbers))(*reversed(numbers))

    encoded = ctypes.create_string_buffer(128)
    kind = _TF32 if rounds_to_tf32 else _TYPES.get(tensor.dtype.name, _UNSIGNED_OF_SIZE[size])
    kind = _PADDED_FP4 if pads_fp4 else kind
    byte_strides = [size * stride for stride in strides[:-1]]
    lists = innermost_first(shape), innermost_first(byte_strides), innermost_first(box, ctypes.c_uint32)
    choices = SWIZZLES.index(swizzle), fills_with_nan
    library.call("encode_tensor_map", kind, tensor.data_ptr(), len(shape), *lists, *choices, encoded)
    return TensorMap(tensor, encoded.raw)
