"""Under `warpstack trace`, names the tensors and layers of the models that vLLM or `torch.compile` is given."""

import functools
import itertools
import sys
from typing import Any

from ._owners import announce_owners, is_announced
from ._tensors import TensorNames, is_compiling


def _describe(model: Any, prefix: str = "") -> None:
    TensorNames().add_model(model, prefix)
    announce_owners(model, prefix=prefix)


def _describe_worker(worker: Any) -> None:
    try:
        _describe(worker.get_model())
    except Exception as error:
        # An unknown version of vLLM must still run.
        print(f"warpstack: warning: the trace lacks the names of vLLM's tensors: {error!r}", file=sys.stderr)


def follow_vllm(module: Any) -> None:
    """`module` is `vllm.v1.worker.gpu_worker`. Its cache exists once it has warmed up, and is new after a sleep."""

    def describe_after(name: str) -> None:
        original = getattr(module.Worker, name)

        @functools.wraps(original)
        def call_and_describe(worker: Any, *arguments: Any, **keywords: Any) -> Any:
            result = original(worker, *arguments, **keywords)
            _describe_worker(worker)
            return result

        setattr(module.Worker, name, call_and_describe)

    for name in ("compile_or_warm_up_model", "wake_up"):
        if hasattr(module.Worker, name):
            describe_after(name)


def follow_compiled_modules(module: Any) -> None:
    """`module` is `torch._dynamo.eval_frame`. A model's tensors are in their places by its first call."""
    call = module.OptimizedModule.__call__
    numbers = itertools.count()

    @functools.wraps(call)
    def describe_and_call(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if not is_compiling() and not is_announced(self):
            number = next(numbers)
            _describe(self, f"compiled.{number}" if number > 0 else "")
        return call(self, *arguments, **keywords)

    module.OptimizedModule.__call__ = describe_and_call
