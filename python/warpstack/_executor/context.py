"""The GPU of the `execute` block that is open."""

import contextlib
import ctypes
import dataclasses
import json
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from . import library
from .library import ExecutionError
from .memory import Memory

Dim3 = tuple[int, int, int]


@dataclasses.dataclass
class Launch:
    function: int
    grid: Dim3
    block: Dim3
    parameters: bytes
    cluster: Dim3 | None = None
    shared_bytes: int = 0
    cooperative: bool = False
    dependent: bool = False
    # It asks for the largest carveout of shared memory.
    prefers_shared: bool = False


def _sides(sides: Dim3 | None) -> object:
    return sides and (ctypes.c_uint32 * 3)(*sides)


class Context:
    """Threads may share it, and take turns. A process has one at a time, as it has one driver for Triton."""

    _open: ClassVar["Context | None"] = None

    def __init__(self, device: str, path: str | None, kernels: Sequence[str], sample: bool, threads: int) -> None:
        if Context._open is not None:
            raise ExecutionError("another warpstack.execute block is open")
        self.device: dict[str, Any] = json.loads(device)
        self._lock = threading.RLock()
        self._gpu = library.ask("open", device, path, "\n".join(kernels), sample, threads)
        self.memory = Memory(self._gpu, self._lock)
        Context._open = self

    @staticmethod
    def current() -> "Context":
        if Context._open is None:
            raise ExecutionError("this works only inside `with warpstack.execute(...)`")
        return Context._open

    @contextlib.contextmanager
    def held(self) -> Iterator[int]:
        """Keeps other threads out, and gives the handle for the C interface."""
        with self._lock:
            if Context._open is not self:
                raise ExecutionError("the warpstack.execute block of this GPU has ended")
            yield self._gpu

    def call(self, name: str, *arguments: object) -> None:
        with self.held() as gpu:
            library.call(name, gpu, *arguments)

    def ask(self, name: str, *arguments: object) -> int:
        with self.held() as gpu:
            return library.ask(name, gpu, *arguments)

    def close(self) -> tuple[int, int]:
        """Returns how many kernels were traced, and how many problems were reported on standard error."""
        traced, problems = ctypes.c_uint64(), ctypes.c_uint64()
        with self.held() as gpu:
            Context._open = None
            self.memory.close()
            library.call("close", gpu, ctypes.byref(traced), ctypes.byref(problems))
        return traced.value, problems.value

    def run(self, launch: Launch, arguments: list[tuple[Any, bool]]) -> None:
        """Returns when the kernel has ended. `arguments` are those of `Memory.prepare_launch`."""
        if sys.stdout is not None:
            # What the kernel prints must come after what the program has printed.
            sys.stdout.flush()
        shape = [*map(_sides, (launch.grid, launch.block, launch.cluster)), launch.shared_bytes]
        choices = [launch.cooperative, launch.dependent, launch.prefers_shared]
        with self.held() as gpu:
            owners = self.memory.prepare_launch(arguments)
            try:
                library.call(
                    "launch", gpu, launch.function, *shape, *choices, launch.parameters, len(launch.parameters)
                )
                # Python handles signals, such as that of Ctrl-C, only between calls.
                while not library.ask("wait", gpu):
                    pass
            finally:
                library.call("interrupt", gpu)
                owners.clear()
