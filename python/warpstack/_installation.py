"""Finds the compiled files that belong to this package."""

import shutil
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
