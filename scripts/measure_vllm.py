#!/usr/bin/env python3
"""Times vLLM's prefill and decode steps on this host's GPU, with random weights, for scripts/check_llm.py.

Usage: measure_vllm.py FOLDER [MODEL]...

It writes FOLDER/MODEL.json for each built-in model, by default for llama3-8b and qwen3-30b. If the card has room, the
engines start side by side. They are always timed in turn.
"""

import collections
import importlib
import json
import math
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

ROOT = Path(__file__).resolve().parent.parent
BATCHES, CONTEXTS = (1, 8, 64), (512, 2048)
WARM_STEPS, TIMED_STEPS, PROFILED_STEPS = 8, 32, 4


def sharpen_routers(model: Any) -> None:
    """Dummy weights give logits so small that the softmax ties. Larger ones choose each token's experts at random."""
    for name, weight in model.named_parameters():
        if name.endswith("mlp.gate.weight"):
            weight.data.normal_(std=50)


class Engine:
    def __init__(self, model: str) -> None:
        os.environ.update(VLLM_ENABLE_V1_MULTIPROCESSING="0", VLLM_USE_FLASHINFER_SAMPLER="0", VLLM_USE_DEEP_GEMM="0")
        os.environ.update(VLLM_NO_USAGE_STATS="1", HF_HUB_OFFLINE="1", VLLM_HOST_IP="127.0.0.1")
        os.environ.update(GLOO_SOCKET_IFNAME="lo")
        self._vllm: Any = importlib.import_module("vllm")
        self._folder = tempfile.TemporaryDirectory()
        config = json.loads(
            Path(shutil.copy(ROOT / f"configs/llm/{model}.json", f"{self._folder.name}/config.json")).read_text()
        )
        longest = max(CONTEXTS) + 128
        token_bytes = 4 * config["num_hidden_layers"] * config["num_key_value_heads"] * config.get("head_dim", 128)
        llm = self._vllm.LLM(
            self._folder.name,
            load_format="dummy",
            skip_tokenizer_init=True,
            max_model_len=longest,
            max_num_seqs=max(BATCHES),
            kv_cache_memory_bytes=token_bytes * longest * max(BATCHES),
            gpu_memory_utilization=0.1,
            enable_prefix_caching=False,
            # Without a graph, a short prefill waits for the host.
            compilation_config={"cudagraph_capture_sizes": [*BATCHES, 512, 2048, 4096]},
        )
        llm.apply_model(sharpen_routers)
        self._engine = llm.llm_engine
        self._random = np.random.default_rng(0)
        self._requests = 0

    def add(self, batch: int, prompt: int, new_tokens: int) -> None:
        sampling = self._vllm.SamplingParams(temperature=0, max_tokens=new_tokens, detokenize=False, ignore_eos=True)
        for tokens in self._random.integers(100_000, size=(batch, prompt)).tolist():
            self._requests += 1
            self._engine.add_request(str(self._requests), {"prompt_token_ids": tokens}, sampling)

    def step(self, steps: int) -> None:
        for _ in range(steps):
            self._engine.step()

    def finish(self) -> None:
        while self._engine.has_unfinished_requests():
            self._engine.step()

    def prefill(self, batch: int, context: int) -> dict[str, Any]:
        """Batches follow each other, so that the host prepares one while the GPU runs another."""
        scheduler = self._engine.engine_core.engine_core.scheduler
        usual = scheduler.max_num_scheduled_tokens
        scheduler.max_num_scheduled_tokens = min(usual, batch * context)
        repeats = 1
        # The first two bring the card to the clock that it sustains, and find how many batches take a while.
        for seconds in (0.7, 1.5, 0):
            self.add(repeats * batch, context, 1)
            step_ns = nanoseconds_of(self.finish) / repeats
            repeats = math.ceil(seconds * 1e9 / step_ns)
        megahertz = torch.cuda.clock_rate()
        self.add(batch, context, 1)
        result = {"step_ns": step_ns, "megahertz": megahertz, **profile(self.finish, 1)}
        scheduler.max_num_scheduled_tokens = usual
        return result

    def decode(self, batch: int, context: int) -> dict[str, Any]:
        self.add(batch, context - WARM_STEPS - TIMED_STEPS, 2 * TIMED_STEPS)
        started: set[str] = set()
        while len(started) < batch:
            started |= {output.request_id for output in self._engine.step()}
        self.step(WARM_STEPS)
        result = {"step_ns": nanoseconds_of(lambda: self.step(TIMED_STEPS)) / TIMED_STEPS}
        result |= {"megahertz": torch.cuda.clock_rate(), **profile(lambda: self.step(PROFILED_STEPS), PROFILED_STEPS)}
        self.finish()
        return result


def nanoseconds_of(work: Callable[[], None]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter_ns()
    work()
    torch.cuda.synchronize()
    return time.perf_counter_ns() - start


def profile(work: Callable[[], None], steps: int) -> dict[str, Any]:
    """For one step: the time in which the GPU ran anything, and each kernel's launches and time."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        nanoseconds_of(work)
    events = [one for one in profiler.profiler.kineto_results.events() if "CUDA" in str(one.device_type())]
    kernels: dict[str, list[float]] = collections.defaultdict(lambda: [0, 0])
    busy = end = 0
    for event in sorted((one for one in events if not one.is_user_annotation()), key=lambda one: one.start_ns()):
        added = max(0, event.start_ns() + event.duration_ns() - max(end, event.start_ns()))
        busy, end = busy + added, max(end, event.start_ns() + event.duration_ns())
        kernels[event.name()[:100]][0] += 1 / steps
        kernels[event.name()[:100]][1] += added / steps
    return {"busy_ns": busy / steps, "kernels": kernels}


def measure(model: str, folder: Path, all_started: Any, turn: Any) -> None:
    try:
        engine = Engine(model)
    finally:
        all_started.wait()
    result: dict[str, Any] = {"card": torch.cuda.get_device_name(), "steps": []}
    with turn:
        for step in (engine.decode, engine.prefill):
            for batch, context in ((batch, context) for context in CONTEXTS for batch in BATCHES):
                point = {"step": step.__name__, "batch": batch, "context": context, **step(batch, context)}
                result["steps"].append(point)
                (folder / f"{model}.json").write_text(json.dumps(result))
                print(model, {key: value for key, value in point.items() if key != "kernels"}, flush=True)
    # vLLM's threads would keep the process for a while.
    os._exit(0)


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    folder, models = Path(sys.argv[1]), sys.argv[2:] or ["llama3-8b", "qwen3-30b"]
    folder.mkdir(parents=True, exist_ok=True)
    spawn = multiprocessing.get_context("spawn")
    has_room = len(models) <= 2 and torch.cuda.get_device_properties(0).total_memory > 120 << 30
    for together in [models] if has_room else [[model] for model in models]:
        all_started, turn = spawn.Barrier(len(together)), spawn.Lock()
        processes = [spawn.Process(target=measure, args=(model, folder, all_started, turn)) for model in together]
        for process in processes:
            process.start()
        for process in processes:
            process.join()
        if any(process.exitcode != 0 for process in processes):
            sys.exit("an engine failed")


if __name__ == "__main__":
    main()
