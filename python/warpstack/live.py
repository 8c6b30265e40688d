"""Run a PyTorch model with chosen weights in emulated High-Bandwidth Flash.

    import warpstack.live

    with warpstack.live.start("nominal"):
        warpstack.live.place(model, "*.mlp.*.weight")
        model(tokens)
        print(warpstack.live.report()["modeled_ns"])

Under `warpstack live`, `place` is all that a program needs, and an option of the command overrides that of `start`.
"""

import bisect
import contextlib
import ctypes
import fnmatch
import functools
import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from . import _probe
from ._tensors import extent_of, tensors_in, when_freed

__all__ = ["LiveError", "flush", "offload", "place", "remove", "report", "reset", "start"]

_READ_ONLY, _WHOLE_ARRAY, _BOUNDED_INDICES = 1, 2, 4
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
    timeout: float | None = None,
    allow_unmodeled: bool = False,
) -> Iterator[None]:
    """Gives the process a flash for the `with` block. The arguments are the options of `warpstack live`.

    Raises:
        LiveError: On entering, for bad options. On leaving, if a launch was refused or nothing was modelled.
    """
    if not ((time_scale is None or time_scale > 0) and (timeout is None or 0 < timeout < 1e9)):
        raise LiveError("time_scale and timeout must be positive")
    lines = [
        f"{key}={json.dumps(value) if isinstance(value, bool) else value}" for key, value in (overrides or {}).items()
    ]
    texts = (os.fsencode(text) for text in (profile, "\n".join(lines), mode))
    timeout_ns = 0 if timeout is None else max(1, round(timeout * 1e9))
    _call("start", ctypes.byref(_Options(*texts, time_scale or 0, timeout_ns, 0, allow_unmodeled)))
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


def _name_ranges(tensors: Mapping[str, Any], starts: Collection[int]) -> None:
    """A range has the first name of a tensor that starts it."""
    for first, name in {tensor.data_ptr(): name for name, tensor in reversed(list(tensors.items()))}.items():
        if first in starts and name:
            _call("name", ctypes.c_void_p(first), name.encode(errors="replace"))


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
            flags = _BOUNDED_INDICES | (_READ_ONLY if read_only else 0) | (0 if first in views else _WHOLE_ARRAY)
            _call("register", ctypes.c_void_p(first), ctypes.c_size_t(end - first), flags)
            undo.callback(_call, "unregister", ctypes.c_void_p(first))
        undo.pop_all()
    starts = {first for first, _ in _spans(tensors)}
    _name_ranges(tensors, starts)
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


def _bytes_at(address: int, size: int, device: Any) -> Any:
    import torch  # type: ignore[import-not-found, unused-ignore]

    return torch.as_tensor(_DeviceBytes(address, size), device=device)


def offload(
    model: Any, path: str | os.PathLike[str], patterns: str | Sequence[str] = "*", *, writable: bool = False
) -> list[str]:
    """Moves tensors into a new file, in capacity mode, and returns their names.

    `model` is any target of `place`. The tensors keep their shapes and strides, and can be used only while the flash
    exists. Unless they are `writable`, a write to them is an error.
    """
    tensors = _chosen(model, patterns)
    device = next(iter(tensors.values())).device
    moved: dict[int, Any] = {}
    with open(path, "xb") as file, contextlib.ExitStack() as undo:
        undo.callback(os.remove, path)
        for first, end in _spans(tensors):
            offset, address = file.tell(), ctypes.c_void_p()
            for piece in _bytes_at(first, end - first, device).split(1 << 28):
                file.write(piece.cpu().numpy())
            file.flush()
            where = (os.fsencode(path), ctypes.c_uint64(offset), ctypes.c_size_t(end - first))
            _call("map_file", *where, 0 if writable else _READ_ONLY, ctypes.byref(address))
            undo.callback(_call, "unregister", address)
            moved[first] = _bytes_at(address.value or 0, end - first, device)
        undo.pop_all()
    firsts = sorted(moved)
    for tensor in {id(tensor): tensor for tensor in tensors.values()}.values():
        address_now, size = extent_of(tensor) or (0, 0)
        first = firsts[bisect.bisect_right(firsts, address_now) - 1]
        elements = moved[first][address_now - first :][:size].view(tensor.dtype)
        tensor.data = elements.as_strided(tensor.shape, tensor.stride())
    _name_ranges(tensors, {memory.data_ptr() for memory in moved.values()})
    return list(tensors)


def flush() -> None:
    """Waits for all kernels, writes changes to mapped files, and raises what has gone wrong on the GPU."""
    _call("flush")


def reset() -> None:
    """Waits for all kernels, and starts the report's counts and times at 0 again. What the caches hold stays."""
    _call("reset_statistics")


def report() -> dict[str, Any]:
    """What `warpstack live --json` writes, for this process so far."""
    text = ctypes.c_char_p()
    _call("get_report", ctypes.byref(text))
    return dict(json.loads(text.value or b""))
