"""Kernels that work on each token by itself. A unit is a token, and `splits` are those of the product before."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from .memory import Memory, load_sum, store_rounded, sum_type

EPSILON = tl.constexpr(1e-6)


def warps_for(elements: int, tokens: int) -> int:
    """Few tokens are quickest with many threads each, and many tokens with few."""
    return max(1, min(16, elements // (256 if tokens <= 256 else 1024)))


@triton.jit
def _normalised(values: tl.tensor, SIZE: tl.constexpr) -> tl.tensor:
    return values * tl.rsqrt(tl.sum(values * values) / SIZE + EPSILON)


@triton.jit
def embed_kernel(ids: tl.tensor, table: tl.tensor, out: tl.tensor, SIZE: tl.constexpr, BLOCK: tl.constexpr) -> None:
    at = tl.arange(0, BLOCK)
    row = tl.load(table + tl.load(ids + tl.program_id(0)).to(tl.int64) * SIZE + at, at < SIZE)
    tl.store(out + tl.program_id(0).to(tl.int64) * SIZE + at, row, at < SIZE)


def embed(memory: Memory, *, units: int, size: int, vocabulary: int) -> None:
    ids = memory.table(np.random.default_rng(0).integers(vocabulary, size=units, dtype=np.int32))
    table, out = memory.stored((vocabulary, size), "bfloat16"), memory.output((units, size), "bfloat16")
    block = triton.next_power_of_2(size)
    embed_kernel[(units,)](ids, table, out, size, block, num_warps=warps_for(block, units))


@triton.jit
def norm_kernel(
    x: tl.tensor,
    residual: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    SIZE: tl.constexpr,
    BLOCK: tl.constexpr,
    SPLITS: tl.constexpr,
) -> None:
    at = tl.arange(0, BLOCK)
    row, inside = tl.program_id(0).to(tl.int64) * SIZE + at, at < SIZE
    gain = tl.load(weight + at, inside)
    values = load_sum(x + row, inside, tl.num_programs(0) * SIZE, SPLITS)
    if residual is not None:
        values += tl.load(residual + row, inside, other=0.0)
        tl.store(residual + row, values, inside)
    store_rounded(out + row, _normalised(values, SIZE) * gain, inside)


def norm(memory: Memory, *, units: int, size: int, splits: int, adds: int, out_dtype: str) -> None:
    """An RMS norm. If it `adds`, its input first joins the residual stream."""
    x, block = memory.input((splits, units, size), sum_type(splits)), triton.next_power_of_2(size)
    residual = memory.input((units, size), "bfloat16") if adds else None
    weight, out = memory.stored((size,), "bfloat16"), memory.output((units, size), out_dtype)
    norm_kernel[(units,)](x, residual, weight, out, size, block, splits, num_warps=warps_for(block, units))


@triton.jit
def rotate_kernel(
    x: tl.tensor,
    gains: tl.tensor,
    angles: tl.tensor,
    slots: tl.tensor,
    out: tl.tensor,
    cache: tl.tensor,
    HEADS: tl.constexpr,
    KV_HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    PAGE: tl.constexpr,
    TILE: tl.constexpr,
    SPLITS: tl.constexpr,
) -> None:
    WIDTH: tl.constexpr = (HEADS + 2 * KV_HEADS) * SIZE
    HALF: tl.constexpr = SIZE // 2
    token, head = tl.program_id(1).to(tl.int64), tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    at, inside, cached = tl.arange(0, HALF)[None, :], head < HEADS + 2 * KV_HEADS, head - HEADS
    is_value = (cached >= 0) & (cached % 2 == 1)
    slot, place = tl.load(slots + token), token * WIDTH + head * SIZE + at
    cos, sin = tl.load(angles + token * SIZE + at), tl.load(angles + token * SIZE + HALF + at)
    low = load_sum(x + place, inside, tl.num_programs(1) * WIDTH, SPLITS)
    high = load_sum(x + place + HALF, inside, tl.num_programs(1) * WIDTH, SPLITS)
    if gains is not None:
        gain = gains + tl.where(cached < 0, 0, SIZE) + at
        scale = tl.rsqrt(tl.sum(low * low + high * high, axis=1, keep_dims=True) / SIZE + EPSILON)
        low *= tl.where(is_value, 1.0, scale * tl.load(gain))
        high *= tl.where(is_value, 1.0, scale * tl.load(gain + HALF))
    low, high = tl.where(is_value, low, low * cos - high * sin), tl.where(is_value, high, high * cos + low * sin)
    tl.store(out + place, low, inside)
    tl.store(out + place + HALF, high, inside)
    if KV_HEADS:
        entry = cache + ((slot // PAGE * 2 * KV_HEADS + cached).to(tl.int64) * PAGE + slot % PAGE) * SIZE + at
        tl.store(entry, low, inside & (cached >= 0))
        tl.store(entry + HALF, high, inside & (cached >= 0))


def cache_slots(tokens: int, page_tokens: int, one_each: int) -> Any:
    """A prompt fills pages. In a decode step, each sequence adds one token to the middle of its open page."""
    return (np.arange(tokens) * page_tokens + page_tokens // 2 if one_each else np.arange(tokens)).astype(np.int32)


def rotate(
    memory: Memory,
    *,
    units: int,
    heads: int,
    kv_heads: int,
    size: int,
    splits: int,
    norms: int,
    page_tokens: int,
    one_each: int,
) -> None:
    """Applies the rotary embedding, after each head's own norm if it `norms`, and appends keys and values."""
    slots, rows, tile = cache_slots(units, page_tokens, one_each), heads + 2 * kv_heads, 16
    rotate_kernel[(triton.cdiv(rows, tile), units)](
        memory.input((splits, units, rows, size), sum_type(splits)),
        memory.input((2, size), "bfloat16") if norms else None,
        memory.input((units, size), "bfloat16"),
        memory.table(slots),
        memory.output((units, rows, size), "bfloat16"),
        memory.output((slots[-1] // page_tokens + 1, 2 * kv_heads, page_tokens, size), "bfloat16") if kv_heads else None,
        heads,
        kv_heads,
        size,
        page_tokens,
        tile,
        splits,
    )


@triton.jit
def append_latent_kernel(
    x: tl.tensor,
    weight: tl.tensor,
    angles: tl.tensor,
    slots: tl.tensor,
    cache: tl.tensor,
    SIZE: tl.constexpr,
    EXTRA: tl.constexpr,
    SPLITS: tl.constexpr,
) -> None:
    WIDTH: tl.constexpr = SIZE + EXTRA
    token, at, turned = tl.program_id(0).to(tl.int64), tl.arange(0, SIZE), tl.arange(0, EXTRA // 2)
    row, entry = x + token * WIDTH, cache + tl.load(slots + token).to(tl.int64) * WIDTH
    latent = load_sum(row + at, at < SIZE, tl.num_programs(0) * WIDTH, SPLITS)
    low = load_sum(row + SIZE + turned, turned < EXTRA, tl.num_programs(0) * WIDTH, SPLITS)
    high = load_sum(row + SIZE + EXTRA // 2 + turned, turned < EXTRA, tl.num_programs(0) * WIDTH, SPLITS)
    cos, sin = tl.load(angles + token * EXTRA + turned), tl.load(angles + token * EXTRA + EXTRA // 2 + turned)
    tl.store(entry + at, _normalised(latent, SIZE) * tl.load(weight + at))
    tl.store(entry + SIZE + turned, low * cos - high * sin)
    tl.store(entry + SIZE + EXTRA // 2 + turned, high * cos + low * sin)


def append_latent(
    memory: Memory, *, units: int, size: int, extra: int, splits: int, page_tokens: int, one_each: int
) -> None:
    """Appends a token's normalised latent vector and its rotated key to the cache."""
    slots = cache_slots(units, page_tokens, one_each)
    append_latent_kernel[(units,)](
        memory.input((splits, units, size + extra), sum_type(splits)),
        memory.stored((size,), "bfloat16"),
        memory.input((units, extra), "bfloat16"),
        memory.table(slots),
        memory.output((slots[-1] + 1, size + extra), "bfloat16"),
        size,
        extra,
        splits,
        num_warps=1,
    )


@triton.jit
def activate_kernel(
    x: tl.tensor, out: tl.tensor, SIZE: tl.constexpr, BLOCK: tl.constexpr, SPLITS: tl.constexpr
) -> None:
    BLOCKS: tl.constexpr = (SIZE + BLOCK - 1) // BLOCK
    token, at = (tl.program_id(0) // BLOCKS).to(tl.int64), tl.program_id(0) % BLOCKS * BLOCK + tl.arange(0, BLOCK)
    split_size = tl.num_programs(0) // BLOCKS * 2 * SIZE
    gate = load_sum(x + token * 2 * SIZE + at, at < SIZE, split_size, SPLITS)
    up = load_sum(x + token * 2 * SIZE + SIZE + at, at < SIZE, split_size, SPLITS)
    store_rounded(out + token * SIZE + at, tl.fdiv(gate * up, 1 + tl.exp(-gate)), at < SIZE)


def activate(memory: Memory, *, units: int, size: int, splits: int, out_dtype: str) -> None:
    """SwiGLU."""
    x, out = memory.input((splits, units, 2, size), sum_type(splits)), memory.output((units, size), out_dtype)
    block = min(1024, triton.next_power_of_2(size))
    activate_kernel[(units * triton.cdiv(size, block),)](x, out, size, block, splits, num_warps=max(block // 256, 1))


@triton.jit
def pick_token_kernel(logits: tl.tensor, best: tl.tensor, SIZE: tl.constexpr, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(logits + tl.program_id(1).to(tl.int64) * SIZE + at, at < SIZE, other=float("-inf"))
    value, place = tl.max(values.to(tl.float32), axis=0, return_indices=True)
    # These integers are in the order of their floats, and carry the token in their low half.
    bits = value.to(tl.int32, bitcast=True)
    rank = (bits ^ (bits >> 31 & 0x7FFFFFFF)).to(tl.int64) << 32
    tl.atomic_max(best + tl.program_id(1), rank + tl.program_id(0) * BLOCK + place, sem="relaxed")


def pick_token(memory: Memory, *, units: int, vocabulary: int) -> None:
    """Greedy sampling."""
    logits, best, block = memory.input((units, vocabulary), "bfloat16"), memory.output((units,), "int64"), 4096
    pick_token_kernel[(triton.cdiv(vocabulary, block), units)](logits, best, vocabulary, block)


@triton.jit(do_not_specialize=["microseconds"])
def pause_kernel(next_tensor: tl.tensor, microseconds: int) -> None:
    for _ in range(microseconds):
        tl.inline_asm_elementwise("nanosleep.u32 1000;", "=r", [], tl.int32, is_pure=False, pack=1)


def pause(memory: Memory, *, microseconds: int, next_bytes: int) -> None:
    """Leaves the flash idle, which shows how far its prefetcher runs into the next tensor."""
    pause_kernel[(1,)](memory.stored((next_bytes,), "int8"), microseconds, num_warps=1)
