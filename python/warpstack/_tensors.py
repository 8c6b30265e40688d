"""Records tensors as named ranges of device memory."""

import functools
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import _probe


def tensors_in(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """The tensors in nested lists and dictionaries, each with its path after `name`."""
    if hasattr(value, "data_ptr"):
        yield name, value
    elif isinstance(value, (Mapping, list, tuple)):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from tensors_in(item, f"{name}.{key}")


def extent_of(tensor: Any) -> tuple[int, int] | None:
    """The address of a tensor on the GPU, and the bytes from its first element to the end of its last."""
    if not tensor.is_cuda or tensor.is_sparse or tensor.numel() == 0:
        return None
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return tensor.data_ptr(), (last + 1) * tensor.element_size()


def when_freed(tensor: Any, action: Callable[[], None]) -> None:
    """Calls `action` as PyTorch takes back the tensor's memory, which its views share."""
    weakref.finalize(tensor.untyped_storage(), action).atexit = False


class TensorNames:
    """Names a tensor in the trace whenever it is new or has moved, and takes the name back when it is freed."""

    def __init__(self) -> None:
        self._extents: dict[str, tuple[int, int]] = {}

    def add(self, name: str, value: Any) -> None:
        for path, tensor in tensors_in(value, name):
            # A DTensor has no memory of its own.
            tensor = getattr(tensor, "_local_tensor", tensor)
            extent = extent_of(tensor)
            if extent is not None and self._extents.get(path) != extent:
                self._extents[path] = extent
                _probe.name_range(path, *extent)
                when_freed(tensor, functools.partial(self._release, path, extent))

    def _release(self, path: str, extent: tuple[int, int]) -> None:
        if self._extents.get(path) == extent:
            del self._extents[path]
        _probe.release_range(path, *extent)

    def add_model(self, model: Any) -> None:
        for name, tensor in (*model.named_parameters(), *model.named_buffers()):
            self.add(name, tensor)
        # vLLM keeps each layer's cache in the layer.
        for name, module in model.named_modules():
            self.add(f"{name}.kv_cache".lstrip("."), getattr(module, "kv_cache", None))
