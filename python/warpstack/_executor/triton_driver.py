"""A driver for Triton that compiles for the chosen GPU, and gives each launch to the executor."""

import dataclasses
import math
from typing import Any, NoReturn

from triton.backends.compiler import GPUTarget

from . import functions
from .context import Context, Dim3
from .functions import Function, dim3
from .library import ExecutionError
from .parameters import pack_pointer
from .triton_arguments import Arguments

WARP_SIZE = 32
# On a card, Triton asks for the largest carveout if a kernel needs more than this.
_PORTABLE_SHARED_BYTES = 48 * 1024


@dataclasses.dataclass(frozen=True)
class _Device:
    """Triton keeps compiled kernels and limits by device. With this key, it keeps them apart from a real GPU's."""

    architecture: int
    shared_bytes: int


class _Code:
    """Triton keeps a kernel for longer than an `execute` block lasts, so each block loads it again."""

    def __init__(self, name: str, cubin: bytes) -> None:
        self._name = name
        self._cubin = cubin
        self._loaded: Function | None = None

    def function(self) -> Function:
        context = Context.current()
        if self._loaded is None or self._loaded.context is not context:
            self._loaded = next(one for one in functions.load(context, self._cubin)[1] if one.name == self._name)
        return self._loaded


class _Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._signature = source.signature
        self._metadata = metadata
        # Before Triton 3.6, the CTAs of a program could lie along any axes.
        self._cluster = dim3("cluster", getattr(metadata, "cluster_dims", metadata.num_ctas))

    def __call__(self, x: int, y: int, z: int, _stream: int, code: _Code, _packed: Any, *rest: Any) -> None:
        description, on_entry, on_exit, *values = rest
        if on_entry is not None:
            on_entry(description)
        if x * y * z != 0:
            grid = dim3("grid", [programs * ctas for programs, ctas in zip((x, y, z), self._cluster)])
            self._launch(code.function(), grid, values)
        if on_exit is not None:
            on_exit(description)

    def _launch(self, function: Function, grid: Dim3, values: list[Any]) -> None:
        metadata, context = self._metadata, function.context
        arguments = Arguments(self._signature, values, getattr(metadata, "tensordesc_meta", None))
        # Memory for the kernel's own use comes from here, since a program's allocator would ask PyTorch for a GPU.
        sizes = [metadata.global_scratch_size, metadata.profile_scratch_size]
        scratch = [context.ask("allocate", size * math.prod(grid)) if size else 0 for size in sizes]
        try:
            function.launch(
                [*arguments.packed, *map(pack_pointer, scratch)],
                arguments.tensors,
                grid,
                (WARP_SIZE * metadata.num_warps, 1, 1),
                cluster=self._cluster if metadata.num_ctas > 1 else None,
                shared_bytes=metadata.shared,
                cooperative=metadata.launch_cooperative_grid,
                dependent=metadata.launch_pdl,
                prefers_shared=metadata.shared > _PORTABLE_SHARED_BYTES,
            )
        finally:
            for address in filter(None, scratch):
                context.call("release", address)


class _Utilities:
    def __init__(self, device: dict[str, Any]) -> None:
        self._device = device

    def get_device_properties(self, _device: object = None) -> dict[str, int]:
        device, sm = self._device, self._device["sm"]
        return {
            "max_shared_mem": sm["shared_bytes"] - sm["reserved_shared_bytes"],
            "max_num_regs": sm["registers"],
            "multiprocessor_count": sum(device["cluster_groups"]),
            "warpSize": WARP_SIZE,
            "sm_clock_rate": 1000 * device["sm_megahertz"],
            "mem_clock_rate": 1000 * device["memory_megahertz"],
            "mem_bus_width": device["memory_bus_bits"],
        }

    def load_binary(self, name: str, cubin: bytes, _shared: int, _device: object) -> tuple[_Code, _Code, int, int, int]:
        """Returns the module, the kernel, its registers, its words of stack, and the most threads that a CTA can have."""
        code, sm = _Code(name, cubin), self._device["sm"]
        function = code.function()
        steps = max(-(-WARP_SIZE * function.registers // sm["register_step"]), 1)
        warps = sm["registers"] // sm["sub_cores"] // (steps * sm["register_step"]) * sm["sub_cores"]
        return code, code, function.registers, function.stack_bytes // 4, min(WARP_SIZE * warps, 1024)

    def set_printf_fifo_size(self, _size: int) -> None:
        """The executor has room for all that a kernel prints."""


class Driver:
    """It has the methods of Triton's CUDA driver that launches and programs use."""

    launcher_cls = _Launcher

    def __init__(self, context: Context) -> None:
        self.utils = _Utilities(context.device)
        self._device = _Device(context.device["architecture"], self.utils.get_device_properties()["max_shared_mem"])

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self._device.architecture, WARP_SIZE)

    def get_current_device(self) -> _Device:
        return self._device

    def get_device_capability(self, _device: object = None) -> tuple[int, int]:
        return divmod(self._device.architecture, 10)

    def get_current_stream(self, _device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_interface(self) -> NoReturn:
        raise ExecutionError("nothing can be timed inside warpstack.execute; give the trace to warpstack.simulate")

    get_benchmarker = get_device_interface
