"""Leaves CUPTI, which serves one client in a process, to PyTorch's profiler when that is about to need it.

The probe cannot wait until a trace is asked for, since it must see the program's code as that is loaded.
"""

import functools
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

PROFILER_MODULE = "torch.autograd.profiler"


class _AfterImport:
    """An import finder that lets the usual ones load a module, and then calls a function with it."""

    def __init__(self, name: str, action: Callable[[ModuleType], None]) -> None:
        self._name = name
        self._action = action

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != self._name:
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        if spec is not None and spec.loader is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                del loader.exec_module
                execute(module)
                self._action(module)

            loader.exec_module = execute_and_act
        return spec


def yield_to_profiler(detach: Callable[[], object]) -> None:
    """Calls `detach` whenever a profile of the GPU is made. `torch.profiler.profile` makes one of this class too."""

    def watch(module: ModuleType) -> None:
        construct = module.profile.__init__

        @functools.wraps(construct)
        def construct_and_detach(profile: Any, *arguments: Any, **keywords: Any) -> None:
            construct(profile, *arguments, **keywords)
            if profile.enabled and getattr(profile, "use_device", "cuda") == "cuda":
                detach()

        module.profile.__init__ = construct_and_detach

    if PROFILER_MODULE in sys.modules:
        watch(sys.modules[PROFILER_MODULE])
    else:
        sys.meta_path.insert(0, _AfterImport(PROFILER_MODULE, watch))
