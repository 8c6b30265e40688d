"""A child process changes a tensor of its parent's on the GPU."""

import torch


def double(tensor):
    with torch.cuda.profiler.profile():
        tensor.mul_(2)
        torch.cuda.synchronize()


if __name__ == "__main__":
    shared = torch.ones(1 << 20).cuda()
    child = torch.multiprocessing.get_context("spawn").Process(target=double, args=(shared,))
    child.start()
    child.join()
    print("checksum", shared.cpu().sum().item())
