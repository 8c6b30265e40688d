"""A vLLM worker that puts weights and the KV cache in flash once vLLM has compiled and tuned its kernels.

    WARPSTACK_VLLM_PLACE='*.experts.*' warpstack live -- vllm serve MODEL --worker-cls warpstack.live_vllm.Worker

WARPSTACK_VLLM_PLACE chooses what is placed, and WARPSTACK_VLLM_OFFLOAD what is moved into files in the folder
WARPSTACK_VLLM_FOLDER. Both hold globs with commas between them. If neither is set, all weights are placed. The KV cache
is chosen only by globs that start with `kv_cache`.
"""

import os
import tempfile
from typing import Any

from vllm.v1.worker.gpu_worker import Worker as GpuWorker  # type: ignore[import-not-found, unused-ignore]

from . import live
from ._tensors import tensors_in

_KV_CACHE = "kv_cache"


def _globs(variable: str, default: str = "") -> list[str]:
    return [glob for glob in os.environ.get(f"WARPSTACK_VLLM_{variable}", default).split(",") if glob]


class Worker(GpuWorker):  # type: ignore[misc, unused-ignore]
    """Its public methods are for `collective_rpc`."""

    # For each of vLLM's two tags for sleeping, what is placed.
    _placed: dict[str, dict[str, Any]]
    _offloaded: set[str] | None = None

    def compile_or_warm_up_model(self, *arguments: Any, **options: Any) -> Any:
        """Before this has ended, vLLM would tune its kernels to the probes, and keep the result for other runs."""
        self._placed = {}
        capture = self.model_runner.capture_model

        def offload_and_capture(*more: Any, **named: Any) -> Any:
            # Graphs keep their addresses. Tuning comes before this.
            self._offload()
            return capture(*more, **named)

        self.model_runner.capture_model = offload_and_capture
        result = super().compile_or_warm_up_model(*arguments, **options)
        self._offload()
        self.place_in_flash()
        live.reset()
        return result

    def sleep(self, *arguments: Any, **options: Any) -> None:
        self.remove_from_flash()
        super().sleep(*arguments, **options)

    def wake_up(self, tags: list[str] | None = None) -> None:
        super().wake_up(tags)
        self.place_in_flash(tags)

    def place_in_flash(self, tags: list[str] | None = None) -> None:
        for tag, tensors, globs in self._choices(_globs("PLACE", "" if _globs("OFFLOAD") else "*")):
            if tag not in self._placed and (tags is None or tag in tags):
                in_hbm = {name: tensor for name, tensor in tensors.items() if name not in (self._offloaded or ())}
                self._placed[tag] = {name: in_hbm[name] for name in live.place(in_hbm, globs)}

    def remove_from_flash(self) -> None:
        while self._placed:
            live.remove(self._placed.popitem()[1])

    def flash_report(self) -> dict[str, Any]:
        live.flush()
        return live.report()

    def reset_flash_report(self) -> None:
        live.reset()

    def _offload(self) -> None:
        if self._offloaded is not None:
            return
        self._offloaded = set()
        for tag, tensors, globs in self._choices(_globs("OFFLOAD")):
            # The library keeps the file open, so it needs no name, and goes with the process.
            with tempfile.TemporaryDirectory(dir=os.environ.get("WARPSTACK_VLLM_FOLDER")) as folder:
                self._offloaded.update(live.offload(tensors, f"{folder}/{tag}", globs, writable=tag == _KV_CACHE))

    def _choices(self, globs: list[str]) -> list[tuple[str, dict[str, Any], list[str]]]:
        """Each tag that some of the globs are for, with its tensors and those globs."""
        of_cache = [glob for glob in globs if glob.startswith(_KV_CACHE)]
        of_weights = [glob for glob in globs if glob not in of_cache]
        caches = dict(tensors_in(self.model_runner.kv_caches, _KV_CACHE))
        both = [("weights", self._weights(), of_weights), (_KV_CACHE, caches, of_cache)]
        return [choice for choice in both if choice[2]]

    def _weights(self) -> dict[str, Any]:
        weights = dict(self.get_model().named_parameters(remove_duplicate=False))
        proposer = getattr(self.model_runner, "drafter", None) or getattr(self.model_runner, "speculator", None)
        # Some proposers have no model.
        draft: Any = getattr(proposer, "model", None)
        if hasattr(draft, "named_parameters"):
            weights |= dict(draft.named_parameters(prefix="draft", remove_duplicate=False))
        return weights
