"""Finds the compiled files that belong to this package."""

import os
import shutil
import sys
from pathlib import Path

PROGRAM = "bin/warpstack"


def find_installed(file: str) -> Path | None:
    """`file` is relative to an installation. What was installed or built with the package comes before the PATH's."""
    above = Path(__file__).resolve().parents
    # Under PREFIX/lib/pythonX.Y/site-packages, after `pip install --target`, and in the repository.
    prefixes = [above[4]] if above[1].name.endswith("-packages") and len(above) > 4 else []
    prefixes += [above[1], above[1].parent / "build"]
    places = [prefix / file for prefix in prefixes]
    if program := shutil.which("warpstack"):
        places.append(Path(program) if file == PROGRAM else Path(program).resolve().parent.parent / file)
    return next((place for place in places if place.is_file()), None)


def offer_nvdisasm() -> None:
    """Tells our libraries of an nvdisasm that came with a Python package, unless the PATH has one."""
    patterns = ["nvidia/*/bin/nvdisasm", "triton/backends/nvidia/bin/nvdisasm"]
    found = (file for pattern in patterns for folder in sys.path for file in Path(folder).glob(pattern))
    if not shutil.which("nvdisasm") and (nvdisasm := next(found, None)):
        os.environ.setdefault("WARPSTACK_NVDISASM", str(nvdisasm))
