"""The kernels that sort tokens by their experts, and mix the experts' results. A unit is a token."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from .memory import Memory


def draw_choices(tokens: int, experts: int, chosen: int) -> tuple[Any, Any]:
    """Each token's experts, all equally likely, and the token's place among the rows of each."""
    choices = np.random.default_rng(0).random((tokens, experts)).argsort(axis=1)[:, :chosen]
    taken = np.zeros((tokens, experts), np.int32)
    np.put_along_axis(taken, choices, 1, axis=1)
    ranks = np.take_along_axis(taken.cumsum(axis=0) - 1, choices, axis=1)
    return np.ascontiguousarray(choices, np.int32), np.ascontiguousarray(ranks, np.int32)


def counts_of(choices: Any, experts: int) -> Any:
    return np.bincount(choices.ravel(), minlength=experts).astype(np.int32)


def starts_of(counts: Any) -> Any:
    return (counts.cumsum() - counts).astype(np.int32)


@triton.jit
def route_kernel(
    logits: tl.tensor,
    counts: tl.tensor,
    choices: tl.tensor,
    ranks: tl.tensor,
    shares: tl.tensor,
    EXPERTS: tl.constexpr,
    CHOSEN: tl.constexpr,
) -> None:
    token, expert = tl.program_id(0), tl.arange(0, triton.next_power_of_2(EXPERTS))
    score = tl.load(logits + token * EXPERTS + expert, expert < EXPERTS, other=float("-inf"))
    place = tl.arange(0, triton.next_power_of_2(CHOSEN))
    choice, top = tl.zeros_like(place), tl.full(place.shape, float("-inf"), tl.float32)
    for n in tl.static_range(CHOSEN):
        best, which = tl.max(score, axis=0, return_indices=True)
        choice, top = tl.where(place == n, which, choice), tl.where(place == n, best, top)
        score = tl.where(expert == which, float("-inf"), score)
    at, inside, share = token * CHOSEN + place, place < CHOSEN, tl.exp(top - tl.max(top))
    tl.store(choices + at, choice, inside)
    tl.store(shares + at, share / tl.sum(share), inside)
    tl.store(ranks + at, tl.atomic_add(counts + choice, 1, inside, sem="relaxed"), inside)


def route(memory: Memory, *, units: int, experts: int, chosen: int) -> None:
    logits = memory.table(np.random.default_rng(0).standard_normal((units, experts), np.float32))
    counts = memory.table(np.zeros(experts, np.int32), stale=True)
    results = (memory.output((units, chosen), dtype) for dtype in ("int32", "int32", "float32"))
    route_kernel[(units,)](logits, counts, *results, experts, chosen, num_warps=1)


@triton.jit
def list_blocks_kernel(
    counts: tl.tensor, starts: tl.tensor, blocks: tl.tensor, EXPERTS: tl.constexpr, ROWS: tl.constexpr
) -> None:
    expert, others = tl.program_id(0), tl.arange(0, triton.next_power_of_2(EXPERTS))
    before, count = tl.load(counts + others, others < expert, other=0), tl.load(counts + expert)
    start, first_block = tl.sum(before), tl.sum(tl.cdiv(before, ROWS))
    tl.store(starts + expert, start)
    for block in range(tl.cdiv(count, ROWS)):
        entry = blocks + 3 * (first_block + block)
        tl.store(entry, expert)
        tl.store(entry + 1, start + block * ROWS)
        tl.store(entry + 2, start + tl.minimum(count, (block + 1) * ROWS))


def list_blocks(memory: Memory, *, tokens: int, experts: int, chosen: int, tile_rows: int) -> None:
    """Makes the table of blocks that `linear` takes, and finds each expert's first row."""
    counts = counts_of(draw_choices(tokens, experts, chosen)[0], experts)
    blocks = int((-(-counts // tile_rows)).sum())
    results = memory.output((experts,), "int32"), memory.output((blocks, 3), "int32")
    list_blocks_kernel[(experts,)](memory.table(counts), *results, experts, tile_rows, num_warps=1)


@triton.jit
def dispatch_kernel(
    x: tl.tensor,
    choices: tl.tensor,
    ranks: tl.tensor,
    starts: tl.tensor,
    rows: tl.tensor,
    out: tl.tensor,
    SIZE: tl.constexpr,
    CHOSEN: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    token, at = tl.program_id(1), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[None, :]
    place = tl.arange(0, triton.next_power_of_2(CHOSEN))[:, None]
    entry, inside = token * CHOSEN + place, place < CHOSEN
    values = tl.load(x + token.to(tl.int64) * SIZE + at, at < SIZE)
    row = tl.load(starts + tl.load(choices + entry, inside, other=0)) + tl.load(ranks + entry, inside, other=0)
    tl.store(rows + entry, row, inside & (tl.program_id(0) == 0))
    tl.store(out + row.to(tl.int64) * SIZE + at, values, inside & (at < SIZE))


def dispatch(memory: Memory, *, units: int, size: int, experts: int, chosen: int, dtype: str) -> None:
    """Copies each token to the rows of its experts."""
    (choices, ranks), block = draw_choices(units, experts, chosen), 1024
    dispatch_kernel[(triton.cdiv(size, block), units)](
        memory.input((units, size), dtype),
        *map(memory.table, (choices, ranks, starts_of(counts_of(choices, experts)))),
        memory.output((units, chosen), "int32"),
        memory.output((units * chosen, size), dtype),
        size,
        chosen,
        block,
    )


@triton.jit
def mix_kernel(
    results: tl.tensor,
    rows: tl.tensor,
    shares: tl.tensor,
    shared: tl.tensor,
    out: tl.tensor,
    SIZE: tl.constexpr,
    CHOSEN: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    token, at = tl.program_id(1).to(tl.int64), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    if shared is not None:
        total = tl.load(shared + token * SIZE + at, at < SIZE).to(tl.float32)
    for n in tl.static_range(CHOSEN):
        row = tl.load(rows + token * CHOSEN + n).to(tl.int64)
        total += tl.load(shares + token * CHOSEN + n) * tl.load(results + row * SIZE + at, at < SIZE)
    tl.store(out + token * SIZE + at, total, at < SIZE)


def mix(memory: Memory, *, units: int, size: int, experts: int, chosen: int, shared: int) -> None:
    """Adds up the results of each token's experts, and that of the shared experts if there are any."""
    (choices, ranks), block = draw_choices(units, experts, chosen), 1024
    mix_kernel[(triton.cdiv(size, block), units)](
        memory.input((units * chosen, size), "bfloat16"),
        memory.table(starts_of(counts_of(choices, experts))[choices] + ranks, stale=True),
        memory.input((units, chosen), "float32", stale=True),
        memory.input((units, size), "bfloat16") if shared else None,
        memory.output((units, size), "bfloat16"),
        size,
        chosen,
        block,
    )
