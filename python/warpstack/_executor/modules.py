"""The kernels and variables of a file that nvcc has compiled."""

import ctypes
import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

from . import functions, parameters, signatures
from .context import Context
from .functions import Function, dim3
from .owners import is_instance
from .tensor_maps import TensorMap
from .tensors import Tensor, tensor_if_array

Sides = int | Iterable[int]


@dataclasses.dataclass(frozen=True, repr=False)
class Kernel:
    """`kernel[grid, block](arguments)` launches it, and returns when it has ended.

    A third item in the brackets is the dynamic shared memory in bytes. The call also takes the keywords `cluster`,
    `cooperative` and `dependent`.
    """

    _function: Function

    def __getitem__(self, shape: tuple[Sides, Sides] | tuple[Sides, Sides, int]) -> Callable[..., None]:
        if not isinstance(shape, tuple) or len(shape) not in (2, 3):
            raise TypeError("launch a kernel as kernel[grid, block](...) or kernel[grid, block, shared_bytes](...)")
        grid, block = dim3("grid", shape[0]), dim3("block", shape[1])
        shared_bytes = dim3("shared memory size", [shape[2]])[0] if len(shape) == 3 else 0

        def launch(
            *values: Any, cluster: Sides | None = None, cooperative: bool = False, dependent: bool = False
        ) -> None:
            packed, tensors = self._pack(values)
            how = {"shared_bytes": shared_bytes, "cooperative": bool(cooperative), "dependent": bool(dependent)}
            sides = None if cluster is None else dim3("cluster", cluster)
            self._function.launch(packed, tensors, grid, block, cluster=sides, **how)

        return launch

    def __call__(self, *_: Any, **__: Any) -> None:
        raise TypeError("a launch needs a grid and a block: kernel[grid, block](...)")

    def __repr__(self) -> str:
        return f"<kernel {self._function.signature}>"

    def _pack(self, values: tuple[Any, ...]) -> tuple[list[bytes], list[Tensor]]:
        function = self._function
        if len(values) != len(function.sizes):
            raise TypeError(f"{function.signature} takes {len(function.sizes)} arguments, and got {len(values)}")
        types = signatures.parameter_types(function.signature, len(values))
        packed, tensors = [], []
        for number, (given, size, cpp_type) in enumerate(zip(values, function.sizes, types), 1):
            try:
                value = tensor_if_array(given)
                if isinstance(value, (Tensor, TensorMap)):
                    tensors.append(value if isinstance(value, Tensor) else value.tensor)
                # An address from another block's GPU would mean something else here.
                with function.context.held():
                    packed.append(
                        parameters.pack(bytes(value) if isinstance(value, TensorMap) else value, size, cpp_type)
                    )
            except (TypeError, OverflowError) as error:
                raise type(error)(f"argument {number} of {function.signature}: {error}") from None
        return packed, tensors


class Module:
    """`module.name` or `module["name"]` is a kernel, by its name in the source or by its mangled name."""

    def __init__(self, context: Context, code: bytes) -> None:
        self._context = context
        self._file, self._functions = functions.load(context, code)

    def __getitem__(self, name: str) -> Kernel:
        found = [one for one in self._functions if name in (one.name, one.signature)]
        found = found or [one for one in self._functions if name in signatures.names_in(one.signature)]
        choices = dict.fromkeys(one.signature for one in found or self._functions)
        if not found or len(choices) > 1:
            problem = "several kernels are" if found else "no kernel is"
            raise KeyError(f"{problem} called {name}; choose from: {'; '.join(choices)}")
        return Kernel(found[0])

    def __getattr__(self, name: str) -> Kernel:
        if name in ("_context", "_file", "_functions"):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __repr__(self) -> str:
        return f"<module with {'; '.join(one.signature for one in self._functions)}>"

    def read_variable(self, name: str) -> bytes:
        """The content of a `__device__` or `__constant__` variable."""
        with self._context.held():
            return ctypes.string_at(*self._find_variable(name))

    def write_variable(self, name: str, value: Any) -> None:
        """Fills such a variable from an array, a NumPy scalar or bytes of exactly its size."""
        is_numpy = is_instance(value, "numpy", "ndarray") or is_instance(value, "numpy", "generic")
        content = value.tobytes() if is_numpy else bytes(memoryview(value))
        with self._context.held():
            place, size = self._find_variable(name)
            if len(content) != size:
                raise TypeError(f"{name} takes {size} bytes, and got {len(content)}")
            ctypes.memmove(place, content, size)

    def _find_variable(self, name: str) -> tuple[int, int]:
        place = ctypes.c_uint64()
        size = self._context.ask("find_variable", self._file, name, ctypes.byref(place))
        return place.value, size
