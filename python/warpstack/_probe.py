"""Finds the probe library, has the driver load it, and calls its C interface."""

import contextlib
import ctypes
import enum
import functools
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ._installation import find_installed, offer_nvdisasm
from ._profiler import yield_to_profiler

LIBRARY = "libwarpstack_probe.so"
CUDA_ERROR_NOT_INITIALIZED = 3


class TraceError(RuntimeError):
    """A trace could not be recorded, or lacks some of its kernels."""


class Phase(enum.IntEnum):
    """The values are those of the trace format."""

    UNKNOWN = 0
    FORWARD = 1
    BACKWARD = 2
    OPTIMIZER = 3


class Collective(ctypes.Structure):
    """As `ReportedCollective` in src/tracer/cuda/collectives.cpp."""

    _fields_ = (
        ("type", ctypes.c_char_p),
        ("ranks", ctypes.POINTER(ctypes.c_uint32)),
        *((name, ctypes.c_uint64) for name in ("group", "communicator", "stream", "source", "destination", "bytes")),
        *((name, ctypes.c_uint32) for name in ("kind", "size", "member", "root", "device", "sends")),
    )


def find_library() -> Path | None:
    if chosen := os.environ.get("WARPSTACK_PROBE"):
        return Path(chosen).absolute()
    injected = Path(os.environ.get("CUDA_INJECTION64_PATH", ""))
    return injected if injected.name == LIBRARY and injected.is_file() else find_installed(f"lib/{LIBRARY}")


def _driver_has_started() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuCtxGetCurrent(ctypes.byref(ctypes.c_void_p())) != CUDA_ERROR_NOT_INITIALIZED)


def _claim_probe() -> None:
    """Other programs that we start inherit the injection, and the probe stays out of those."""
    os.environ["WARPSTACK_PROBE_PROCESS"] = str(os.getpid())


def prepare() -> None:
    """Arranges for the probe to see all GPU code that this process loads from now on.

    It reports nothing, since the program may never ask for a trace. If it does, `start` meets the same obstacle.
    """
    library = find_library()
    if library is None or not library.is_file() or _other_profiler():
        return
    os.environ["CUDA_INJECTION64_PATH"] = str(library)
    os.environ.setdefault("NVTX_INJECTION64_PATH", str(library))
    _claim_probe()
    os.register_at_fork(after_in_child=_claim_probe)
    yield_to_profiler(lambda: _library().warpstack_yield())
    folders = [str(found.parent) for folder in sys.path for found in Path(folder).glob("nvidia/*/lib/libcupti.so.*")]
    os.environ.setdefault("WARPSTACK_CUDA_LIBRARIES", os.pathsep.join(folders))
    offer_nvdisasm()
    if _driver_has_started():
        _library().warpstack_attach()


def _other_profiler() -> str | None:
    injected = os.environ.get("CUDA_INJECTION64_PATH")
    return injected if injected and Path(injected).name != LIBRARY else None


@functools.cache
def _library() -> ctypes.CDLL:
    path = find_library()
    if path is None:
        raise TraceError(f"cannot find {LIBRARY}: put warpstack on the PATH, or name the library in WARPSTACK_PROBE")
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise TraceError(str(error)) from None


def _call(name: str, *arguments: object) -> None:
    function = getattr(_library(), name)
    function.restype = ctypes.c_char_p
    if (message := function(*arguments)) is not None:
        raise TraceError(os.fsdecode(message))


def start(path: str, kernels: Iterable[str], ranges: Iterable[str], sample: bool) -> None:
    if profiler := _other_profiler():
        raise TraceError(f"another profiler is attached: CUDA_INJECTION64_PATH is {profiler}")
    choices = [os.fsencode("\n".join(lines)) for lines in (kernels, ranges)]
    _call("warpstack_start", os.fsencode(path), *choices, int(sample))


def stop() -> tuple[int, int]:
    """Returns how many kernels were traced, and how many problems were reported on standard error."""
    traced, problems = ctypes.c_uint64(), ctypes.c_uint64()
    _call("warpstack_stop", ctypes.byref(traced), ctypes.byref(problems))
    return traced.value, problems.value


def pause(paused: bool) -> None:
    _call("warpstack_pause", int(paused))


def set_layer(layer: str, phase: Phase) -> None:
    _call("warpstack_set_layer", os.fsencode(layer), int(phase))


def name_range(name: str, address: int, size: int) -> None:
    _call("warpstack_name_range", os.fsencode(name), ctypes.c_uint64(address), ctypes.c_uint64(size))


def release_range(name: str, address: int, size: int) -> None:
    _call("warpstack_release_range", os.fsencode(name), ctypes.c_uint64(address), ctypes.c_uint64(size))


def set_owner(layer: str, address: int, size: int) -> None:
    """A size of 0 says that the tensor there has no owner any more."""
    _call("warpstack_set_owner", os.fsencode(layer), ctypes.c_uint64(address), ctypes.c_uint64(size))


def hold_back(on: bool) -> None:
    """Ranges that are named while it is on come before the kernels that run meanwhile."""
    _call("warpstack_hold_back", int(on))


def is_attached() -> bool:
    return bool(_library().warpstack_is_attached())


def set_rank(rank: int, size: int) -> None:
    _call("warpstack_set_rank", rank, size)


def add_collectives(collectives: Iterable[Collective]) -> None:
    """They start together, as in a group of NCCL's."""
    with _switched_on("warpstack_batch_collectives"):
        for collective in collectives:
            _call("warpstack_add_collective", ctypes.byref(collective))


def standing_in() -> contextlib.AbstractContextManager[None]:
    """What this thread gives the GPU meanwhile only imitates a collective, and is not recorded."""
    return _switched_on("warpstack_stand_in")


@contextlib.contextmanager
def _switched_on(name: str) -> Iterator[None]:
    _call(name, 1)
    try:
        yield
    finally:
        _call(name, 0)
