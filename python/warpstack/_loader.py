"""The start of the program that the probe runs in a Python process. The build appends a call of `load`.

This file must parse in any Python 3, since it runs in whichever the user's program has.
"""

import importlib
import importlib.util
import sys
from typing import Any

# The program may import any version of the real package besides.
PACKAGE = "_warpstack_injected"


class _Importer:
    def __init__(self, sources: "dict[str, bytes]") -> None:
        self._sources = {f"{PACKAGE}.{name}": source for name, source in sources.items()}
        self._sources[PACKAGE] = b""

    def find_spec(self, name: str, *_: Any) -> Any:
        loader: Any = self
        known = name in self._sources
        return importlib.util.spec_from_loader(name, loader, is_package=name == PACKAGE) if known else None

    def create_module(self, _: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        exec(compile(self._sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))


def load(sources: "dict[str, bytes]") -> None:
    """Makes a package of these modules, and runs its module `_injected`."""
    if sys.version_info[:2] >= (3, 10):
        sys.meta_path.append(_Importer(sources))
        importlib.import_module(f"{PACKAGE}._injected").install()
    elif "torch" in sys.modules:
        print("warpstack: warning: in a Python before 3.10, only NCCL's collectives are recorded", file=sys.stderr)
