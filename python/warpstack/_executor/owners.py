"""Finds the object that owns an array's memory. All views of that memory are one allocation on the GPU."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple


class Extent(NamedTuple):
    """Bytes of the host. They start at 0 if the owner has only a size."""

    first: int
    size: int

    def holds(self, other: "Extent") -> bool:
        return self.first != 0 and self.first <= other.first and other.first + other.size <= self.first + self.size


@dataclasses.dataclass(eq=False)
class NoValues:
    """The owner of a `Shape`. It answers as the storage of PyTorch's meta tensors does."""

    size: int

    def data_ptr(self) -> int:
        return 0

    def nbytes(self) -> int:
        return self.size


def is_instance(value: object, module: str, name: str) -> bool:
    """Imports nothing: a program that has such an object has imported its module."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def span(first: int, shape: Sequence[int], byte_strides: Sequence[int], itemsize: int) -> Extent:
    """From a view's lowest byte to its highest. Strides may be negative."""
    if 0 in shape:
        return Extent(first, 0)
    reaches = [(size - 1) * stride for size, stride in zip(shape, byte_strides)]
    return Extent(first + sum(min(reach, 0) for reach in reaches), sum(map(abs, reaches)) + itemsize)


def can_move(owner: Any) -> bool:
    """NumPy refuses to resize an array that has a weak reference, but PyTorch does resize a storage."""
    return not is_instance(owner, "numpy", "ndarray")


def extent_of(owner: Any) -> Extent:
    if is_instance(owner, "numpy", "ndarray"):
        return span(owner.ctypes.data, owner.shape, owner.strides, owner.itemsize)
    return Extent(0 if str(getattr(owner, "device", "")) == "meta" else owner.data_ptr(), owner.nbytes())


def owner_of_array(array: Any) -> Any:
    """The outermost array, or PyTorch's storage, that a NumPy array is a view of."""
    owner = link = array
    while link is not None:
        if is_instance(link, "torch", "Tensor"):
            return link.untyped_storage()
        if is_instance(link, "numpy", "ndarray"):
            owner = link
        link = link.obj if isinstance(link, memoryview) else getattr(link, "base", None)
    if owner.dtype.hasobject:
        raise TypeError("a kernel cannot work on an array that holds Python objects")
    return owner
