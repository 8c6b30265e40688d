"""Runs the commands around a simulation: `inspect`, `correlate`, `report`, `sweep` and those of `flash`."""

import csv
import dataclasses
import json
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ._command import Option, PathLike, Record, SimulationError, flat, json_of, output_of, settings_of
from ._pages import Page, as_files, framed, page_of, table_of
from ._simulating import Result


@dataclasses.dataclass(frozen=True)
class Contents:
    """What a trace holds."""

    kernels: list[Record] = dataclasses.field(repr=False)
    """A flat record for each launch."""
    json: Record = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True)
class Correlation:
    pairs: list[Record] = dataclasses.field(repr=False)
    """A flat record for each kernel, with keys such as `simulated.cycles` and `measured.cycles`."""
    counters: dict[str, Record]
    """The errors of each counter."""
    json: Record = dataclasses.field(repr=False)

    def _repr_html_(self) -> str:
        return framed(page_of([self.json], ["correlation"]))


@dataclasses.dataclass(frozen=True)
class Sweep:
    runs: list[Record] = dataclasses.field(repr=False)
    """The rows of results.csv. An empty cell is `None`."""
    speedups: list[Record] = dataclasses.field(repr=False)
    """The rows of speedups.csv."""
    folder: Path

    def _repr_html_(self) -> str:
        return framed((self.folder / "report.html").read_text(encoding="utf-8"))


@dataclasses.dataclass(frozen=True)
class FlashResult:
    total: Record
    """Its figures, with nested keys joined by a dot."""
    json: Record = dataclasses.field(repr=False)

    def _repr_html_(self) -> str:
        return table_of(self.total)


Source = Result | Correlation | PathLike


def _content(source: Source) -> Record | PathLike:
    return source.json if isinstance(source, (Result, Correlation)) else source


def _numbered(sources: Sequence[Source]) -> list[str]:
    return [f"run {n}" for n in range(1, len(sources) + 1)]


def inspect(trace: PathLike, **options: Option) -> Contents:
    """Lists what a trace holds. `options` are those of `warpstack inspect`, such as `kernel=3` or `code=True`."""
    whole = json_of(["inspect", os.path.abspath(trace)], options)
    return Contents([flat(command) for command in whole["commands"] if command["kind"] == "kernel"], whole)


def correlate(
    *simulated: Result | PathLike,
    measured: PathLike | Sequence[PathLike],
    set: Mapping[str, Any] | None = None,
    **options: Option,
) -> Correlation:
    """Compares traces or results with a real card's counters. `options` are those of `warpstack correlate`."""
    with as_files([_content(one) for one in simulated], _numbered(simulated)) as paths:
        whole = json_of(["correlate", *paths], {"measured": measured, "set": settings_of(set), **options})
    return Correlation([flat(pair) for pair in whole["pairs"]], whole["counters"], whole)


def report(*results: Source, output: PathLike | None = None, **named: Source) -> Page:
    """Draws a run, a comparison of runs or a correlation, and writes the page to `output` if that is given.

    A keyword names a result, as in `report(before=first, after=second)`. A file goes by its own name.
    """
    page = Page(page_of([_content(one) for one in (*results, *named.values())], [*_numbered(results), *named]))
    if output is not None:
        page.save(output)
    return page


def _value(cell: str) -> Any:
    try:
        value = json.loads(cell)
    except ValueError:
        return cell or None
    return value if isinstance(value, (bool, int, float)) else cell


def _records(path: Path) -> list[Record]:
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    # A run's name is a digest, which may look like a number.
    return [{key: cell if key == "run" else _value(cell) for key, cell in row.items()} for row in rows]


def sweep(study: PathLike, output: PathLike | None = None, **options: Option) -> Sweep:
    """Runs a study file. `options` are those of `warpstack sweep`, such as `jobs=4` or `slurm=True`.

    Runs that fail give a warning, and have their cause under `error`.
    """
    folder = Path(output or Path(study).stem + ".sweep").absolute()
    try:
        output_of(["sweep", os.path.abspath(study)], {"output": folder, **options})
    except SimulationError as error:
        if not str(error).endswith("gave no result"):
            raise
        warnings.warn(str(error), stacklevel=2)
    return Sweep(_records(folder / "results.csv"), _records(folder / "speedups.csv"), folder)


def _flash_result(whole: Record) -> FlashResult:
    return FlashResult({key: value for key, value in flat(whole).items() if not key.startswith("profile.")}, whole)


def flash_replay(trace: PathLike, set: Mapping[str, Any] | None = None, **options: Option) -> FlashResult:
    """Replays a trace of flash requests. `options` are those of `warpstack flash replay`, such as `profile`."""
    return _flash_result(json_of(["flash", "replay", os.path.abspath(trace)], {"set": settings_of(set), **options}))


def flash_bench(set: Mapping[str, Any] | None = None, **options: Option) -> FlashResult:
    """Runs synthetic flash requests. `options` are those of `warpstack flash bench`, such as `requests=1000`."""
    return _flash_result(json_of(["flash", "bench"], {"set": settings_of(set), **options}))
