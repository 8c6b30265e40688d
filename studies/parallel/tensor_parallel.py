"""One rank's share of a layer of Llama 3 8B under tensor parallelism, on one GPU.

warpstack trace --profiler-range -o decode-8.wst -- python tensor_parallel.py decode --ranks 8
"""

import argparse
from typing import NamedTuple

import rank
import torch
import torch.distributed as dist
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

HEAD_SIZE, KV_HEADS = 128, 8


class Sizes(NamedTuple):
    hidden: int
    intermediate: int
    heads: int


class Step(NamedTuple):
    sequences: int
    new_tokens: int
    context: int


MODELS = {False: Sizes(4096, 14336, 32), True: Sizes(2048, 6144, 16)}
STEPS = {
    ("decode", False): Step(16, 1, 1024),
    ("decode", True): Step(16, 1, 256),
    ("prefill", False): Step(1, 512, 512),
    ("prefill", True): Step(1, 256, 256),
}


def summed_over_ranks(partial: torch.Tensor) -> torch.Tensor:
    if dist.get_world_size() > 1:
        dist.all_reduce(partial)
    return partial


class Attention(torch.nn.Module):
    """Each rank has its share of the heads."""

    def __init__(self, sizes: Sizes, step: Step, linear: type[torch.nn.Linear]) -> None:
        super().__init__()
        self.step = step
        self.heads, self.kv_heads = sizes.heads // dist.get_world_size(), KV_HEADS // dist.get_world_size()
        self.qkv_proj = linear(sizes.hidden, (self.heads + 2 * self.kv_heads) * HEAD_SIZE, bias=False)
        self.o_proj = linear(self.heads * HEAD_SIZE, sizes.hidden, bias=False)
        self.kv_cache = torch.randn(2, step.sequences, step.context, self.kv_heads, HEAD_SIZE)
        angles = torch.randn(step.new_tokens, 1, HEAD_SIZE)
        self.cos, self.sin = angles.cos(), angles.sin()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        sequences, new_tokens, _ = self.step
        qk, v = self.qkv_proj(x).view(sequences, new_tokens, -1, HEAD_SIZE).split(self.heads + self.kv_heads, dim=2)
        qk = torch.addcmul(qk * self.cos, qk.roll(HEAD_SIZE // 2, dims=-1), self.sin)
        q, k = qk.split(self.heads, dim=2)
        keys, values = self.kv_cache
        keys[:, -new_tokens:], values[:, -new_tokens:] = k, v
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            by_head = (tensor.transpose(1, 2) for tensor in (q, keys, values))
            mixed = functional.scaled_dot_product_attention(*by_head, is_causal=new_tokens > 1, enable_gqa=True)
        return summed_over_ranks(self.o_proj(mixed.transpose(1, 2).reshape(len(x), -1)))


class Mlp(torch.nn.Module):
    """Each rank has its share of the intermediate values."""

    def __init__(self, sizes: Sizes, linear: type[torch.nn.Linear]) -> None:
        super().__init__()
        share = sizes.intermediate // dist.get_world_size()
        self.gate_up_proj = linear(sizes.hidden, 2 * share, bias=False)
        self.down_proj = linear(share, sizes.hidden, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        gate, up = self.gate_up_proj(x).chunk(2, dim=-1)
        return summed_over_ranks(self.down_proj(functional.silu(gate) * up))


class Layer(torch.nn.Module):
    def __init__(self, sizes: Sizes, step: Step, linear: type[torch.nn.Linear]) -> None:
        super().__init__()
        self.input_layernorm = torch.nn.RMSNorm(sizes.hidden)
        self.self_attn = Attention(sizes, step, linear)
        self.post_attention_layernorm = torch.nn.RMSNorm(sizes.hidden)
        self.mlp = Mlp(sizes, linear)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x + self.self_attn(self.input_layernorm(x))
        return x + self.mlp(self.post_attention_layernorm(x))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("decode", "prefill"))
    parser.add_argument("--context", type=int, help="the tokens in the cache of each sequence")
    arguments = rank.start(parser)
    sizes, step = MODELS[arguments.small], STEPS[arguments.step, arguments.small]
    step = step._replace(context=arguments.context or step.context)
    with torch.device("cuda"):
        layer = Layer(sizes, step, rank.linear_class(arguments.small))
        tokens = torch.randn(step.sequences * step.new_tokens, sizes.hidden)
    model = torch.nn.ModuleDict({"layers": torch.nn.ModuleList([layer])})
    with torch.no_grad():
        rank.run(arguments, model, ["layers.0", "*.self_attn", "*.mlp"], lambda: layer(tokens))


if __name__ == "__main__":
    main()
