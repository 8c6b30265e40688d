"""Run a PyTorch model with chosen weights in emulated High-Bandwidth Flash.

    import warpstack.live

    with warpstack.live.start("nominal"):
        warpstack.live.place(model, "*.mlp.*.weight")
        model(tokens)
        print(warpstack.live.report()["modeled_ns"])

Under `warpstack live`, `place` is all that a program needs, and an option of the command overrides that of `start`.
"""

import contextlib
import ctypes
import fnmatch
import functools
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from . import _probe
from ._tensors import extent_of, tensors_in, when_freed

__all__ = ["LiveError", "flush", "offload", "place", "remove", "report", "start"]

_READ_ONLY, _WHOLE_ARRAY = 1, 2
# The starts of the ranges that `place` has registered.
_placed: set[int] = set()


class LiveError(RuntimeError):
    """The flash could not be set up, or its emulation has failed."""


class _Options(ctypes.Structure):
    _fields_ = (
        ("profile", ctypes.c_char_p),
        ("overrides", ctypes.c_char_p),
        ("mode", ctypes.c_char_p),
        ("time_scale", ctypes.c_double),
        ("timeout_ns", ctypes.c_uint64),
        ("ring_capacity", ctypes.c_uint32),
        ("allow_unmodeled", ctypes.c_int32),
    )


class _DeviceBytes:
    """Shows PyTorch device memory that it has not allocated."""

    def __init__(self, address: int, size: int) -> None:
        self.__cuda_array_interface__ = {"data": (address, False), "shape": (size,), "typestr": "|u1", "version": 2}


def _call(name: str, *arguments: object) -> None:
    try:
        library = _probe._library()
    except _probe.TraceError as error:
        raise LiveError(str(error)) from None
    if getattr(library, f"warpstack_live_{name}")(*arguments) != 0:
        library.warpstack_live_error.restype = ctypes.c_char_p
        raise LiveError(os.fsdecode(library.warpstack_live_error()))


@contextlib.contextmanager
def start(
    profile: str | os.PathLike[str] = "nominal",
    *,
    overrides: Mapping[str, object] | None = None,
    mode: str = "fast",
    time_scale: float | None = None,
    timeout: float = 10,
    allow_unmodeled: bool = False,
) -> Iterator[None]:
    """Gives the process a flash for the `with` block. The arguments are the options of `warpstack live`.

    Raises:
        LiveError: On entering, for bad options. On leaving, if a launch was refused or nothing was modelled.
    """
    if not ((time_scale is None or time_scale > 0) and 0 < timeout < 1e9):
        raise LiveError("time_scale and timeout must be positive")
    lines = [
        f"{key}={json.dumps(value) if isinstance(value, bool) else value}" for key, value in (overrides or {}).items()
    ]
    texts = (os.fsencode(text) for text in (profile, "\n".join(lines), mode))
    _call("start", ctypes.byref(_Options(*texts, time_scale or 0, max(1, round(timeout * 1e9)), 0, allow_unmodeled)))
    try:
        yield
        flush()
        if error := report()["error"]:
            raise LiveError(error)
    finally:
        _call("stop")


def _chosen(target: Any, patterns: str | Sequence[str]) -> dict[str, Any]:
    """The tensors on the GPU whose names match. Those that are tied have several names."""
    if hasattr(target, "named_parameters"):
        named = dict(target.named_parameters(remove_duplicate=False))
    else:
        named = {name.lstrip("."): tensor for name, tensor in tensors_in(target)}
    chosen = {}
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        more = {
            name: tensor for name, tensor in named.items() if fnmatch.fnmatchcase(name, pattern) and extent_of(tensor)
        }
        if not more:
            raise LiveError(f"no tensor on the GPU has a name like {pattern!r}")
        chosen.update(more)
    return chosen


def _spans(tensors: Mapping[str, Any]) -> list[list[int]]:
    """The start and end of each stretch of memory that the tensors cover. Views of the same memory share one."""
    spans: list[list[int]] = []
    for first, size in sorted(filter(None, map(extent_of, tensors.values()))):
        if spans and first < spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], first + size)
        else:
            spans.append([first, first + size])
    return spans


