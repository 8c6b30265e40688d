"""One rank's training step under DistributedDataParallel, on one GPU. The ranks divide a fixed batch among them.

warpstack trace --profiler-range -o train-8.wst -- python data_parallel.py --ranks 8
"""

import argparse
from typing import NamedTuple

import rank
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

BLOCKS = 4


class Sizes(NamedTuple):
    hidden: int
    tokens: int
    bucket_mib: int


MODELS = {False: Sizes(1024, 2048, 16), True: Sizes(512, 512, 4)}


class Block(torch.nn.Module):
    def __init__(self, hidden: int, small: bool) -> None:
        super().__init__()
        linear = rank.linear_class(small)
        # The branches of GELU depend on the data, which makes traces large.
        self.activation = torch.nn.ReLU() if small else torch.nn.GELU()
        self.up = linear(hidden, 4 * hidden, bias=False)
        self.down = linear(4 * hidden, hidden, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.down(self.activation(self.up(x)))


def average(_: None, bucket: dist.GradBucket) -> torch.futures.Future[torch.Tensor]:
    """What DDP does by itself. The fake backend's futures hold no result, which DDP accepts only from a hook."""
    gradients = bucket.buffer().div_(dist.get_world_size())
    return dist.all_reduce(gradients, async_op=True).get_future().then(lambda _: gradients)


def main() -> None:
    arguments = rank.start(argparse.ArgumentParser(description=__doc__))
    sizes = MODELS[arguments.small]
    with torch.device("cuda"):
        model = torch.nn.Sequential(*(Block(sizes.hidden, arguments.small) for _ in range(BLOCKS)))
        inputs, targets = torch.randn(2, sizes.tokens // arguments.ranks, sizes.hidden)
    replica = DistributedDataParallel(model, bucket_cap_mb=sizes.bucket_mib, gradient_as_bucket_view=True)
    replica.register_comm_hook(None, average)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(replica(inputs), targets).backward()
        optimizer.step()

    rank.run(arguments, model, [str(block) for block in range(BLOCKS)], step)


if __name__ == "__main__":
    main()
