"""A vLLM worker that puts the model's weights in flash once vLLM has started up.

    WARPSTACK_VLLM_PLACE='*.experts.*' warpstack live -- vllm serve MODEL --worker-cls warpstack.live_vllm.Worker

The variable holds globs with commas between them, and by default chooses all weights.
"""

import os
from typing import Any

from vllm.v1.worker.gpu_worker import Worker as GpuWorker  # type: ignore[import-not-found, unused-ignore]

from . import live


def _patterns() -> list[str]:
    return os.environ.get("WARPSTACK_VLLM_PLACE", "*").split(",")


class Worker(GpuWorker):  # type: ignore[misc, unused-ignore]
    _is_placed = False

    def compile_or_warm_up_model(self, *arguments: Any, **options: Any) -> Any:
        """Before this has ended, vLLM would tune its kernels to the probes, and keep the result for other runs."""
        result = super().compile_or_warm_up_model(*arguments, **options)
        self._place()
        return result

    def sleep(self, *arguments: Any, **options: Any) -> None:
        if self._is_placed:
            live.remove(self._weights(), _patterns())
        self._is_placed = False
        super().sleep(*arguments, **options)

    def wake_up(self, tags: list[str] | None = None) -> None:
        super().wake_up(tags)
        if tags is None or "weights" in tags:
            self._place()

    def _place(self) -> None:
        if not self._is_placed:
            live.place(self._weights(), _patterns())
        self._is_placed = True

    def _weights(self) -> dict[str, Any]:
        weights = dict(self.get_model().named_parameters(remove_duplicate=False))
        proposer = getattr(self.model_runner, "drafter", None) or getattr(self.model_runner, "speculator", None)
        # Some proposers have no model.
        draft: Any = getattr(proposer, "model", None)
        if hasattr(draft, "named_parameters"):
            weights |= dict(draft.named_parameters(prefix="draft", remove_duplicate=False))
        return weights
