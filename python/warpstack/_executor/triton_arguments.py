"""Lays out the arguments of a Triton kernel as its compiler expects them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from . import tensor_maps
from .dtypes import DType
from .owners import is_instance
from .parameters import pack_float, pack_integer, pack_pointer
from .tensors import Tensor, as_tensor, tensor_if_array


def for_triton(value: Any) -> Any:
    """Makes of an argument what Triton can specialise on."""
    if isinstance(value, tuple):
        items = map(for_triton, value)
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    if is_instance(value, "numpy", "generic"):
        return value.item()
    if is_instance(value, "triton.runtime.jit", "TensorWrapper"):
        return dataclasses.replace(as_tensor(value.base), dtype=DType.of(value.dtype))
    return tensor_if_array(value)


class Arguments:
    """`packed` has the bytes of each parameter, and `tensors` what they lead to."""

    def __init__(self, signature: Mapping[Any, Any], values: Sequence[Any], layouts: Sequence[Any] | None) -> None:
        if len(values) != len(signature):
            raise TypeError(f"the kernel takes {len(signature)} arguments with its constants, and got {len(values)}")
        self.packed: list[bytes] = []
        self.tensors: list[Tensor] = []
        self._layouts = iter(layouts or [])
        for (name, kind), value in zip(signature.items(), values):
            try:
                self._add(kind, for_triton(value))
            except (TypeError, OverflowError) as error:
                raise type(error)(f"argument {name}: {error}") from None

    def _add(self, kind: Any, value: Any) -> None:
        if isinstance(kind, tuple):
            for item_kind, item in zip(kind, value, strict=True):
                self._add(item_kind, item)
        elif kind.startswith("tensordesc"):
            self._add_descriptor(value, next(self._layouts, None))
        elif kind.startswith("*"):
            self._add_pointer(value)
        elif kind.startswith(("fp", "bf")):
            self.packed.append(pack_float(value, DType.of(kind).name))
        elif kind != "constexpr":
            self.packed.append(pack_integer(value, max(int(kind[1:]) // 8, 1)))

    def _add_pointer(self, value: Any) -> None:
        if value is not None and not isinstance(value, int):
            value = as_tensor(value)
            self.tensors.append(value)
        self.packed.append(pack_pointer(value))

    def _add_descriptor(self, descriptor: Any, layout: Mapping[str, Any] | None) -> None:
        tensor, shape, strides = as_tensor(for_triton(descriptor.base)), list(descriptor.shape), descriptor.strides
        if layout is None:
            # With no TMA, Triton takes the descriptor apart.
            self._add_pointer(tensor)
            self.packed += [pack_integer(number, 8) for number in (*shape, *strides)]
            self.packed.append(pack_integer(int(descriptor.padding == "nan"), 1))
        else:
            shape[-1] *= 2 if layout.get("fp4_padded") else 1
            self._add_tensor_map(tensor, shape, descriptor, layout)
        self.packed += [pack_integer(size, 4) for size in shape] + [pack_integer(stride, 8) for stride in strides]

    def _add_tensor_map(self, tensor: Tensor, shape: list[int], descriptor: Any, layout: Mapping[str, Any]) -> None:
        if layout.get("is_im2col"):
            raise TypeError("the executor takes no tensor descriptors for im2col copies")
        tensor_map = tensor_maps.encode(
            tensor,
            shape,
            descriptor.strides,
            layout["block_size"],
            swizzle=tensor_maps.SWIZZLES[layout["swizzle"]],
            fills_with_nan=descriptor.padding == "nan",
            rounds_to_tf32=getattr(descriptor, "round_f32_to_tf32", False),
            pads_fp4=bool(layout.get("fp4_padded")),
        )
        self.tensors.append(tensor)
        self.packed.append(bytes(tensor_map))
