"""Two ranks in one process, through a NCCL that is loaded as vLLM loads it. Usage: nccl_threads.py LIBRARY threads|single"""

import ctypes
import sys
import threading

import torch

nccl = ctypes.CDLL(sys.argv[1])
FLOAT32, SUM = 7, 0
devices = [rank % torch.cuda.device_count() for rank in range(2)]
values = [torch.full((4096,), rank + 1.0, device=device) for rank, device in enumerate(devices)]
streams = [torch.cuda.Stream(device) for device in devices]
for value in values:
    # Loading a kernel waits for those that run, which would never end if the other rank shares the GPU.
    value.mul_(1.0)
torch.cuda.synchronize()
communicators = (ctypes.c_void_p * 2)()
assert nccl.ncclCommInitAll(communicators, 2, (ctypes.c_int * 2)(*devices)) == 0


def halve(rank):
    with torch.cuda.stream(streams[rank]):
        values[rank].mul_(0.5)


def all_reduce(rank):
    buffer, stream = ctypes.c_void_p(values[rank].data_ptr()), ctypes.c_void_p(streams[rank].cuda_stream)
    on = ctypes.c_void_p(communicators[rank])
    assert nccl.ncclAllReduce(buffer, buffer, ctypes.c_size_t(4096), FLOAT32, SUM, on, stream) == 0


def both():
    for rank in range(2):
        halve(rank)
    nccl.ncclGroupStart()
    for rank in range(2):
        all_reduce(rank)
    assert nccl.ncclGroupEnd() == 0


def alone(rank):
    for _ in range(3):
        halve(rank)
        all_reduce(rank)


if sys.argv[2] == "single":
    both()
    with torch.cuda.profiler.profile():
        for _ in range(3):
            both()
else:
    threads = [threading.Thread(target=alone, args=(rank,)) for rank in range(2)]
    with torch.cuda.profiler.profile():
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
for stream in streams:
    stream.synchronize()
print("checksum", [value.cpu().sum().item() for value in values])
