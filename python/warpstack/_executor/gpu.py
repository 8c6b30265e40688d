"""`warpstack.execute`, and the GPU that it gives."""

import contextlib
import importlib.util
import operator
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._command import PathLike, run_command, settings_of
from . import tensor_maps
from .context import Context
from .library import ExecutionError, check_processor
from .modules import Module
from .tensor_maps import TensorMap
from .tensors import Tensor, as_tensor


class Gpu:
    """A GPU whose kernels run on the CPU, until its `execute` block ends."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._layer = ""

    @property
    def name(self) -> str:
        return str(self._context.device["name"])

    @property
    def sms(self) -> int:
        """The number of SMs, from which a persistent kernel takes its grid."""
        return sum(self._context.device["cluster_groups"])

    def load(self, code: PathLike | bytes) -> Module:
        """Loads a cubin, a fatbin, or a program or library that nvcc has built, from its path or its content."""
        if isinstance(code, bytes):
            return Module(self._context, code)
        try:
            return Module(self._context, Path(code).read_bytes())
        except OSError as error:
            raise ExecutionError(f"{os.fspath(code)}: cannot read: {error.strerror}") from None
        except ExecutionError as error:
            raise ExecutionError(f"{os.fspath(code)}: {error}") from None

    def tensor(self, array: Any, name: str | None = None) -> Tensor:
        """The array as this GPU sees it, with `data_ptr()` and `stride()`. Launches take arrays without this call.

        Args:
            array: An array of NumPy or PyTorch, or a `Shape`. It is not copied.
            name: Its name in the trace, for rules that place tensors in a memory tier.
        """
        tensor = as_tensor(array)
        with self._context.held():
            if name and tensor.numel() > 0:
                self._context.call("name_range", name, *tensor.device_extent())
        return tensor

    def tensor_map(self, array: Any, box: Sequence[int], *, swizzle: int = 0, fill_with_nan: bool = False) -> TensorMap:
        """The argument for a CUDA kernel's `CUtensorMap`. The box is in the array's order, and the swizzle in bytes."""
        tensor = self.tensor(array)
        return tensor_maps.encode(
            tensor, tensor.shape, tensor.stride(), box, swizzle=swizzle, fills_with_nan=fill_with_nan
        )

    @contextlib.contextmanager
    def layer(self, name: str) -> Iterator[None]:
        """The kernels inside the `with` block belong to this layer in the trace."""
        outer = self._layer
        self._set_layer(name)
        try:
            yield
        finally:
            self._set_layer(outer)

    def _set_layer(self, name: str) -> None:
        self._context.call("set_layer", name)
        self._layer = name


def _serving_triton(context: Context) -> contextlib.AbstractContextManager[object]:
    """It cannot wait for the program to import Triton, since that may happen inside the block."""
    if importlib.util.find_spec("triton") is None:
        return contextlib.nullcontext()
    try:
        version = importlib.import_module("triton").__version__
        if [int(number) for number in version.split(".")[:2]] < [3, 5]:
            raise ImportError(f"they need Triton 3.5 or later, and this is {version}")
        from .triton_patches import redirect_launches
    except (ImportError, AttributeError) as error:
        # Cubins can still run.
        warnings.warn(f"Triton's kernels cannot be executed: {error}", stacklevel=4)
        return contextlib.nullcontext()
    return redirect_launches(context)


@contextlib.contextmanager
def execute(
    path: PathLike | None = None,
    gpu: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    *,
    kernels: str | Sequence[str] = (),
    sample: bool = False,
    threads: int | None = None,
) -> Iterator[Gpu]:
    """Runs the Triton kernels and cubins that are launched inside the `with` block on the CPU, and records a trace.

    Args:
        path: The trace to write. Without one, the kernels only compute.
        gpu: A built-in machine, or a TOML file. Kernels see its number of SMs and its limits.
        set: Parameters of that machine to change, as for `simulate`.
        kernels: Trace only these, as with `warpstack trace --kernel`. The others still run.
        sample: Record only representatives of repeated launches, as with `warpstack trace --sample`.
        threads: How many of the host's threads a kernel runs on. By default it uses all cores.

    Raises:
        ExecutionError: With the cause. The kernels that have ended are in the trace, also after Ctrl-C.
    """
    if threads is not None and not 1 <= operator.index(threads) <= 1024:
        raise ValueError(f"threads must be from 1 to 1024, and not {threads}")
    check_processor()
    device, _ = run_command(["device-properties"], {"gpu": gpu, "set": settings_of(set)}, ExecutionError)
    file = None if path is None else os.fspath(path).replace("{pid}", str(os.getpid()))
    chosen = [kernels] if isinstance(kernels, str) else kernels
    context = Context(device.decode(), file, chosen, bool(sample), int(threads or 0))
    try:
        with _serving_triton(context):
            yield Gpu(context)
    finally:
        traced, problems = context.close()
    if problems > 0:
        raise ExecutionError(f"{file} is incomplete, for the reasons on standard error; kernels traced: {traced}")
    if file is not None and traced == 0:
        raise ExecutionError(f"no kernel was selected and ran to its end, so {file} has no trace of this run")
