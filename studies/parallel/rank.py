"""What the two programs share: being one rank of several on one GPU, and having a step recorded or timed."""

import argparse
import json
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch.testing._internal.distributed.fake_pg import FakeStore

WARM_UP_STEPS = 12


def start(parser: argparse.ArgumentParser) -> argparse.Namespace:
    parser.add_argument("--ranks", type=int, choices=(1, 2, 4, 8), default=8)
    parser.add_argument("--rank", type=int, default=0, help="which of them this is")
    parser.add_argument("--small", action="store_true", help="a smaller model, without cuBLAS and cuDNN")
    parser.add_argument("--time", action="store_true", help="print the card's time for a warm step, as JSON")
    arguments = parser.parse_args()
    dist.init_process_group("fake", rank=arguments.rank, world_size=arguments.ranks, store=FakeStore())
    if arguments.time:
        from card_time import share_gpu

        share_gpu()
    torch.manual_seed(0)
    torch.set_default_dtype(torch.bfloat16)
    # A CUDA graph cannot be captured from the default stream.
    torch.cuda.set_stream(torch.cuda.Stream())
    return arguments


def linear_class(small: bool) -> Any:
    if not small:
        return torch.nn.Linear
    from open_linear import OpenLinear

    return OpenLinear


def run(arguments: argparse.Namespace, model: torch.nn.Module, layers: list[str], step: Callable[[], object]) -> None:
    for _ in range(WARM_UP_STEPS):
        step()
    torch.cuda.synchronize()
    if arguments.time:
        from card_time import time_step

        return print(json.dumps(time_step(step)))
    import warpstack

    with warpstack.annotate(model, layers), torch.cuda.profiler.profile():
        step()
    return None
