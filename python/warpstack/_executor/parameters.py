"""Turns Python's values into the bytes of a kernel's parameters."""

import ctypes
import operator
import struct
from typing import Any

from .dtypes import DType
from .owners import is_instance
from .signatures import element_type
from .tensors import Tensor

_FLOAT_OF_SIZE = {4: "float32", 8: "float64"}


def pack_integer(value: Any, size: int) -> bytes:
    """It may be signed or unsigned, since a cubin does not say which."""
    number = operator.index(value)
    if not -(256**size // 2) <= number < 256**size:
        raise OverflowError(f"{number} does not fit in {size} bytes")
    return number.to_bytes(size, "little", signed=number < 0)


def pack_float(value: float, kind: str) -> bytes:
    if kind == "float16":
        return struct.pack("<e", value)
    if kind == "float64":
        return struct.pack("<d", value)
    single = bytes(ctypes.c_float(value))
    if kind == "float32":
        return single
    if kind != "bfloat16":
        raise TypeError(f"give it as a scalar of the type {kind}")
    bits = int.from_bytes(single, "little")
    # To the nearest, and ties to even. The carry could make a number of a NaN.
    return pack_integer(0x7FFF if value != value else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16, 2)


def pack_pointer(value: Tensor | int | None) -> bytes:
    return pack_integer(value.data_ptr() if isinstance(value, Tensor) else value or 0, 8)


def _pack_tensor(tensor: Tensor, cpp_type: str | None) -> bytes:
    if cpp_type is not None and element_type(cpp_type):
        raise TypeError("it takes a number, and got a tensor")
    wanted = element_type(cpp_type and cpp_type.removesuffix("*"))
    # Signed and unsigned integers have the same bits.
    if wanted and wanted.removeprefix("u") != tensor.dtype.name.removeprefix("u"):
        raise TypeError(f"it takes a tensor of {wanted}, and got one of {tensor.dtype}")
    return pack_pointer(tensor)


def _pack_number(number: int | float, size: int, cpp_type: str | None) -> bytes:
    wanted = element_type(cpp_type)
    if wanted and DType.of(wanted).is_floating_point:
        return pack_float(number, wanted)
    if isinstance(number, int) and size <= 8:
        return pack_integer(number, size)
    if cpp_type is None and size in _FLOAT_OF_SIZE:
        return pack_float(number, _FLOAT_OF_SIZE[size])
    raise TypeError(f"it takes {size} bytes, which cannot be made of the Python {type(number).__name__} {number}")


def pack(value: Any, size: int, cpp_type: str | None) -> bytes:
    """For a parameter of a CUDA kernel. Its type is known only if the kernel's name is mangled."""
    is_scalar = is_instance(value, "numpy", "generic")
    wanted = element_type(cpp_type)
    if is_scalar and wanted and value.dtype.name != wanted:
        value, is_scalar = value.item(), False
    if isinstance(value, Tensor):
        packed = _pack_tensor(value, cpp_type)
    elif value is None:
        packed = pack_pointer(None)
    elif is_scalar:
        packed = value.tobytes()
    elif isinstance(value, (int, float)):
        packed = _pack_number(value, size, cpp_type)
    else:
        try:
            packed = bytes(memoryview(value))
        except TypeError:
            raise TypeError(f"it takes a tensor, a number or bytes, and got {type(value).__name__}") from None
    if len(packed) != size:
        raise TypeError(f"it takes {size} bytes, and got {len(packed)}")
    return packed
