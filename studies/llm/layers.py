"""Records one decode step of a small transformer with random weights, on which sampling is tested.

Usage, on an H100 or H200: python layers.py FOLDER [--sample] MODEL:BATCH...

For example, `small:1` writes FOLDER/small-1.wst. There is no rotary embedding, and the new token's key and value are
computed but not appended to the cache.
"""

import argparse
import dataclasses
from pathlib import Path

import decode_kernels as kernels
import torch
import warpstack

DEVICE, DTYPE = "cuda", torch.bfloat16
HEAD_SIZE = 128


@dataclasses.dataclass(frozen=True)
class Shape:
    hidden: int
    intermediate: int
    heads: int
    kv_heads: int
    context: int = 4096
    traced_layers: int = 1


MODELS = {"small": Shape(1024, 2816, 8, 2, context=512, traced_layers=12)}


def random(*shape: int) -> torch.Tensor:
    return torch.empty(shape, dtype=DTYPE, device=DEVICE).normal_(std=0.02)


class Groups:
    """The matrices that a linear layer uses, each with the rows of its input. Every group is padded to `slots`."""

    def __init__(self, rows_of: dict[int, list[int]], batch: int) -> None:
        self.slots = max(16, 1 << (batch - 1).bit_length())
        padded = [row for rows in rows_of.values() for row in rows + [-1] * (self.slots - len(rows))]
        own = [slot if row >= 0 else -1 for slot, row in enumerate(padded)]
        self.experts, self.sources, self.own_slots = (
            torch.tensor(numbers, dtype=torch.int32, device=DEVICE) for numbers in (list(rows_of), padded, own)
        )


class Norm(torch.nn.Module):
    def __init__(self, size: int, batch: int) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(random(size))
        self.batch = batch

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        out = torch.empty_like(x)
        kernels.rms_norm[(self.batch,)](x, self.weight, out, len(self.weight), num_warps=8)
        return out


class Linear(torch.nn.Module):
    def __init__(self, depth: int, width: int, groups: Groups, matrices: int = 1, *, reads_slots: bool = False) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(random(matrices, width, depth))
        self.groups = groups
        self.sources = groups.own_slots if reads_slots else groups.sources

    def forward(
        self, x: torch.Tensor, finish: str = "", other: torch.Tensor | None = None, out: torch.Tensor | None = None
    ) -> torch.Tensor:
        _, width, depth = self.weight.shape
        experts, slots, tile = self.groups.experts, self.groups.slots, 32
        out = x.new_empty(len(self.sources), width) if out is None else out
        tensors = (self.weight, experts, self.sources, x, x if other is None else other, out)
        kernels.linear[(width // tile, len(experts))](*tensors, width, depth, slots, tile, finish, num_stages=4)
        return out


class Attention(torch.nn.Module):
    def __init__(self, shape: Shape, batch: int, tokens: Groups) -> None:
        super().__init__()
        self.qkv_proj = Linear(shape.hidden, (shape.heads + 2 * shape.kv_heads) * HEAD_SIZE, tokens)
        self.o_proj = Linear(shape.heads * HEAD_SIZE, shape.hidden, tokens)
        self.kv_cache = random(2, batch, shape.kv_heads, shape.context, HEAD_SIZE)
        self.heads = shape.heads

    def forward(self, x: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
        _, batch, kv_heads, context, _ = self.kv_cache.shape
        count = context // 256
        qkv = self.qkv_proj(x)
        parts = x.new_empty(batch * self.heads, count, HEAD_SIZE, dtype=torch.float32)
        logs = parts.new_empty(batch * self.heads, count)
        mixed = x.new_empty(batch, self.heads * HEAD_SIZE)
        sizes = (qkv.shape[1], self.heads // kv_heads, context // count, HEAD_SIZE)
        kernels.attend[(count, kv_heads, batch)](qkv, *self.kv_cache, parts, logs, *sizes)
        kernels.join_parts[(batch * self.heads,)](parts, logs, mixed, count, HEAD_SIZE)
        return self.o_proj(mixed, "add", residual)


class Mlp(torch.nn.Module):
    def __init__(self, shape: Shape, groups: Groups, matrices: int = 1) -> None:
        super().__init__()
        self.gate_proj = Linear(shape.hidden, shape.intermediate, groups, matrices)
        self.up_proj = Linear(shape.hidden, shape.intermediate, groups, matrices)
        self.down_proj = Linear(shape.intermediate, shape.hidden, groups, matrices, reads_slots=True)

    def forward(self, x: torch.Tensor, residual: torch.Tensor | None, out: torch.Tensor | None = None) -> torch.Tensor:
        finish = "" if residual is None else "add"
        return self.down_proj(self.up_proj(x, "gate", self.gate_proj(x)), finish, residual, out)


class Layer(torch.nn.Module):
    def __init__(self, shape: Shape, batch: int, tokens: Groups) -> None:
        super().__init__()
        self.input_norm = Norm(shape.hidden, batch)
        self.self_attn = Attention(shape, batch, tokens)
        self.post_attention_norm = Norm(shape.hidden, batch)
        self.mlp = Mlp(shape, tokens)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.self_attn(self.input_norm(x), x)
        return self.mlp(self.post_attention_norm(x), x)


@torch.no_grad()
def record(shape: Shape, batch: int, path: Path, sample: bool) -> None:
    torch.manual_seed(0)
    tokens = Groups({0: list(range(batch))}, batch)
    layers = torch.nn.Sequential(*(Layer(shape, batch, tokens) for _ in range(shape.traced_layers)))
    x = random(tokens.slots, shape.hidden)
    expected = layers(x)[:batch]
    with warpstack.trace(path, torch.nn.ModuleDict({"layers": layers}), ["layers.*"], sample=sample):
        traced = layers(x)[:batch]
    print(f"{path}: {path.stat().st_size} bytes; same output: {torch.equal(traced, expected)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sample", action="store_true")
    parser.add_argument("steps", nargs="+", metavar="MODEL:BATCH", help=f"MODEL is one of {', '.join(MODELS)}")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name, batch in (step.split(":") for step in arguments.steps):
        record(MODELS[name], int(batch), arguments.folder / f"{name}-{batch}.wst", arguments.sample)
