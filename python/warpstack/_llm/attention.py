"""Attention with an online softmax. A key may have an extra part that all heads share, as in latent attention."""

import math
from typing import Any

import numpy as np
import triton
import triton.language as tl

from .memory import Memory, store_rounded
from .tiles import Tiles, load_tile, tiles_of

# Finite, so that a split with no token gives a weight of 0 and no NaN.
MASKED = tl.constexpr(-1e30)


@triton.jit(do_not_specialize=["units", "most_steps", "splits"])
def attend_to_cache_kernel(
    queries: tl.tensor,
    cache: Tiles,
    cache_extra: Tiles,
    lengths: tl.tensor,
    pages: tl.tensor,
    out: tl.tensor,
    logs: tl.tensor,
    scale: float,
    units: int,
    most_steps: int,
    splits: int,
    KV_HEADS: tl.constexpr,
    GROUP: tl.constexpr,
    TILE: tl.constexpr,
    EXTRA: tl.constexpr,
) -> None:
    """A persistent kernel. In each unit, a tile of the heads that share a KV head reads one split of a sequence."""
    PAGE: tl.constexpr = cache.block_shape[0]
    SIZE: tl.constexpr = cache.block_shape[1]
    TILES: tl.constexpr = (GROUP + TILE - 1) // TILE
    for unit in range(tl.program_id(0), units, tl.num_programs(0)):
        kv_head, stream = unit // TILES % KV_HEADS, unit // (TILES * KV_HEADS)
        context = tl.load(lengths + stream // splits)
        steps = tl.cdiv(context, splits * PAGE)
        member = unit % TILES * TILE + tl.arange(0, TILE)
        head = (stream // splits * KV_HEADS + kv_head) * GROUP + member
        query = queries + head[:, None] * (SIZE + EXTRA)
        q = tl.load(query + tl.arange(0, SIZE)[None, :], member[:, None] < GROUP, other=0.0)
        if EXTRA:
            q_extra = tl.load(query + SIZE + tl.arange(0, EXTRA)[None, :], member[:, None] < GROUP, other=0.0)

        # Tokens are the rows of the scores, since there are too few heads for the tensor cores' 64.
        largest, total = tl.full((TILE,), MASKED, tl.float32), tl.zeros((PAGE, TILE), tl.float32)
        mixed = tl.zeros((SIZE, TILE), tl.float32)
        for step in range(steps):
            place = tl.load(pages + stream * most_steps + step) * KV_HEADS + kv_head
            if EXTRA:
                keys = load_tile(cache, place * PAGE, 0)
                values = keys
                scores = tl.dot(keys, q.T, tl.dot(load_tile(cache_extra, place * PAGE, SIZE), q_extra.T))
            else:
                keys, values = load_tile(cache, 2 * place * PAGE, 0), load_tile(cache, (2 * place + 1) * PAGE, 0)
                scores = tl.dot(keys, q.T)
            token = (stream % splits * steps + step) * PAGE + tl.arange(0, PAGE)
            scores = tl.where(token[:, None] < context, scores * scale, MASKED)
            new_largest = tl.maximum(largest, tl.max(scores, axis=0))
            shares, fade = tl.exp2(scores - new_largest[None, :]), tl.exp2(largest - new_largest)[None, :]
            total = total * fade + shares
            mixed = tl.dot(values.T, shares.to(values.dtype), mixed * fade)
            largest = new_largest

        row, sums = head * splits + stream % splits, tl.sum(total, axis=0)
        at = out + row[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
        store_rounded(at, (mixed / sums[None, :]).T, member[:, None] < GROUP)
        tl.store(logs + row, largest + tl.log2(sums), member < GROUP)


def page_table(streams: int, steps: int, abreast: int) -> Any:
    """The pages of `abreast` streams take turns in memory. With 1, each sequence is in one piece."""
    stream, step = np.arange(streams)[:, None], np.arange(steps)[None, :]
    leader = stream // abreast * abreast
    return (leader * steps + step * np.minimum(abreast, streams - leader) + stream - leader).astype(np.int32)


def softmax_scale(size: int) -> float:
    return math.log2(math.e) / math.sqrt(size)


def attend_to_cache(
    memory: Memory,
    *,
    ctas: int,
    units: int,
    steps: int,
    splits: int,
    context: int,
    page_tokens: int,
    kv_heads: int,
    group: int,
    tile_heads: int,
    size: int,
    extra: int,
    warps: int,
    stages: int,
    ordered: int,
    out_dtype: str,
) -> None:
    """With `extra`, the cache is latent: its one vector for each token is both key and value."""
    units_per_stream = kv_heads * triton.cdiv(group, tile_heads)
    streams = triton.cdiv(units, units_per_stream)
    heads = triton.cdiv(streams, splits) * kv_heads * group
    cache = memory.stored((streams * steps * kv_heads * page_tokens * (1 if extra else 2), size + extra), "bfloat16")
    attend_to_cache_kernel[(min(ctas, units),)](
        memory.input((heads, size + extra), "bfloat16"),
        tiles_of(cache, page_tokens, size),
        tiles_of(cache, page_tokens, extra) if extra else None,
        memory.table(np.full(triton.cdiv(streams, splits), context, np.int32), stale=True),
        memory.table(page_table(streams, steps, triton.cdiv(ctas, units_per_stream) if ordered else 1), stale=True),
        memory.output((heads, splits, size), out_dtype),
        memory.output((heads, splits), "float32"),
        softmax_scale(size + extra),
        units,
        steps,
        splits,
        kv_heads,
        group,
        tile_heads,
        extra,
        num_warps=warps,
        num_stages=stages,
    )


@triton.jit(do_not_specialize=["splits"])
def join_splits_kernel(
    parts: tl.tensor, logs: tl.tensor, out: tl.tensor, splits: int, MOST: tl.constexpr, SIZE: tl.constexpr
) -> None:
    split, at = tl.arange(0, MOST), tl.arange(0, SIZE)
    row = tl.program_id(0) * splits + split
    log = tl.load(logs + row, split < splits, other=MASKED)
    part = tl.load(parts + row[:, None] * SIZE + at[None, :], split[:, None] < splits, other=0.0)
    shares = tl.exp2(log - tl.max(log))
    store_rounded(out + tl.program_id(0) * SIZE + at, tl.sum(shares[:, None] * part, axis=0) / tl.sum(shares), None)


def join_splits(memory: Memory, *, units: int, splits: int, size: int, out_dtype: str) -> None:
    """Each unit is a head of one sequence."""
    parts, logs = memory.input((units, splits, size), "float32"), memory.input((units, splits), "float32")
    most = triton.next_power_of_2(splits)
    out = memory.output((units, size), out_dtype)
    join_splits_kernel[(units,)](parts, logs, out, splits, most, size, num_warps=1 if most * size <= 1024 else 4)


@triton.jit
def _attend_to_block(
    q: tl.tensor,
    q_extra: tl.tensor,
    qkv: Tiles,
    qkv_extra: Tiles,
    at: tl.tuple,
    state: tl.tuple,
    mask: tl.tensor,
) -> tl.tuple:
    row, column, extra_column, scale = at
    largest, total, mixed = state
    scores = tl.dot(q, load_tile(qkv, row, column).T)
    if qkv_extra is not None:
        scores = tl.dot(q_extra, load_tile(qkv_extra, row, extra_column).T, scores)
    if mask is not None:
        scores = tl.where(mask, scores, MASKED)
    new_largest = tl.maximum(largest, tl.max(scores, axis=1) * scale)
    shares, fade = tl.exp2(scores * scale - new_largest[:, None]), tl.exp2(largest - new_largest)
    values = load_tile(qkv, row, column + qkv.block_shape[1])
    mixed = tl.dot(shares.to(values.dtype), values, mixed * fade[:, None])
    return new_largest, total * fade + tl.sum(shares, axis=1), mixed


@triton.jit(do_not_specialize=["units", "blocks"])
def attend_to_prompt_kernel(
    queries: Tiles,
    queries_extra: Tiles,
    qkv: Tiles,
    qkv_extra: Tiles,
    out: tl.tensor,
    scale: float,
    units: int,
    blocks: int,
    HEADS: tl.constexpr,
    GROUP: tl.constexpr,
    EXTRA: tl.constexpr,
    ONE_LOOP: tl.constexpr,
) -> None:
    """A persistent, causal kernel. Each unit takes an early and a late block of queries, so all have equal work."""
    BLOCK: tl.constexpr = queries.block_shape[0]
    KEYS: tl.constexpr = qkv.block_shape[0]
    SIZE: tl.constexpr = qkv.block_shape[1]
    QUERIES: tl.constexpr = HEADS * (SIZE + EXTRA)
    pairs, token = tl.cdiv(blocks, 2), tl.arange(0, BLOCK)
    ahead = tl.arange(0, KEYS)[None, :] - token[:, None]
    for unit in range(tl.program_id(0), units, tl.num_programs(0)):
        pair, head, start = unit % pairs, unit // pairs % HEADS, unit // (pairs * HEADS) * blocks * BLOCK
        column, extra_column = QUERIES + head // GROUP * 2 * SIZE, QUERIES + HEADS // GROUP * 2 * SIZE
        for side in range(2 - (2 * pair + 1 == blocks).to(tl.int32)):
            row = start + tl.where(side == 0, blocks - 1 - pair, pair) * BLOCK
            q, q_extra = load_tile(queries, row, head * (SIZE + EXTRA)), 0
            if EXTRA:
                q_extra = load_tile(queries_extra, row, head * (SIZE + EXTRA) + SIZE)
            total, mixed = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK, SIZE), tl.float32)
            state = total + MASKED, total, mixed
            for earlier in range(start, row + BLOCK * ONE_LOOP, KEYS):
                at, causal = (earlier, column, extra_column, scale), ahead <= row - earlier if ONE_LOOP else None
                state = _attend_to_block(q, q_extra, qkv, qkv_extra, at, state, causal)
            for part in tl.static_range(0, BLOCK * (1 - ONE_LOOP), KEYS):
                at = row + part, column, extra_column, scale
                state = _attend_to_block(q, q_extra, qkv, qkv_extra, at, state, ahead <= -part)
            _, total, mixed = state
            first = ((row + token[:, None]).to(tl.int64) * HEADS + head) * SIZE
            store_rounded(out + first + tl.arange(0, SIZE)[None, :], mixed * (1 / total)[:, None], None)


def attend_to_prompt(
    memory: Memory,
    *,
    ctas: int,
    units: int,
    steps: int,
    block: int,
    keys: int,
    one_loop: int,
    heads: int,
    group: int,
    size: int,
    extra: int,
    warps: int,
    stages: int,
    out_dtype: str,
) -> None:
    """A token's row has its queries, a key and a value for each KV head, and the extra part of the keys.

    With `one_loop`, every step has the causal mask. The last steps then need no tensor memory of their own.
    """
    blocks = steps - 1
    tokens = triton.cdiv(units, triton.cdiv(blocks, 2) * heads) * blocks * block
    qkv = memory.input((tokens, heads * (size + extra) + heads // group * 2 * size + extra), "bfloat16")
    attend_to_prompt_kernel[(min(ctas, units),)](
        *(tiles_of(qkv, rows, columns) if columns else None for rows in (block, keys) for columns in (size, extra)),
        memory.output((tokens, heads, size), out_dtype),
        softmax_scale(size + extra),
        units,
        blocks,
        heads,
        group,
        extra,
        one_loop,
        num_warps=warps,
        num_stages=stages,
    )
