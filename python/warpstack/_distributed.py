"""Tells the probe a process's rank in `torch.distributed`, and has it follow the fake backend once that is in use."""

import functools
import importlib
from typing import Any

from . import _probe


def follow_groups(c10d: Any) -> None:
    """`c10d` is the module `torch.distributed.distributed_c10d`."""

    def look() -> None:
        if not _probe.is_attached():
            return
        if c10d.is_initialized():
            _probe.set_rank(c10d.get_rank(), c10d.get_world_size())
        if any("fake" in backend for backend, _ in c10d._world.pg_map.values()):
            importlib.import_module("._fake_backend", __package__).install()

    def look_after(name: str) -> None:
        original = getattr(c10d, name)

        @functools.wraps(original)
        def call_and_look(*arguments: Any, **keywords: Any) -> Any:
            result = original(*arguments, **keywords)
            look()
            return result

        setattr(c10d, name, call_and_look)

    # Programs import the public functions by name, so those cannot be replaced.
    look_after("_new_process_group_helper")
    look_after("_update_default_pg")
    look()
