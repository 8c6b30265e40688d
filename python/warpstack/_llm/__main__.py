"""Executes launches by shape. Takes a folder and a machine, and as input a JSON object of its traces' launches."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._executor import Gpu, Shape, execute
from . import LAUNCHERS


class ShapeMemory:
    """Names the tensors, by which the program places them in flash and puts inputs into L2."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._kept: list[Any] = []
        self.stored_name = ""

    def stored(self, shape: Sequence[int], dtype: str) -> Any:
        return self._keep(Shape(shape, dtype), self.stored_name)

    def input(self, shape: Sequence[int], dtype: str, stale: bool = False) -> Any:
        return self._keep(Shape(shape, dtype), "stale" if stale else "input")

    def output(self, shape: Sequence[int], dtype: str) -> Any:
        return self._keep(Shape(shape, dtype), "output")

    def table(self, values: Any, stale: bool = False) -> Any:
        return self._keep(values, "stale" if stale else "input")

    def _keep(self, array: Any, name: str) -> Any:
        self._kept.append(self._gpu.tensor(array, name))
        return self._kept[-1]


def record(path: Path, machine: str, launches: list[dict[str, Any]]) -> None:
    # The launches say how many CTAs they have, so all machines of a generation have the same traces.
    with execute(path, machine, threads=1) as gpu:
        memory = ShapeMemory(gpu)
        for launch in launches:
            memory.stored_name = launch["tensor"]
            with gpu.layer(launch["layer"]):
                LAUNCHERS[launch["kernel"]](memory, **launch["arguments"])


if __name__ == "__main__":
    for file, wanted in json.load(sys.stdin).items():
        record(Path(sys.argv[1], file), sys.argv[2], wanted)
