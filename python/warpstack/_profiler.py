"""Leaves CUPTI, which serves one client in a process, to PyTorch's profiler when that is about to need it.

The probe cannot wait until a trace is asked for, since it must see the program's code as that is loaded.
"""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ._imports import after_import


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

    after_import("torch.autograd.profiler", watch)
