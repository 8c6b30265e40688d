"""What a kernel's pointer leads to: a view of an array's memory, or of memory that has only a size."""

import dataclasses
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from .context import Context
from .dtypes import DType
from .owners import Extent, NoValues, extent_of, is_instance, owner_of_array, span


def _dense_strides(shape: Sequence[int], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Tensor:
    """An array as the GPU sees it. It has the methods of PyTorch's tensors that launches commonly use."""

    owner: Any
    offset: int
    """In bytes, from the start of the owner's memory to the first element."""
    shape: tuple[int, ...]
    byte_strides: tuple[int, ...]
    dtype: DType
    writable: bool = True

    def data_ptr(self) -> int:
        """Its address on the GPU of the `execute` block that is open. That of an empty tensor is 0."""
        return Context.current().memory.place(self.owner, self.writable) + self.offset if self.numel() else 0

    def stride(self, axis: int | None = None) -> Any:
        """In elements, for one axis or for all."""
        if any(stride % self.dtype.itemsize for stride in self.byte_strides):
            raise ValueError(f"strides of {self.byte_strides} bytes are not whole elements of {self.dtype}")
        strides = tuple(stride // self.dtype.itemsize for stride in self.byte_strides)
        return strides if axis is None else strides[axis]

    def numel(self) -> int:
        return math.prod(self.shape)

    def element_size(self) -> int:
        return self.dtype.itemsize

    def is_contiguous(self) -> bool:
        dense = _dense_strides(self.shape, self.dtype.itemsize)
        return all(size == 1 or own == usual for size, own, usual in zip(self.shape, self.byte_strides, dense))

    def device_extent(self) -> Extent:
        return span(self.data_ptr(), self.shape, self.byte_strides, self.dtype.itemsize)

    def _view(self, shape: Iterable[int], byte_strides: Iterable[int], offset: int = 0) -> "Tensor":
        return Tensor(self.owner, self.offset + offset, tuple(shape), tuple(byte_strides), self.dtype, self.writable)

    @property
    def T(self) -> "Tensor":
        return self._view(reversed(self.shape), reversed(self.byte_strides))

    def __getitem__(self, index: int | slice | tuple[int | slice, ...]) -> "Tensor":
        parts = index if isinstance(index, tuple) else (index,)
        if len(parts) > len(self.shape):
            raise IndexError(f"{len(parts)} indices are too many for {self}")
        offset, shape, strides = 0, [], []
        for part, size, stride in zip(parts, self.shape, self.byte_strides):
            chosen = range(size)[part]
            if isinstance(chosen, range):
                shape.append(len(chosen))
                strides.append(stride * chosen.step)
            offset += stride * (chosen.start if isinstance(chosen, range) else chosen)
        return self._view([*shape, *self.shape[len(parts) :]], [*strides, *self.byte_strides[len(parts) :]], offset)

    def __repr__(self) -> str:
        return f"{'Shape' if extent_of(self.owner).first == 0 else 'Tensor'}({self.shape}, '{self.dtype}')"


class Shape(Tensor):
    """A tensor that has a size and a type, but no values. It takes no memory, and nothing is computed from it.

    Args:
        shape: The size of each axis, in row-major order. Slices and `.T` give views of the same tensor.
        dtype: A name such as "float16", or a type of NumPy, PyTorch or Triton.
    """

    def __init__(self, shape: int | Iterable[int], dtype: Any) -> None:
        sizes = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
        if min(sizes, default=0) < 0:
            raise ValueError(f"a shape cannot have a negative size, as in {sizes}")
        kind = DType.of(dtype)
        owner = NoValues(math.prod(sizes) * kind.itemsize)
        super().__init__(owner, 0, sizes, _dense_strides(sizes, kind.itemsize), kind)


def _from_numpy(array: Any) -> Tensor:
    dtype, owner = DType.of(array.dtype), owner_of_array(array)
    offset = array.ctypes.data - extent_of(owner).first
    return Tensor(owner, offset, array.shape, array.strides, dtype, array.flags.writeable)


def _from_torch(tensor: Any) -> Tensor:
    if tensor.device.type not in ("cpu", "meta"):
        raise TypeError(f"a tensor is on the device '{tensor.device}', and the executor takes those on 'cpu' or 'meta'")
    size = tensor.element_size()
    strides = tuple(size * stride for stride in tensor.stride())
    offset = size * tensor.storage_offset()
    return Tensor(tensor.untyped_storage(), offset, tuple(tensor.shape), strides, DType.of(tensor.dtype))


def tensor_if_array(value: Any) -> Any:
    """Makes a `Tensor` of an array of NumPy or PyTorch, with no copy. Anything else comes back as it is."""
    if is_instance(value, "numpy", "ndarray"):
        return _from_numpy(value)
    return _from_torch(value) if is_instance(value, "torch", "Tensor") else value


def as_tensor(value: Any) -> Tensor:
    if isinstance(tensor := tensor_if_array(value), Tensor):
        return tensor
    raise TypeError(f"expected an array of NumPy or PyTorch, or a warpstack.Shape, and got {type(value).__name__}")
