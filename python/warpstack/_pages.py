"""Draws results as web pages, which a notebook can show."""

import dataclasses
import html
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ._command import PathLike, Record, output_of


@dataclasses.dataclass(frozen=True)
class Page:
    """One HTML file that works offline."""

    html: str = dataclasses.field(repr=False)

    def save(self, path: PathLike) -> None:
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        return framed(self.html)


def framed(page: str) -> str:
    """The frame keeps the page's scripts and styles away from the notebook's."""
    style = "width: 100%; height: 720px; border: 0; resize: vertical"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def table_of(record: Record) -> str:
    rows = (f"<tr><th>{html.escape(key)}</th><td>{html.escape(str(value))}</td></tr>" for key, value in record.items())
    return f"<table>{''.join(rows)}</table>"


@contextmanager
def as_files(sources: Sequence[Record | PathLike], names: Sequence[str]) -> Iterator[list[str]]:
    """Gives a path for each: its own, or that of a temporary file of its name."""
    with tempfile.TemporaryDirectory(prefix="warpstack-") as folder:
        paths = []
        for source, name in zip(sources, names, strict=True):
            if isinstance(source, dict):
                path = Path(folder, name.replace(os.sep, "_") + ".json")
                path.write_text(json.dumps(source))
                source = path
            paths.append(os.path.abspath(source))
        yield paths


def page_of(sources: Sequence[Record | PathLike], names: Sequence[str]) -> str:
    with as_files(sources, names) as paths:
        return output_of(["report", *paths, "--output=-"], {}).decode()