def place(target: Any, patterns: str | Sequence[str] = "*", *, read_only: bool = False) -> list[str]:
    """Puts tensors in flash in timing mode, all or none, and returns their names.

    Args:
        target: A `torch.nn.Module`, whose parameters are meant, a tensor, or a dictionary or list of tensors.
        patterns: Globs, each of which must match some whole name.
        read_only: Makes a kernel's write to them an error.

    It is their memory that is placed, until PyTorch frees it. A tensor that is moved or copied is no longer in flash.
    """
    tensors = _chosen(target, patterns)
    # A kernel may reach a view through a pointer to the larger tensor that it is part of.
    views = {tensor.data_ptr() for tensor in tensors.values() if tensor.untyped_storage().nbytes() > tensor.nbytes}
    with contextlib.ExitStack() as undo:
        for first, end in _spans(tensors):
            flags = (_READ_ONLY if read_only else 0) | (0 if first in views else _WHOLE_ARRAY)
            _call("register", ctypes.c_void_p(first), ctypes.c_size_t(end - first), flags)
            undo.callback(_call, "unregister", ctypes.c_void_p(first))
        undo.pop_all()
    starts = {first for first, _ in _spans(tensors)}
    _placed.update(starts)
    for tensor in tensors.values():
        if tensor.data_ptr() in starts:
            when_freed(tensor, functools.partial(_forget, tensor.data_ptr()))
    return list(tensors)


def _forget(first: int) -> None:
    """PyTorch keeps the memory for its next tensor, which was not placed."""
    if first in _placed:
        _placed.remove(first)
        # The driver may have taken the memory back, and the range with it.
        with contextlib.suppress(LiveError):
            _call("unregister", ctypes.c_void_p(first))


def remove(target: Any, patterns: str | Sequence[str] = "*") -> None:
    """Undoes a `place` with the same arguments."""
    for first, _ in _spans(_chosen(target, patterns)):
        _call("unregister", ctypes.c_void_p(first))
        _placed.discard(first)


def offload(model: Any, path: str | os.PathLike[str], patterns: str | Sequence[str] = "*") -> list[str]:
    """Moves parameters into a new file, in capacity mode and read-only, and returns their names.

    They may be used only by kernels, and only while the flash exists. Those of one launch must fit in the cache.
    """
    import torch  # type: ignore[import-not-found, unused-ignore]

    tensors = _chosen(model, patterns)
    distinct = list({id(tensor): tensor for tensor in tensors.values()}.values())
    with open(path, "xb") as file:
        try:
            for tensor in distinct:
                file.write(tensor.detach().contiguous().flatten().view(torch.uint8).cpu().numpy())
            file.flush()
        except BaseException:
            os.remove(path)
            raise
    mapped, offset = [], 0
    with contextlib.ExitStack() as undo:
        undo.callback(os.remove, path)
        for tensor in distinct:
            address, size = ctypes.c_void_p(), ctypes.c_size_t(tensor.nbytes)
            _call("map_file", os.fsencode(path), ctypes.c_uint64(offset), size, _READ_ONLY, ctypes.byref(address))
            undo.callback(_call, "unregister", address)
            # PyTorch asks the driver about the pointer, so there must be memory behind it.
            _call("stage", address, size)
            memory = torch.as_tensor(_DeviceBytes(address.value or 0, size.value), device=tensor.device)
            mapped.append(memory.view(tensor.dtype).view(tensor.shape))
            offset += size.value
        undo.pop_all()
    for tensor, replacement in zip(distinct, mapped):
        tensor.data = replacement
    return list(tensors)


def flush() -> None:
    """Waits for all kernels, writes changes to mapped files, and raises what has gone wrong on the GPU."""
    _call("flush")


def report() -> dict[str, Any]:
    """What `warpstack live --json` writes, for this process so far."""
    text = ctypes.c_char_p()
    _call("get_report", ctypes.byref(text))
    return dict(json.loads(text.value or b""))
