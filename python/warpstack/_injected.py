"""What the probe runs in every Python process that it is loaded into, once the driver has started."""

import importlib

from ._imports import after_import


def install() -> None:
    def follow_groups(c10d: object) -> None:
        importlib.import_module("._distributed", __package__).follow_groups(c10d)

    after_import("torch.distributed.distributed_c10d", follow_groups)
