"""Uses torch.distributed in many ways, and prints checksums. Usage: ranks.py nccl|fake CASE [TRACE]

With nccl it runs under torchrun, with all ranks on one GPU unless there are enough. With fake it is rank 0 of WORLD_SIZE.
The recorded part is inside the profiler range, or inside `warpstack.trace` if TRACE is given.
"""

import os
import sys
import time

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed.fsdp import fully_shard

backend, case, *path = sys.argv[1:]
if path:
    import warpstack

rank, size = int(os.environ.get("RANK", "0")), int(os.environ["WORLD_SIZE"])
torch.cuda.set_device(rank % torch.cuda.device_count())
if backend == "fake":
    from torch.testing._internal.distributed.fake_pg import FakeStore

    dist.init_process_group("fake", rank=rank, world_size=size, store=FakeStore())
else:
    dist.init_process_group("nccl", device_id=torch.device("cuda", torch.cuda.current_device()))
torch.manual_seed(0)


def numbers(count=4096):
    return (torch.arange(count, dtype=torch.float32) % 7 + rank).cuda()


def collectives():
    x, wide, pair = numbers(), numbers(4096 * size), dist.new_group(list(range(size)))
    other, half = numbers(4096 * size), numbers().bfloat16()
    # Member m sends m + 1 + p elements to member p.
    splits = [rank + 1 + peer for peer in range(size)]

    def step():
        dist.all_reduce(x.mul_(0.5))
        dist.all_gather_into_tensor(wide, x)
        dist.reduce_scatter_tensor(x, wide)
        dist.all_to_all_single(other, wide)
        dist.broadcast(half, src=size - 1)
        dist.reduce(x, dst=0)
        dist.all_reduce(half, op=dist.ReduceOp.AVG, group=pair)
        if size > 1:
            dist.all_to_all_single(other[: sum(splits)], wide[: sum(splits)], splits, splits)
            ring = [
                dist.P2POp(dist.isend, x, (rank + 1) % size),
                dist.P2POp(dist.irecv, wide[:4096], (rank - 1) % size),
            ]
            for work in dist.batch_isend_irecv(ring):
                work.wait()
        return x + other[:4096] + wide[:4096] + half

    return step


def overlap():
    """The kernels are told apart by their operations: only the last may wait for each collective."""
    x, y = numbers(), numbers()

    def step():
        work = dist.all_reduce(x.mul_(0.5), async_op=True)
        y.neg_()
        work.wait()
        total = functional.all_reduce(x.abs_(), "sum", dist.group.WORLD)
        y.cos_()
        return functional.wait_tensor(total).sqrt()

    return step


def graph():
    x, wide, captured = numbers(), numbers(4096 * size), torch.cuda.CUDAGraph()

    def work():
        dist.all_reduce(x.mul_(0.25))
        dist.all_gather_into_tensor(wide, x, async_op=True).wait()
        wide.add_(1)

    work()
    with torch.cuda.graph(captured):
        work()
    return lambda: (captured.replay(), captured.replay(), wide)[-1]


def training(wrap):
    model = wrap(torch.nn.Sequential(*(torch.nn.Linear(512, 512, bias=False) for _ in range(3))).cuda())
    inputs = numbers(64 * 512).view(64, 512)

    def step():
        model.zero_grad()
        model(inputs).square().mean().backward()
        gradient = next(model.parameters()).grad
        return getattr(gradient, "_local_tensor", gradient)

    return step


def sharded(model):
    mesh = dist.device_mesh.init_device_mesh("cuda", (size,))
    for layer in model:
        fully_shard(layer, mesh=mesh)
    return fully_shard(model, mesh=mesh)


def speed():
    x = numbers()

    def step():
        x.abs_()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(200):
            dist.all_reduce(x, op=dist.ReduceOp.MAX)
        torch.cuda.synchronize()
        print(f"microseconds {(time.perf_counter() - start) / 200 * 1e6:.1f}", file=sys.stderr)
        return x

    return step


CASES = {
    "collectives": collectives,
    "overlap": overlap,
    "graph": graph,
    "ddp": lambda: training(lambda model: torch.nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)),
    "fsdp": lambda: training(sharded),
    "speed": speed,
}


def run(name):
    step = CASES[name]()
    for _ in range(2):
        step()
    torch.cuda.synchronize()
    recording = warpstack.trace(path[0] % rank) if path else torch.cuda.profiler.profile()
    with recording, torch.cuda.nvtx.range(name):
        result = step()
        torch.cuda.synchronize()
    os.write(1, f"checksum {name} {rank} {result.cpu().double().sum().item()!r}\n".encode())


for name in case.split(","):
    run(name)

dist.destroy_process_group()
