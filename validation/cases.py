"""The PyTorch cases of the validation suite. Each builds its inputs, and returns the call to be measured."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

Call = Callable[[], Any]
Case = tuple[str, Callable[[], Call]]

TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "tf32": torch.float32, "fp8": torch.float8_e4m3fn}


def set_up_torch() -> None:
    torch.backends.cuda.matmul.allow_tf32 = True
    # An NVTX range belongs to one thread.
    torch.autograd.set_multithreading_enabled(False)


def normal(*shape: int, dtype: Any = torch.bfloat16) -> Any:
    return torch.randn(*shape, device="cuda").to(dtype)


def integers(high: int, *shape: int) -> Any:
    return torch.randint(high, shape, device="cuda")


def backward_of(output: Any, inputs: list[Any]) -> Call:
    gradient = torch.randn_like(output)
    return lambda: torch.autograd.grad(output, inputs, gradient, retain_graph=True)


def gemm(kind: str, m: int, n: int, k: int, bias: bool = False) -> Call:
    """With a bias or with FP8, PyTorch calls cuBLASLt."""
    a, b = normal(m, k, dtype=TYPES[kind]), normal(n, k, dtype=TYPES[kind])
    if kind == "fp8":
        one = torch.ones((), device="cuda")
        return lambda: torch._scaled_mm(a, b.t(), one, one, out_dtype=torch.bfloat16)
    return functools.partial(F.linear, a, b, normal(n, dtype=TYPES[kind]) if bias else None)


def batched_gemm(batch: int, side: int, depth: int) -> Call:
    return functools.partial(torch.bmm, normal(batch, side, depth), normal(batch, depth, side))


def gemm_cases() -> Iterator[Case]:
    decode = [(m, n, 4096) for m, n in ((16, 1024), (16, 4096), (64, 4096), (128, 2048))]
    square = [(side, side, side) for side in (256, 512, 1024, 2048)]
    split_k = [(128, 128, 16384), (256, 512, 8192)]
    odd = [(1008, 1520, 528), (4096, 256, 1024)]
    for kind, (m, n, k) in itertools.product(TYPES, decode + square + split_k + odd):
        yield f"gemm/{kind}/{m}x{n}x{k}", functools.partial(gemm, kind, m, n, k)
    for kind, m, n, k in (
        ("bf16", 1, 4096, 4096),
        ("bf16", 8, 11008, 4096),
        ("bf16", 4096, 4096, 4096),
        ("fp8", 4096, 4096, 4096),
        ("bf16", 8192, 8192, 8192),
    ):
        yield f"gemm/{kind}/{m}x{n}x{k}", functools.partial(gemm, kind, m, n, k)
    for m, n, k in ((32, 3072, 1024), (512, 3072, 768), (2048, 768, 3072)):
        yield f"gemm/bias/{m}x{n}x{k}", functools.partial(gemm, "bf16", m, n, k, bias=True)
    for batch, side, depth in ((64, 128, 64), (16, 512, 128)):
        yield f"gemm/batched/{batch}x{side}x{depth}", functools.partial(batched_gemm, batch, side, depth)


def attention(backend: Any, shape: tuple[int, int, int, int], causal: bool, backward: bool) -> Call:
    heads, queries, keys, width = shape
    inputs = [normal(1, heads, length, width).requires_grad_(backward) for length in (queries, keys, keys)]

    def forward() -> Any:
        with sdpa_kernel(backend):
            return F.scaled_dot_product_attention(*inputs, is_causal=causal)

    return backward_of(forward(), inputs) if backward else forward


def attention_cases() -> Iterator[Case]:
    backends = {"cudnn": SDPBackend.CUDNN_ATTENTION, "flash2": SDPBackend.FLASH_ATTENTION}
    shapes = [((16, 512, 512, 64), False), ((32, 1024, 1024, 64), True), ((16, 1024, 1024, 128), False)]
    for (name, backend), (shape, causal), backward in itertools.product(backends.items(), shapes, (False, True)):
        label = f"attention/{name}/{'x'.join(map(str, shape))}/{'backward' if backward else 'forward'}"
        yield label, functools.partial(attention, backend, shape, causal, backward)
    for name, backend in backends.items():
        yield f"attention/{name}/decode", functools.partial(attention, backend, (32, 1, 2048, 128), False, False)
        yield f"attention/{name}/long", functools.partial(attention, backend, (16, 2048, 2048, 128), True, False)


def convolution(inputs: int, outputs: int, side: int, window: int, stride: int, backward: bool) -> Call:
    tensors = [
        tensor.contiguous(memory_format=torch.channels_last).requires_grad_(backward)
        for tensor in (normal(8, inputs, side, side), normal(outputs, inputs, window, window))
    ]
    forward: Call = functools.partial(F.conv2d, *tensors, stride=stride, padding=window // 2)
    return backward_of(forward(), tensors) if backward else forward


def convolution_cases() -> Iterator[Case]:
    layers = [(64, 64, 56, 3, 1), (256, 64, 56, 1, 1), (128, 256, 28, 3, 2), (256, 256, 14, 3, 1), (512, 512, 7, 3, 1)]
    for layer, backward in itertools.product(layers, (False, True)):
        label = f"convolution/{'x'.join(map(str, layer))}/{'backward' if backward else 'forward'}"
        yield label, functools.partial(convolution, *layer, backward)


def sparse_matrix(side: int, entries: int) -> Any:
    values = normal(entries, dtype=torch.float32)
    return torch.sparse_coo_tensor(integers(side, 2, entries), values, (side, side)).coalesce().to_sparse_csr()


def operator_cases() -> Iterator[Case]:
    bind, floats = functools.partial, functools.partial(normal, dtype=torch.float32)
    operators: dict[str, Callable[[int], Call]] = {
        "stream/add": lambda n: bind(torch.add, floats(n), floats(n)),
        "stream/silu": lambda n: bind(F.silu, normal(n)),
        "stream/cast": lambda n: bind(floats(n).to, torch.float16),
        "stream/fill": lambda n: bind(floats(n).fill_, 1),
        "stream/sum": lambda n: floats(n).sum,
        "stream/sum_columns": lambda n: bind(floats(n // 1024, 1024).sum, 0),
        "stream/softmax": lambda n: bind(normal(n // 2048, 2048).softmax, -1),
        "stream/layer_norm": lambda n: bind(F.layer_norm, normal(n // 4096, 4096), (4096,)),
        "stream/transpose": lambda n: floats(n // 4096, 1024).t().contiguous,
        "stream/pool": lambda n: bind(F.max_pool2d, floats(n // 16384, 64, 64), 3, 2),
        "irregular/gather": lambda n: bind(torch.take, floats(4 * n), integers(4 * n, n // 64)),
        "irregular/scatter": lambda n: bind(floats(n).scatter_add_, 0, integers(n, n // 64), floats(n // 64)),
        "irregular/embedding": lambda n: bind(F.embedding, integers(32000, n // 2048), normal(32000, 512)),
        "irregular/histogram": lambda n: bind(torch.histc, floats(n // 32), 256, -4, 4),
        "irregular/search": lambda n: bind(torch.searchsorted, floats(n).sort().values, floats(n // 512)),
        "irregular/scan": lambda n: bind(floats(n // 2).cumsum, 0),
        "irregular/sort": lambda n: floats(n // 128).sort,
        "irregular/top_k": lambda n: bind(floats(8, n // 256).topk, 50),
        "irregular/sparse": lambda n: bind(torch.mv, sparse_matrix(n // 512, n // 32), floats(n // 512)),
        "irregular/fft": lambda n: bind(torch.fft.rfft, floats(n // 4096, 1024)),
    }
    for (name, build), size in itertools.product(operators.items(), (20, 23)):
        yield f"{name}/2^{size}", functools.partial(build, 1 << size)


def llama_layer(width: int, tokens: int, context: int, training: bool) -> Call:
    heads, hidden = width // 128, width * 11 // 4
    sides = [(3 * width, width), (width, width), (2 * hidden, width), (width, hidden)]
    weights = [(normal(*side) / side[1] ** 0.5).requires_grad_(training) for side in sides]
    state, scale, angles = normal(1, tokens, width), normal(width), normal(2, tokens, 128)
    cache = normal(2, 1, heads, context, 128)
    optimizer = torch.optim.AdamW(weights, fused=True) if training else None

    def rotate(x: Any) -> Any:
        return x * angles[0] + torch.cat((-x[..., 64:], x[..., :64]), -1) * angles[1]

    def run() -> None:
        projected = F.linear(F.rms_norm(state, (width,), scale), weights[0])
        query, key, value = projected.view(1, tokens, 3, heads, 128).permute(2, 0, 3, 1, 4)
        query, key = rotate(query), rotate(key)
        if context > tokens:
            key, value = torch.cat((cache[0], key), 2), torch.cat((cache[1], value), 2)
        attended = F.scaled_dot_product_attention(query, key, value, is_causal=context == tokens)
        middle = state + F.linear(attended.transpose(1, 2).flatten(2), weights[1])
        gate, up = F.linear(F.rms_norm(middle, (width,), scale), weights[2]).chunk(2, -1)
        result = middle + F.linear(F.silu(gate) * up, weights[3])
        if optimizer:
            result.float().square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()

    return run


def layer_cases() -> Iterator[Case]:
    yield "layer/prefill/1024", functools.partial(llama_layer, 1024, 512, 512, False)
    yield "layer/prefill/2048", functools.partial(llama_layer, 2048, 256, 256, False)
    yield "layer/decode/2048", functools.partial(llama_layer, 2048, 1, 511, False)
    yield "layer/decode/4096", functools.partial(llama_layer, 4096, 1, 1023, False)
    yield "layer/training/512", functools.partial(llama_layer, 512, 1024, 1024, True)
    yield "layer/training/1024", functools.partial(llama_layer, 1024, 256, 256, True)


def triton_gemm(rows: int, columns: int, stages: int, warps: int) -> Call:
    from triton_gemm import multiply

    return functools.partial(multiply, normal(2048, 1024), normal(1024, 2048), rows, columns, stages, warps)


def triton_cases() -> Iterator[Case]:
    for (rows, columns, warps), stages in itertools.product(((64, 64, 4), (128, 128, 4), (128, 256, 8)), (2, 3)):
        yield f"gemm/triton/{rows}x{columns}/{stages}", functools.partial(triton_gemm, rows, columns, stages, warps)


def all_cases() -> Iterator[Case]:
    for group in (gemm_cases, triton_cases, attention_cases, convolution_cases, operator_cases, layer_cases):
        yield from group()
