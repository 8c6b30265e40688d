"""Finds the executor's library, and calls its C interface."""

import ctypes
import functools
import os
import platform
from pathlib import Path

from .._installation import find_installed, offer_nvdisasm

LIBRARY = "lib/libwarpstack_runtime.so"
# What the executor is compiled for on x86-64, as Linux spells it.
X86_FEATURES = ("avx2", "fma", "f16c", "bmi1", "bmi2")


class ExecutionError(RuntimeError):
    """The input was refused, a kernel did what it must not, or the trace could not be written."""


def check_processor() -> None:
    """The library would end the process with an illegal instruction, perhaps while it is still being loaded."""
    description = Path("/proc/cpuinfo")
    if platform.machine() != "x86_64" or not description.exists():
        return
    words = set(description.read_text().split())
    if lacking := [feature.upper() for feature in X86_FEATURES if feature not in words]:
        raise ExecutionError(
            f"executing kernels needs a processor with AVX2 and FMA; this one lacks {', '.join(lacking)}"
        )


def _find_library() -> Path:
    program = os.environ.get("WARPSTACK_PROGRAM")
    beside_program = Path(program).resolve().parent.parent / LIBRARY if program else None
    found = beside_program if beside_program and beside_program.is_file() else find_installed(LIBRARY)
    if found is None:
        raise ExecutionError(f"cannot find {LIBRARY}: put warpstack on the PATH, or name it in WARPSTACK_PROGRAM")
    return found


@functools.cache
def _library() -> ctypes.CDLL:
    check_processor()
    offer_nvdisasm()
    try:
        return ctypes.CDLL(str(_find_library()))
    except OSError as error:
        raise ExecutionError(str(error)) from None


def call(name: str, *arguments: object) -> None:
    """Calls `warpstack_gpu_NAME`. Every whole number goes as 64 bits, and every text as a C string."""

    def converted(argument: object) -> object:
        if isinstance(argument, int):
            return ctypes.c_uint64(argument)
        return os.fsencode(argument) if isinstance(argument, str) else argument

    function = getattr(_library(), f"warpstack_gpu_{name}")
    function.restype = ctypes.c_char_p
    if (message := function(*map(converted, arguments))) is not None:
        raise ExecutionError(message.decode(errors="replace"))


def ask(name: str, *arguments: object) -> int:
    """For a function that gives a number through its last parameter."""
    answer = ctypes.c_uint64()
    call(name, *arguments, ctypes.byref(answer))
    return answer.value
