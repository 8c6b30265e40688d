"""Record what a PyTorch model runs on the GPU, layer by layer, and simulate it.

    import warpstack

    with warpstack.trace("run.wst", model=model, layers=["*.self_attn", "*.mlp"]):
        model(tokens)
    table = pandas.DataFrame(warpstack.simulate("run.wst", gpu="h100").kernels)

Import it before the program first uses the GPU: only code that is loaded afterwards can be traced.

With no GPU, Triton kernels and cubins run on the CPU, on NumPy arrays:

    with warpstack.execute("run.wst", gpu="h100"):
        kernel[grid](x, y, n, BLOCK=1024)
"""

from . import _probe
from ._analysing import (
    Contents,
    Correlation,
    FlashResult,
    Sweep,
    correlate,
    flash_bench,
    flash_replay,
    inspect,
    report,
    sweep,
)
from ._command import SimulationError
from ._executor import ExecutionError, Gpu, Shape, Tensor, execute
from ._pages import Page
from ._probe import TraceError
from ._simulating import Result, llm, simulate
from ._tracing import annotate, name_tensor, trace

__all__ = [
    "Contents",
    "Correlation",
    "ExecutionError",
    "FlashResult",
    "Gpu",
    "Page",
    "Result",
    "Shape",
    "SimulationError",
    "Sweep",
    "Tensor",
    "TraceError",
    "annotate",
    "correlate",
    "execute",
    "flash_bench",
    "flash_replay",
    "inspect",
    "llm",
    "name_tensor",
    "report",
    "simulate",
    "sweep",
    "trace",
]

_probe.prepare()
