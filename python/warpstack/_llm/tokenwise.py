"""Kernels that work on each token by itself. A unit is a token."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from .memory import Memory, store_rounded

EPSILON = tl.constexpr(1e-6)
# The heads that one CTA takes.
TILE = tl.constexpr(16)


@triton.jit
def _normalised(values: tl.tensor, SIZE: tl.constexpr) -> tl.tensor:
    return values * tl.rsqrt(tl.sum(values * values, axis=-1, keep_dims=True) / SIZE + EPSILON)


@triton.jit
def embed_kernel(ids: tl.tensor, table: tl.tensor, out: tl.tensor, SIZE: tl.constexpr, BLOCK: tl.constexpr) -> None:
    at = tl.arange(0, BLOCK)
    row = tl.load(table + tl.load(ids + tl.program_id(0)).to(tl.int64) * SIZE + at, at < SIZE)
    tl.store(out + tl.program_id(0).to(tl.int64) * SIZE + at, row, at < SIZE)


def embed(memory: Memory, *, units: int, size: int, vocabulary: int) -> None:
    ids = memory.table(np.random.default_rng(0).integers(vocabulary, size=units, dtype=np.int32))
    table, out = memory.stored((vocabulary, size), "bfloat16"), memory.output((units, size), "bfloat16")
    block = triton.next_power_of_2(size)
    embed_kernel[(units,)](ids, table, out, size, block)


@triton.jit
def norm_kernel(
    x: tl.tensor, residual: tl.tensor, weight: tl.tensor, out: tl.tensor, SIZE: tl.constexpr, BLOCK: tl.constexpr
) -> None:
    at = tl.arange(0, BLOCK)
    row, inside = tl.program_id(0).to(tl.int64) * SIZE + at, at < SIZE
    gain, values = tl.load(weight + at, inside), tl.load(x + row, inside, other=0.0).to(tl.float32)
    if residual is not None:
        values += tl.load(residual + row, inside, other=0.0)
        tl.store(residual + row, values, inside)
    store_rounded(out + row, _normalised(values, SIZE) * gain, inside)


def norm(memory: Memory, *, units: int, size: int, adds: int, warps: int, out_dtype: str) -> None:
    """An RMS norm. If it `adds`, its input first joins the residual stream."""
    x = memory.input((units, size), "bfloat16")
    residual = memory.input((units, size), "bfloat16", stale=True) if adds else None
    weight, out = memory.stored((size,), "bfloat16"), memory.output((units, size), out_dtype)
    norm_kernel[(units,)](x, residual, weight, out, size, triton.next_power_of_2(size), num_warps=warps)


@triton.jit
def _tile_of_heads(HEADS: tl.constexpr) -> tl.tuple:
    """The token of this CTA, its heads as a column, and which of those exist."""
    TILES: tl.constexpr = (HEADS + TILE - 1) // TILE
    head = tl.program_id(0) % TILES * TILE + tl.arange(0, TILE)[:, None]
    return (tl.program_id(0) // TILES).to(tl.int64), head, head < HEADS


def grid_for_heads(tokens: int, heads: int) -> tuple[int]:
    return (tokens * triton.cdiv(heads, TILE.value),)


@triton.jit
def norm_heads_kernel(
    x: tl.tensor, gains: tl.tensor, out: tl.tensor, QUERIES: tl.constexpr, HEADS: tl.constexpr, SIZE: tl.constexpr
) -> None:
    token, head, inside = _tile_of_heads(HEADS)
    at = tl.arange(0, SIZE)[None, :]
    place, gain = (token * HEADS + head) * SIZE + at, tl.load(gains + tl.where(head < QUERIES, 0, SIZE) + at)
    tl.store(out + place, _normalised(tl.load(x + place, inside).to(tl.float32), SIZE) * gain, inside)


def norm_heads(memory: Memory, *, units: int, queries: int, keys: int, size: int) -> None:
    """Each head of the queries and of the keys has an RMS norm to itself."""
    heads = queries + keys
    x, out = memory.input((units, heads, size), "bfloat16"), memory.output((units, heads, size), "bfloat16")
    norm_heads_kernel[grid_for_heads(units, heads)](x, memory.stored((2, size), "bfloat16"), out, queries, heads, size)


@triton.jit
def _rotate(source: tl.tensor, target: tl.tensor, angles: tl.tensor, inside: tl.tensor, HALF: tl.constexpr) -> None:
    cos, sin = tl.load(angles).to(tl.float32), tl.load(angles + HALF).to(tl.float32)
    low, high = tl.load(source, inside), tl.load(source + HALF, inside)
    tl.store(target, low * cos - high * sin, inside)
    tl.store(target + HALF, high * cos + low * sin, inside)


@triton.jit
def rotate_kernel(
    x: tl.tensor, positions: tl.tensor, angles: tl.tensor, out: tl.tensor, HEADS: tl.constexpr, SIZE: tl.constexpr
) -> None:
    token, head, inside = _tile_of_heads(HEADS)
    at = tl.arange(0, SIZE // 2)[None, :]
    place = (token * HEADS + head) * SIZE + at
    _rotate(x + place, out + place, angles + tl.load(positions + token) * SIZE + at, inside, SIZE // 2)


def rotate(memory: Memory, *, units: int, heads: int, size: int) -> None:
    """The rotary embedding. A position's row of angles has their cosines and then their sines."""
    rotate_kernel[grid_for_heads(units, heads)](
        memory.input((units, heads, size), "bfloat16"),
        memory.table(np.arange(units, dtype=np.int32), stale=True),
        memory.input((units, size), "bfloat16", stale=True),
        memory.output((units, heads, size), "bfloat16"),
        heads,
        size,
    )


