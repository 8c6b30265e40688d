"""Records tensors as named ranges of device memory."""

import functools
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import _probe


def tensors_in(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """The tensors in nested lists and dictionaries, each with its path after `name`."""
    if hasattr(value, "data_ptr"):
        # A DTensor has no memory of its own.
        yield name, getattr(value, "_local_tensor", value)
    elif isinstance(value, (Mapping, list, tuple)):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from tensors_in(item, f"{name}.{key}")


def is_compiling() -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and bool(torch.compiler.is_compiling())


def modules_of(model: Any, prefix: str = "", **options: bool) -> Iterator[tuple[str, Any]]:
    """By the names that they would have without `torch.compile`, whose wrappers are left out."""
    for name, module in model.named_modules(**options):
        if "_orig_mod" not in getattr(module, "_modules", ()):
            yield ".".join(part for part in (prefix, *name.split(".")) if part not in ("", "_orig_mod")), module


def tensors_of_modules(model: Any, prefix: str = "", **options: bool) -> Iterator[tuple[str, str, Any]]:
    """The name of a module, and the name and value of each of its own parameters and buffers, and of its cache."""
    for module_name, module in modules_of(model, prefix, **options):
        # vLLM keeps each layer's cache in the layer.
        cache = ("kv_cache", getattr(module, "kv_cache", None))
        for name, value in (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False), cache):
            yield module_name, name, value


def extent_of(tensor: Any) -> tuple[int, int] | None:
    """The address of a tensor on the GPU, and the bytes from its first element to the end of its last."""
    if not tensor.is_cuda or tensor.is_sparse or tensor.numel() == 0:
        return None
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return tensor.data_ptr(), (last + 1) * tensor.element_size()


def when_freed(tensor: Any, action: Callable[[], None]) -> Callable[[], object]:
    """Calls `action` as PyTorch takes back the tensor's memory, which its views share, or else as the result is called."""
    finalizer = weakref.finalize(tensor.untyped_storage(), action)
    finalizer.atexit = False
    return finalizer


class TensorNames:
    """Names a tensor in the trace whenever it is new or has moved, and takes the name back when it is freed."""

    def __init__(self) -> None:
        self._extents: dict[str, tuple[int, int]] = {}

    def add(self, name: str, value: Any) -> None:
        for path, tensor in tensors_in(value, name):
            extent = extent_of(tensor)
            if extent is not None and self._extents.get(path) != extent:
                self._extents[path] = extent
                _probe.name_range(path, *extent)
                when_freed(tensor, functools.partial(self._release, path, extent))

    def _release(self, path: str, extent: tuple[int, int]) -> None:
        if self._extents.get(path) == extent:
            del self._extents[path]
        _probe.release_range(path, *extent)

    def add_model(self, model: Any, prefix: str = "") -> None:
        """A tensor that modules share has the first of its names."""
        seen = set()
        for module, name, value in tensors_of_modules(model, prefix):
            if id(value) not in seen:
                seen.add(id(value))
                self.add(f"{module}.{name}".lstrip("."), value)
