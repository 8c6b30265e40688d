"""What the probe runs in every Python process that it is loaded into, once the driver has started."""

import importlib
import os

from ._imports import after_import


def _follow(watched: str, ours: str, function: str) -> None:
    after_import(watched, lambda module: getattr(importlib.import_module(ours, __package__), function)(module))


def install() -> None:
    _follow("torch.distributed.distributed_c10d", "._distributed", "follow_groups")
    # `warpstack.trace` is told its model instead.
    if os.environ.get("WARPSTACK_TRACE_FOLDER"):
        _follow("vllm.v1.worker.gpu_worker", "._engines", "follow_vllm")
        _follow("torch._dynamo.eval_frame", "._engines", "follow_compiled_modules")
