"""Runs `warpstack sim` and `warpstack llm`, and gives their results as flat records."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from ._command import Option, PathLike, Record, flat, json_of, settings_of
from ._pages import framed, page_of, table_of


@dataclasses.dataclass(frozen=True)
class Result:
    """Nested keys are joined with a dot, as in the CSV, so that `pandas.DataFrame(result.kernels)` is a tidy table."""

    kernels: list[Record] = dataclasses.field(repr=False)
    layers: list[Record] = dataclasses.field(repr=False)
    total: Record
    """The figures of the whole run, with those of `sample`, `tokens`, `flash` and `node` under these prefixes."""
    json: Record = dataclasses.field(repr=False)
    """The whole result, as `--json` writes it."""

    @property
    def findings(self) -> list[Record]:
        """Why the run is slow and what would help, with the largest `gain` first."""
        return list(self.json.get("findings", []))

    def _repr_html_(self) -> str:
        return framed(page_of([self.json], ["run"])) if "total" in self.json else table_of(self.total)


def simulate(
    trace: PathLike,
    gpu: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    **options: Option,
) -> Result:
    """Replays a trace on a model of a GPU. It needs no GPU, and calls from several threads run at once.

    Args:
        trace: A `.wst` file, or an Accel-Sim trace.
        gpu: A built-in machine, or a TOML file. By default it is the machine of the card that the trace was recorded on.
        set: Parameters to change, such as `{"dram.clock": 3200}`.
        options: Any other options of `warpstack sim`, such as `sample=True`, `flash="nominal"`, `kernel=[1, "gemm"]`
            or `plugin="my_policy.cpp"`. What a plug-in prints is printed once the run has ended.

    Raises:
        SimulationError: With the cause. What the command line would warn of becomes a Python warning.
    """
    whole = json_of(["sim", os.path.abspath(trace)], {"gpu": gpu, "set": settings_of(set), **options})
    extras = flat({key: whole[key] for key in ("sample", "tokens", "flash", "node") if key in whole})
    total = flat(whole["total"]) | {key: value for key, value in extras.items() if ".profile." not in key}
    return Result([flat(one) for one in whole["kernels"]], [flat(one) for one in whole["layers"]], total, whole)


def llm(
    model: PathLike,
    gpu: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    **options: Option,
) -> Result:
    """Simulates a step of a language model. It needs Triton and NumPy, but no GPU.

    Args:
        model: A built-in model such as `"llama3-70b"`, or Hugging Face's config.json.
        gpu: A built-in machine, or a TOML file.
        set: Parameters to change, such as `{"dram.stacks": 2}`.
        options: Any other options of `warpstack llm`, such as `batch="max"`, `context=8192` or `flash="ocp-grade2"`.

    Returns:
        A result whose `total` has `step_ns`, `tokens_per_s` and the other figures, and that has no `layers`.

    Raises:
        SimulationError: With the cause, also if the model does not fit.
    """
    whole = json_of(["llm", os.fspath(model)], {"gpu": gpu, "set": settings_of(set), **options})
    return Result(whole["kernels"], [], flat(whole), whole)
