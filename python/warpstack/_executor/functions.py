"""Loads machine code, and launches its kernels with parameters that are already bytes."""

import ctypes
import dataclasses
import operator
import os
from collections.abc import Iterable, Sequence
from typing import Any

from .context import Context, Dim3, Launch
from .tensors import Tensor


class _Facts(ctypes.Structure):
    """`KernelFacts` in python_interface.cpp."""

    _fields_ = (
        ("function", ctypes.c_void_p),
        ("name", ctypes.c_char_p),
        ("signature", ctypes.c_char_p),
        ("parameters", ctypes.POINTER(ctypes.c_uint32 * 2)),
        ("parameter_count", ctypes.c_uint64),
        ("registers", ctypes.c_uint64),
        ("stack_bytes", ctypes.c_uint64),
    )


def dim3(what: str, sides: int | Iterable[int]) -> Dim3:
    given = [*map(operator.index, sides if isinstance(sides, Iterable) else [sides])]
    if not 1 <= len(given) <= 3 or not all(0 <= side < 1 << 32 for side in given):
        raise ValueError(f"no GPU takes a {what} of {sides}")
    x, y, z = [*given, 1, 1][:3]
    return x, y, z


@dataclasses.dataclass(frozen=True)
class Function:
    context: Context
    handle: int
    name: str
    signature: str
    """The demangled name."""
    offsets: list[int]
    sizes: list[int]
    registers: int
    stack_bytes: int

    def launch(
        self, parameters: Sequence[bytes], tensors: Iterable[Tensor], grid: Dim3, block: Dim3, **how: Any
    ) -> None:
        """`tensors` are those that the parameters lead to, and `how` is the rest of a `Launch`."""
        if (sizes := [len(parameter) for parameter in parameters]) != self.sizes:
            raise TypeError(f"{self.name} takes arguments of {self.sizes} bytes, and got {sizes}")
        packed = b""
        for offset, parameter in zip(self.offsets, parameters):
            packed = packed.ljust(offset, b"\0") + parameter
        arguments = [(tensor.owner, tensor.writable) for tensor in tensors]
        self.context.run(Launch(self.handle, grid, block, packed, **how), arguments)


def load(context: Context, code: bytes) -> tuple[int, list[Function]]:
    """Returns the handle of the file, and its kernels."""
    file = context.ask("load", code, len(code))
    functions, facts = [], _Facts()
    for number in range(context.ask("count_kernels", file)):
        context.call("describe_kernel", file, number, ctypes.byref(facts))
        places = facts.parameters[: facts.parameter_count] if facts.parameter_count else []
        names = os.fsdecode(facts.name), os.fsdecode(facts.signature)
        offsets, sizes = [offset for offset, _ in places], [size for _, size in places]
        functions.append(Function(context, facts.function, *names, offsets, sizes, facts.registers, facts.stack_bytes))
    return file, functions