@triton.jit
def append_kernel(
    x: tl.tensor, slots: tl.tensor, cache: tl.tensor, HEADS: tl.constexpr, SIZE: tl.constexpr, PAGE: tl.constexpr
) -> None:
    token, head, inside = _tile_of_heads(HEADS)
    at, slot = tl.arange(0, SIZE)[None, :], tl.load(slots + token).to(tl.int64)
    values = tl.load(x + (token * HEADS + head) * SIZE + at, inside)
    tl.store(cache + ((slot // PAGE * HEADS + head) * PAGE + slot % PAGE) * SIZE + at, values, inside)


def cache_slots(tokens: int, page_tokens: int, one_each: int) -> Any:
    """A prompt fills pages. In a decode step, each sequence adds one token to the middle of its open page."""
    return (np.arange(tokens) * page_tokens + page_tokens // 2 if one_each else np.arange(tokens)).astype(np.int32)


def append(memory: Memory, *, units: int, kv_heads: int, size: int, page_tokens: int, one_each: int) -> None:
    """Appends each token's keys and values to the cache."""
    slots, heads = cache_slots(units, page_tokens, one_each), 2 * kv_heads
    x, table = memory.input((units, heads, size), "bfloat16"), memory.table(slots, stale=True)
    cache = memory.output((slots[-1] // page_tokens + 1, heads, page_tokens, size), "bfloat16")
    append_kernel[grid_for_heads(units, heads)](x, table, cache, heads, size, page_tokens)


@triton.jit
def append_latent_kernel(
    x: tl.tensor,
    weight: tl.tensor,
    angles: tl.tensor,
    slots: tl.tensor,
    cache: tl.tensor,
    SIZE: tl.constexpr,
    EXTRA: tl.constexpr,
) -> None:
    token, at, half = tl.program_id(0).to(tl.int64), tl.arange(0, SIZE), tl.arange(0, EXTRA // 2)
    row, entry = x + token * (SIZE + EXTRA), cache + tl.load(slots + token).to(tl.int64) * (SIZE + EXTRA)
    latent = _normalised(tl.load(row + at).to(tl.float32), SIZE) * tl.load(weight + at)
    _rotate(row + SIZE + half, entry + SIZE + half, angles + token * EXTRA + half, None, EXTRA // 2)
    tl.store(entry + at, latent)


def append_latent(memory: Memory, *, units: int, size: int, extra: int, page_tokens: int, one_each: int) -> None:
    """Appends a token's normalised latent vector and its rotated key to the cache."""
    slots = cache_slots(units, page_tokens, one_each)
    append_latent_kernel[(units,)](
        memory.input((units, size + extra), "bfloat16"),
        memory.stored((size,), "bfloat16"),
        memory.input((units, extra), "bfloat16", stale=True),
        memory.table(slots, stale=True),
        memory.output((slots[-1] + 1, size + extra), "bfloat16"),
        size,
        extra,
        num_warps=1,
    )


@triton.jit
def activate_kernel(x: tl.tensor, out: tl.tensor, SIZE: tl.constexpr, BLOCK: tl.constexpr) -> None:
    BLOCKS: tl.constexpr = (SIZE + BLOCK - 1) // BLOCK
    token, at = (tl.program_id(0) // BLOCKS).to(tl.int64), tl.program_id(0) % BLOCKS * BLOCK + tl.arange(0, BLOCK)
    gate = tl.load(x + token * 2 * SIZE + at, at < SIZE).to(tl.float32)
    up = tl.load(x + token * 2 * SIZE + SIZE + at, at < SIZE)
    store_rounded(out + token * SIZE + at, tl.fdiv(gate * up, 1 + tl.exp(-gate)), at < SIZE)


def activate(memory: Memory, *, units: int, size: int, out_dtype: str) -> None:
    """SwiGLU."""
    x, out = memory.input((units, 2, size), "bfloat16"), memory.output((units, size), out_dtype)
    block = min(1024, triton.next_power_of_2(size))
    activate_kernel[(units * triton.cdiv(size, block),)](x, out, size, block, num_warps=max(block // 256, 1))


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
